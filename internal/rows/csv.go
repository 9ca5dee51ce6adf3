package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/lattice-kv/lattice/internal/entryjson"
)

// csvDecoder turns each CSV record into a JSON object of strings.
type csvDecoder struct {
	in      *window
	dialect dialect
	columns []column
	keys    []int // positions in columns

	// After a broken quote on quoteLine, the lines that it ran over, up to
	// doubtEnd, are read again. Each may be a row or the rest of the quoted
	// text, so only those with every column are believed.
	quoteLine, doubtEnd int64

	rec        record
	key, value []byte
	rowLine    int64 // of the last good row
	remarks    []string
}

// footerKey matches the key of a row that closes a table without being data:
// a spreadsheet's totals, or the fence of a Markdown block.
var footerKey = regexp.MustCompile("(?i)^\\s*((grand )?totals?|sum|```)[\\s:/]*$")

type column struct {
	name    string
	member  []byte // the name as JSON, with its colon
	unnamed bool
}

// newCSV consumes the header.
func newCSV(in *window, opts Options) (decoder, error) {
	h, err := findHeader(in, opts)
	if err != nil {
		return nil, err
	}
	if !h.isText() {
		return nil, fmt.Errorf("line %d: the header is %s", h.line, notUTF8)
	}
	d := &csvDecoder{in: in, dialect: h.dialect}
	for _, name := range opts.Key {
		i, err := h.column(name)
		if err != nil {
			return nil, err
		}
		d.keys = append(d.keys, i)
	}

	if h.line > 1 && opts.HeaderLine == 0 {
		d.remarks = append(d.remarks, fmt.Sprintf("the header is on line %d; what is above it is not imported", h.line))
	}
	for i, name := range h.names() {
		unnamed := h.cells[i] == ""
		d.columns = append(d.columns, column{name, append(appendJSONString(nil, []byte(name)), ':'), unnamed})
		if !unnamed && name != h.cells[i] {
			d.remarks = append(d.remarks, fmt.Sprintf("column %d repeats the name %q and is stored as %q", i+1, h.cells[i], name))
		}
	}
	in.consume(h.end, h.line-1+h.lines)
	return d, nil
}

func (d *csvDecoder) notes() []string { return d.remarks }

func (d *csvDecoder) next() (Row, int64, error) {
	for {
		line := d.in.line
		text, err := d.readRecord()
		if errors.Is(err, io.EOF) && footerKey.Match(d.key) {
			d.remarks = append(d.remarks,
				fmt.Sprintf("line %d looks like a footer, and was imported under the key %q", d.rowLine, d.key))
		}
		if err != nil {
			return Row{}, 0, err
		}
		if d.rec.filled == 0 {
			continue
		}
		if reason := d.fault(text, line); reason != "" {
			return Row{}, 0, &BadRowError{line, reason}
		}
		d.key, d.rowLine = d.key[:0], line
		for i, position := range d.keys {
			d.key = appendKeyPart(d.key, d.rec.fields[position], i, len(d.keys))
		}
		d.encodeValue()
		return Row{Key: d.key, Value: d.value}, line, nil
	}
}

// readRecord consumes one record into d.rec and returns its text.
func (d *csvDecoder) readRecord() ([]byte, error) {
	in := d.in
	for {
		text, final := in.data, in.atEOF()
		if len(text) == 0 && final {
			return nil, io.EOF
		}
		if in.line < d.doubtEnd {
			// One line at a time, so that no text is read a third time.
			text, final = text[:bytes.IndexByte(text, in.eol)+1], true
		}

		result := d.rec.parse(text, final, d.dialect, len(d.columns))
		switch {
		case result == parsed:
			in.consume(d.rec.size, d.rec.lines)
			return text[:d.rec.size], nil
		case result == textAfterEnd && d.rec.lines == 1:
			return nil, in.reject(`text follows a closing quote; write a quote inside quotes as ""` + d.quoteHint())
		case result == textAfterEnd || result == openQuote && final:
			if end := in.line + d.rec.lines - 1; end > d.doubtEnd {
				d.quoteLine, d.doubtEnd = in.line, end
			}
			return nil, in.reject("a quote is not closed at the end of its field" + d.quoteHint())
		case in.full():
			return nil, d.skipLongRecord()
		}
		if err := in.fill(); err != nil {
			return nil, err
		}
	}
}

// quoteHint is for TSV, which many programs write with no quoting at all.
func (d *csvDecoder) quoteHint() string {
	if d.dialect.separator != '\t' {
		return ""
	}
	return "; if quotes are plain text in this file, pass --no-quotes"
}

// skipLongRecord deals with a record that outgrew the window. One that ends
// with its line is skipped. In any other, a huge field cannot be told from an
// unclosed quote, so there is no safe place to go on from.
func (d *csvDecoder) skipLongRecord() error {
	line, reason := d.in.line, tooLarge("row", d.in.maxRow)
	if d.rec.lines == 1 {
		quotes, err := d.in.skipLine()
		if err != nil {
			return err
		}
		if quotes%2 == 0 || d.dialect.unquoted {
			return &BadRowError{line, reason}
		}
	}
	return fmt.Errorf("line %d: %s, or a quote is not closed; cannot tell where the next row starts", line, reason)
}

// fault says what is wrong with d.rec, or returns "".
func (d *csvDecoder) fault(text []byte, line int64) string {
	switch width := d.rec.width; {
	case width > len(d.columns):
		return fmt.Sprintf("%d fields, but the header has %d", width, len(d.columns))
	case width < len(d.columns) && line <= d.doubtEnd:
		return fmt.Sprintf("may be part of the quote opened on line %d", d.quoteLine)
	case !utf8.Valid(text):
		return notUTF8
	}
	empty := true
	for _, position := range d.keys {
		if position >= d.rec.width {
			return fmt.Sprintf("the row ends before the key column %q", d.columns[position].name)
		}
		empty = empty && blank(d.rec.fields[position])
	}
	if empty {
		return fmt.Sprintf("the key column %q is empty", d.columns[d.keys[0]].name)
	}
	return ""
}

// encodeValue writes d.rec to d.value. An empty cell of an unnamed column is
// left out: it comes from a separator at the end of each line.
func (d *csvDecoder) encodeValue() {
	value := d.value[:0]
	value = append(value, '{')
	for i, field := range d.rec.fields {
		c := &d.columns[i]
		if c.unnamed && len(field) == 0 {
			continue
		}
		if len(value) > 1 {
			value = append(value, ',')
		}
		value = appendJSONString(append(value, c.member...), field)
	}
	value = append(value, '}')
	d.value = value
}

// appendJSONString appends text that is known to be UTF-8.
func appendJSONString(dst, text []byte) []byte {
	dst, _ = entryjson.AppendString(dst, text)
	return dst
}
