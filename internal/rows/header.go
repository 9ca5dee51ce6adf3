package rows

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxTitleLines is how many lines are searched for the header.
const maxTitleLines = 100

// header is one line, split with one separator, that may name the columns.
type header struct {
	dialect
	cells  []string // without the spaces around them
	filled int      // cells that are not blank
	line   int64    // where it starts
	lines  int64
	end    int // the offset in the stream of what follows it
}

// findHeader returns the first line that names every key column. The
// separator is the one that makes it do so.
func findHeader(in *window, opts Options) (header, error) {
	candidates := headerCandidates(in, opts)
	var found []header
	for _, h := range candidates {
		if h.missing(opts.Key) == "" {
			found = append(found, h)
		}
	}
	if len(found) == 0 {
		return header{}, noHeaderError(candidates, opts.Key)
	}

	// A lone cell that spells the key column is a title if a fuller line does too.
	best := found[max(0, slices.IndexFunc(found, func(h header) bool { return h.filled > 1 }))]
	for _, h := range found {
		if h.line == best.line && h.separator != best.separator && h.filled > 1 {
			return header{}, fmt.Errorf("line %d: both %q and %q could separate the columns; choose one with --separator",
				h.line, best.separator, h.separator)
		}
	}
	// A title is narrower than its table. Below a line that is not, the match
	// may be a data row that happens to hold the key column's name.
	for _, h := range candidates {
		if h.line < best.line && h.separator == best.separator && h.filled >= best.filled && !h.isSeparatorHint() {
			return header{}, fmt.Errorf("line %d looks like the header, but only line %d names the key; "+
				"if that is the header, pass --header-line %[2]d", h.line, best.line)
		}
	}
	return best, nil
}

// headerCandidates splits each opening line with each possible separator.
func headerCandidates(in *window, opts Options) []header {
	separators := []byte{',', ';', '\t'}
	if opts.Separator != 0 {
		separators = []byte{opts.Separator}
	} else if opts.Format == TSV {
		separators = []byte{'\t', ',', ';'} // The first serves a header of one column.
	}
	last := int64(maxTitleLines)
	if opts.HeaderLine != 0 {
		last = opts.HeaderLine
	}

	var candidates []header
	text := in.data
	for line := int64(1); line <= last && len(text) > 0; line++ {
		for _, separator := range separators {
			if line < opts.HeaderLine {
				break
			}
			if h, ok := parseHeader(text, in.atEOF(), dialect{separator: separator, eol: in.eol, unquoted: opts.NoQuotes}); ok {
				h.line = line
				h.end += len(in.data) - len(text)
				candidates = append(candidates, h)
			}
		}
		_, text, _ = bytes.Cut(text, []byte{in.eol})
	}
	return candidates
}

// parseHeader reads the record that text starts with, unless it is malformed
// or blank.
func parseHeader(text []byte, final bool, d dialect) (header, bool) {
	var rec record
	result := rec.parse(text, final, d, len(text))
	unpadded := func(field []byte) bool { return !bytes.HasPrefix(field, []byte(" ")) }
	if result == parsed && len(rec.fields) > 1 && !slices.ContainsFunc(rec.fields[1:], unpadded) {
		d.padded = true
		result = rec.parse(text, final, d, len(text))
	}
	if result != parsed || rec.filled == 0 {
		return header{}, false
	}
	h := header{dialect: d, filled: rec.filled, lines: rec.lines, end: rec.size}
	for _, field := range rec.fields {
		h.cells = append(h.cells, string(bytes.TrimSpace(field)))
	}
	return h, true
}

// isSeparatorHint reports whether h is the "sep=;" line that Excel reads.
func (h header) isSeparatorHint() bool { return h.line == 1 && strings.HasPrefix(h.cells[0], "sep=") }

// isText reports whether h is UTF-8, and not UTF-16 read a byte at a time.
func (h header) isText() bool {
	all := strings.Join(h.cells, " ")
	return utf8.ValidString(all) && !strings.Contains(all, "\x00")
}

// missing returns the first of key that h does not name, or "".
func (h header) missing(key []string) string {
	for _, name := range key {
		if !slices.ContainsFunc(h.cells, func(cell string) bool { return strings.EqualFold(cell, name) }) {
			return name
		}
	}
	return ""
}

// column returns the position of a column that h names. An exact spelling
// beats one that differs in letter case.
func (h header) column(name string) (int, error) {
	var exact, folded []int
	for i, cell := range h.cells {
		if cell == name {
			exact = append(exact, i)
		} else if strings.EqualFold(cell, name) {
			folded = append(folded, i)
		}
	}
	matches := exact
	if len(exact) == 0 {
		matches = folded
	}
	// Repeats of one name keep it for the first, as in names.
	for _, i := range matches[1:] {
		if h.cells[i] != h.cells[matches[0]] {
			return 0, fmt.Errorf("line %d: the key %q could be column %q or %q; spell it as one of them",
				h.line, name, h.cells[matches[0]], h.cells[i])
		}
	}
	return matches[0], nil
}

// names gives each column a name of its own. The first column to use a name
// keeps it, and a made-up name never takes one that the header uses.
func (h header) names() []string {
	taken := make(map[string]bool)
	for _, cell := range h.cells {
		taken[cell] = true
	}
	suffixes := make(map[string]int) // the last one tried for each name in use
	names := make([]string, len(h.cells))
	for i, base := range h.cells {
		if base != "" && suffixes[base] == 0 {
			names[i], suffixes[base] = base, 1
			continue
		}
		if base == "" {
			base = "column_" + strconv.Itoa(i+1)
		}
		name := base
		for n := max(2, suffixes[base]+1); taken[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
			if h.cells[i] != "" {
				suffixes[base] = n
			}
		}
		names[i], taken[name] = name, true
	}
	return names
}

// noHeaderError explains a failed search, taking the first line with several
// cells for the header.
func noHeaderError(candidates []header, key []string) error {
	if len(candidates) == 0 {
		return fmt.Errorf("no header row: look for an unclosed quote, or a header past the first %d KiB", windowSize>>10)
	}
	if !candidates[0].isText() {
		return fmt.Errorf("line %d: %s", candidates[0].line, notUTF8)
	}
	likely := candidates[0]
	for _, h := range candidates {
		if h.filled > likely.filled && (likely.filled == 1 || h.line == likely.line) {
			likely = h
		}
	}
	const maxShown = 20
	shown := make([]string, 0, maxShown+1)
	for _, cell := range likely.cells[:min(len(likely.cells), maxShown)] {
		shown = append(shown, fmt.Sprintf("%.60q", cell))
	}
	if len(likely.cells) > maxShown {
		shown = append(shown, "...")
	}
	hint := ""
	if len(likely.cells) == 1 {
		hint = "; if that is several columns, pass --separator"
	}
	return fmt.Errorf("no column named %q: line %d has %s%s", likely.missing(key), likely.line, strings.Join(shown, ", "), hint)
}
