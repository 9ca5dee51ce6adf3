package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
)

// windowSize is the size that a window starts at, and so the stretch of a
// stream in which the header must lie.
const windowSize = 256 << 10

// window is a sliding view of a stream that knows its line number. Unlike a
// bufio.Scanner it can look at the same bytes twice and survives a long line.
type window struct {
	data []byte // read and not yet consumed
	line int64  // the line that data starts on
	eol  byte   // '\n', or '\r' in a file that ends its lines with that alone

	src    io.Reader
	err    error // what src ended with
	buf    []byte
	maxRow int
}

// newWindow returns a window filled with the start of src.
func newWindow(src io.Reader, maxRow int) (*window, error) {
	w := &window{src: src, line: 1, eol: '\n', buf: make([]byte, windowSize), maxRow: maxRow}
	if err := w.fill(); err != nil {
		return nil, err
	}
	if i := bytes.IndexAny(w.data, "\r\n"); i >= 0 {
		if rest := bytes.TrimLeft(w.data[i:], "\r"); len(rest) > 0 && rest[0] != '\n' {
			w.eol = '\r'
		}
	}
	return w, nil
}

// atEOF reports whether data is all that is left of the stream.
func (w *window) atEOF() bool { return errors.Is(w.err, io.EOF) }

// full reports whether data is longer than any row with its line end.
func (w *window) full() bool { return len(w.data) > w.maxRow+len("\r\n") }

// fill extends data, or finds the end of the stream. The buffer doubles when
// data fills it, so parsing a row again after each fill takes linear time. A
// read error is held back until the bytes before it have been offered.
func (w *window) fill() error {
	if w.err != nil && !w.atEOF() {
		return fmt.Errorf("reading line %d: %w", w.line, w.err)
	}
	if len(w.data) == len(w.buf) {
		w.buf = make([]byte, min(2*len(w.buf), w.maxRow+windowSize))
	}
	n := copy(w.buf, w.data)
	for n < len(w.buf) && w.err == nil {
		var read int
		read, w.err = w.src.Read(w.buf[n:])
		n += read
	}
	w.data = w.buf[:n]
	return nil
}

// consume drops size bytes that make up the given number of lines.
func (w *window) consume(size int, lines int64) {
	w.data = w.data[size:]
	w.line += lines
}

// skipLine consumes the current line, however long it is, and returns the
// number of quotes in it.
func (w *window) skipLine() (quotes int, err error) {
	for {
		line, rest, found := bytes.Cut(w.data, []byte{w.eol})
		quotes += bytes.Count(line, []byte{'"'})
		if found || w.atEOF() {
			w.consume(len(w.data)-len(rest), 1)
			return quotes, nil
		}
		w.consume(len(line), 0)
		if err := w.fill(); err != nil {
			return 0, err
		}
	}
}

// reject skips the current line and returns the error that reports it.
func (w *window) reject(reason string) error {
	bad := &BadRowError{w.line, reason}
	if _, err := w.skipLine(); err != nil {
		return err
	}
	return bad
}

// nextLine consumes a line and returns it without its line end.
func (w *window) nextLine() ([]byte, error) {
	for {
		line, rest, found := bytes.Cut(w.data, []byte{w.eol})
		switch {
		case found || w.atEOF() && len(line) > 0:
			w.consume(len(w.data)-len(rest), 1)
			return bytes.TrimRight(line, "\r"), nil
		case w.atEOF():
			return nil, io.EOF
		case w.full():
			return nil, w.reject(tooLarge("row", w.maxRow))
		}
		if err := w.fill(); err != nil {
			return nil, err
		}
	}
}

func tooLarge(what string, limit int) string {
	return fmt.Sprintf("the %s is larger than the limit of %s", what, humanize.IBytes(uint64(limit)))
}
