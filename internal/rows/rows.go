// Package rows turns a CSV or JSON Lines stream into keys and JSON values.
//
// Memory use follows the longest row, which is capped, and not the length of
// the stream. A row that cannot be used is reported and reading goes on.
package rows

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Format is the syntax of a stream.
type Format string

// The formats that Open reads.
const (
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
)

// FormatOf returns the format that a file's name promises, or "" for none.
func FormatOf(name string) Format {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")) {
	case ".csv", ".tsv":
		return CSV
	case ".jsonl", ".ndjson", ".json":
		return JSONLines
	}
	return ""
}

// Options says how to read a stream.
type Options struct {
	// Key names the columns, or top-level JSON fields, that make up a key.
	Key []string
	// MaxKeySize and MaxValueSize cap a row, in bytes. Both are required.
	MaxKeySize, MaxValueSize int

	// Format is JSONLines if empty and the stream opens like JSON, else CSV.
	Format Format
	// Separator divides CSV fields. Zero takes it from the header.
	Separator byte
	// HeaderLine is the line of the CSV header. Zero searches for it.
	HeaderLine int64
}

// Row is one record. Its slices are valid until the next call of Next.
type Row struct {
	Key, Value []byte
	Line       int64 // where the row starts, counting from 1
}

// BadRowError describes a row that was skipped.
type BadRowError struct {
	Line   int64 // where the row starts, counting from 1
	Reason string
}

func (e *BadRowError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// ErrEmpty means that a stream holds nothing but white space.
var ErrEmpty = errors.New("the file is empty")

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

	r := &Reader{in: in, maxKey: opts.MaxKeySize, maxValue: opts.MaxValueSize}
	if opts.Format == JSONLines || opts.Format == "" && opensLikeJSON(start) {
		r.decoder, err = newJSONLines(in, opts.Key)
	} else {
		r.decoder, err = newCSV(in, opts)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func decompress(src io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(src, windowSize)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) == "\x1f\x8b" {
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

// Next returns the next row, or io.EOF after the last. After a *BadRowError
// reading can go on; any other error is final.
func (r *Reader) Next() (Row, error) {
	row, line, err := r.decoder.next()
	switch {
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

// Line returns the last line that has been read to its end.
func (r *Reader) Line() int64 { return r.in.line - 1 }

// Notes lists what the user may not expect in how the stream was read. The
// list can grow when Next reaches the end.
func (r *Reader) Notes() []string { return r.decoder.notes() }
