package rows

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// This file splits CSV text into fields. encoding/csv does not serve here: it
// rewrites CRLF inside quotes, buffers an unclosed quote without limit, and
// cannot return to the rows that such a quote swallowed.

// dialect is the punctuation of one CSV file.
type dialect struct {
	separator, eol byte
	padded         bool // a space follows each separator
	unquoted       bool // a quote is a character like any other
}

// fieldEnd returns the index of the first separator or line end, or else the length of text.
// It takes eight bytes at a time, since fields are too short for bytes.IndexByte to pay.
func (d dialect) fieldEnd(text []byte) (i int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		a, b := word^ones*uint64(d.separator), word^ones*uint64(d.eol)
		if zeros := ((a-ones)&^a | (b-ones)&^b) & highs; zeros != 0 {
			return i + bits.TrailingZeros64(zeros)/8
		}
	}
	for i < len(text) && text[i] != d.separator && text[i] != d.eol {
		i++
	}
	return i
}

// outcome says how the parsing of a record ended.
type outcome int

const (
	parsed       outcome = iota
	needMore             // the text ends inside the record
	openQuote            // the text ends inside a quoted field
	textAfterEnd         // a closing quote is followed by more of the field
)

// record is one parsed CSV row. It is reused from row to row.
type record struct {
	fields [][]byte // slices of the text or of unescaped; at most the cap passed to parse
	width  int      // the number of fields, kept or not
	filled int      // how many of them are not blank
	size   int      // bytes of text, with the line end
	lines  int64    // lines touched, also when parsing failed

	unescaped []byte
}

// parse reads the record that text starts with, keeping at most maxFields of
// its fields. final says that no more text follows. A quote is special only at
// the start of a field, so 5" needs no escaping.
func (r *record) parse(text []byte, final bool, d dialect, maxFields int) outcome {
	*r = record{fields: r.fields[:0], unescaped: r.unescaped[:0], lines: 1}
	for pos := 0; ; {
		var field []byte
		if pos < len(text) && text[pos] == '"' && !d.unquoted {
			var size int
			field, size = r.unquote(text[pos:])
			r.lines += int64(bytes.Count(field, []byte{d.eol}))
			if size < 0 {
				return openQuote
			}
			pos += size
			for pos < len(text) && text[pos] != d.eol && (text[pos] == ' ' || text[pos] == '\r') {
				pos++
			}
			if pos < len(text) && text[pos] != d.separator && text[pos] != d.eol {
				return textAfterEnd
			}
		} else {
			start := pos
			pos += d.fieldEnd(text[pos:])
			field = text[start:pos]
			if pos == len(text) || text[pos] == d.eol {
				field = bytes.TrimRight(field, "\r")
			}
		}

		if r.width++; r.width <= maxFields {
			r.fields = append(r.fields, field)
		}
		if !blank(field) {
			r.filled++
		}
		switch {
		case pos == len(text) && !final:
			return needMore
		case pos == len(text) || text[pos] == d.eol:
			r.size = min(pos+1, len(text))
			return parsed
		}
		if pos++; d.padded && pos < len(text) && text[pos] == ' ' {
			pos++
		}
	}
}

// unquote returns the content of the quoted field that text starts with, and
// the field's size in text. The size is -1 if the quote is not closed.
func (r *record) unquote(text []byte) (content []byte, size int) {
	mark := len(r.unescaped)
	for pos := 1; ; {
		n := bytes.IndexByte(text[pos:], '"')
		if n < 0 {
			return text, -1
		}
		end := pos + n
		switch {
		case end+1 < len(text) && text[end+1] == '"':
			r.unescaped = append(r.unescaped, text[pos:end+1]...)
			pos = end + 2
		case pos == 1:
			return text[1:end], end + 1
		default:
			r.unescaped = append(r.unescaped, text[pos:end]...)
			return r.unescaped[mark:], end + 1
		}
	}
}

// blank reports whether text is empty or all white space.
func blank(text []byte) bool {
	if len(text) > 0 && text[0] > ' ' && text[0] < 0x7f {
		return false
	}
	return len(bytes.TrimSpace(text)) == 0
}
