// Package rows turns a CSV, TSV or JSON Lines stream into keys and JSON values, and writes and reads exports.
//
// Memory use follows the longest row, which is capped, and not the length of
// the stream. A row that cannot be used is reported and reading goes on.
package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lattice-kv/lattice/crdt"
)

// Format is the syntax of a stream.
type Format string

// The formats that Open reads.
const (
	CSV       Format = "csv"
	TSV       Format = "tsv" // CSV, with tabs unless its header says otherwise
	JSONLines Format = "jsonl"
)

// FormatOf returns the format that a file's name promises, or "" for none.
func FormatOf(name string) Format {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")) {
	case ".csv":
		return CSV
	case ".tsv", ".tab":
		return TSV
	case ".jsonl", ".ndjson", ".json":
		return JSONLines
	}
	return ""
}

// Options says how to read a stream.
type Options struct {
	// Key names the columns, or top-level JSON fields, that make up a key. It
	// is empty for an export, and for nothing else.
	Key []string
	// MaxKeySize and MaxValueSize cap a row, in bytes. Both are required.
	MaxKeySize, MaxValueSize int

	// Format is JSONLines if empty and the stream opens like JSON, else CSV.
	Format Format
	// Separator divides CSV fields. Zero takes it from the header.
	Separator byte
	// HeaderLine is the line of the CSV header. Zero searches for it.
	HeaderLine int64
	// NoQuotes makes a quote a character like any other.
	NoQuotes bool
	// FromLine passes over the rows, good or bad, that start before it.
	FromLine int64
}

// Row is one record. Its slices are valid until the next call of Next.
type Row struct {
	Key, Value []byte
	Line       int64 // where the row starts, counting from 1

	// Only an export has these.
	Type      crdt.Type
	ExpiresAt time.Time
}

// BadRowError describes a row that was skipped.
type BadRowError struct {
	Line   int64 // where the row starts, counting from 1
	Reason string
}

func (e *BadRowError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// ErrEmpty means that a stream holds nothing but white space.
var ErrEmpty = errors.New("the file is empty")

// The errors for a stream that does not go with [Options.Key].
var (
	ErrNoKey   = errors.New("--key must name the column, or columns, that identify a row")
	ErrOwnKeys = errors.New("an export has its own keys, so it takes no --key")
)

const notUTF8 = "not valid UTF-8; save the file as UTF-8"

// decoder reads the rows of one format.
type decoder interface {
	// next returns the next row and the line that it starts on.
	next() (Row, int64, error)
	notes() []string
}

// Reader yields the rows of a stream in order.
type Reader struct {
	in               *window
	decoder          decoder
	maxKey, maxValue int
	from             int64
}

// Open reads as far as the first row. The stream may be gzipped, and is UTF-8
// unless a byte order mark says that it is UTF-16.
func Open(src io.Reader, opts Options) (*Reader, error) {
	src, err := decompress(src)
	if err != nil {
		return nil, err
	}
	in, err := newWindow(transform.NewReader(src, unicode.BOMOverride(transform.Nop)), opts.MaxValueSize)
	if err != nil {
		return nil, err
	}
	start := bytes.TrimSpace(in.data)
	if len(start) == 0 && in.atEOF() {
		return nil, ErrEmpty
	}

	r := &Reader{in: in, maxKey: opts.MaxKeySize, maxValue: opts.MaxValueSize, from: opts.FromLine}
	switch first := firstLine(start, in.eol); {
	case first.Format != nil && len(opts.Key) == 0:
		r.decoder = newExport(in)
	case first.Format != nil && first.Tree != "" && first.At != "":
		err = ErrOwnKeys
	case len(opts.Key) == 0:
		err = ErrNoKey
	case opts.Format == JSONLines || opts.Format == "" && opensLikeJSON(start):
		r.decoder, err = newJSONLines(in, opts.Key)
	default:
		r.decoder, err = newCSV(in, opts)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Next returns the next row, or io.EOF after the last. After a *BadRowError
// reading can go on; any other error is final.
func (r *Reader) Next() (Row, error) {
	row, line, err := r.decoder.next()
	for r.from > 0 && r.passesOver(line, err) {
		row, line, err = r.decoder.next()
	}
	switch {
	case errors.Is(err, io.EOF) && r.from > r.in.line:
		return Row{}, fmt.Errorf("--from-line is %d, but the file ends at line %d", r.from, r.Line())
	case err != nil:
		return Row{}, err
	case len(row.Key) > r.maxKey:
		return Row{}, &BadRowError{line, tooLarge("key", r.maxKey)}
	case len(row.Value) > r.maxValue:
		return Row{}, &BadRowError{line, tooLarge("row", r.maxValue)}
	}
	row.Line = line
	return row, nil
}

// passesOver reports whether a row starts before the first line that is wanted. The lines
// before that are parsed all the same, since one of them may open a quote.
func (r *Reader) passesOver(line int64, err error) bool {
	if bad, ok := errors.AsType[*BadRowError](err); ok {
		return bad.Line < r.from
	}
	return err == nil && line < r.from
}

// IsExport reports whether the stream is one, whose rows say when they expire.
func (r *Reader) IsExport() bool {
	_, ok := r.decoder.(*exportDecoder)
	return ok
}

// Line returns the last line that has been read to its end.
func (r *Reader) Line() int64 { return r.in.line - 1 }

// Notes lists what the user may not expect in how the stream was read. The
// list can grow when Next reaches the end.
func (r *Reader) Notes() []string { return r.decoder.notes() }
