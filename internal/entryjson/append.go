package entryjson

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

// This file serves where there are millions of entries. encoding/json takes ten times as long.

// Append appends an [Entry] that was read at some time, with only what a copy of it would keep.
func Append(dst []byte, e *lattice.Entry, now time.Time) []byte {
	dst = appendTextOrBytes(append(dst, `{"key`...), e.Key)
	if dst = append(dst, `,"value`...); e.Type == crdt.Bytes {
		dst = appendTextOrBytes(dst, e.Value)
	} else {
		dst = append(appendBytes(dst, e.Value), `,"type":"`...)
		dst = append(append(dst, TypeName(e.Type)...), '"')
	}
	if e.TTL > 0 {
		dst = expiresAt(e.TTL, now).AppendFormat(append(dst, `,"expires_at":"`...), time.RFC3339Nano)
		dst = append(dst, '"')
	}
	return append(dst, '}')
}

// MaxAppended is the most that Append appends.
const MaxAppended = 2*(lattice.MaxKeySize+lattice.MaxValueSize) + 1<<10

// appendTextOrBytes ends a member whose name has been begun. UTF-8 that is mostly control
// characters, such as a run of zeros, is no text either.
func appendTextOrBytes[T string | []byte](dst []byte, s T) []byte {
	out, ok := AppendString(append(dst, `":`...), s)
	if ok && len(out)-len(dst) <= 2*len(s)+64 {
		return out
	}
	return appendBytes(out[:len(dst)], []byte(s))
}

func appendBytes(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, `_base64":"`...), b), '"')
}

// IsControl reports whether r moves the cursor, starts an escape sequence or
// reorders the text around it.
func IsControl(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r)
	}
	return r < 0x3000 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// AppendString appends s as a JSON string that is safe to print. It gives up if s is not UTF-8.
func AppendString[T string | []byte](dst []byte, s T) (_ []byte, ok bool) {
	dst = append(dst, '"')
	for len(s) > 0 {
		if s[0] < utf8.RuneSelf {
			if dst, s = appendPrintable(dst, s); len(s) == 0 {
				break
			}
		}
		r, size := utf8.DecodeRuneInString(string(s[:min(len(s), utf8.UTFMax)]))
		switch {
		case r == utf8.RuneError && size == 1:
			return dst, false
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case IsControl(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, s[:size]...)
		}
		s = s[size:]
	}
	return append(dst, '"'), true
}

// appendPrintable appends the printable ASCII that s starts with, escaped, and returns the rest.
// It takes eight bytes at a time while it can.
func appendPrintable[T string | []byte](dst []byte, s T) ([]byte, T) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := len(dst)
	dst = slices.Grow(dst, 2*len(s)+8)
	dst = dst[:cap(dst)]
	i := 0
	for ; i+8 <= len(s); i += 8 {
		b := s[i : i+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		if (word|(word+ones)|(word-' '*ones))&highs != 0 {
			break
		}
		binary.LittleEndian.PutUint64(dst[n:], word)
		// Adding 0x7f to a byte of ASCII sets its high bit unless it is zero.
		marks := ^(((word ^ '"'*ones) + 0x7f*ones) & ((word ^ '\\'*ones) + 0x7f*ones)) & highs
		for ; marks != 0; marks &= marks - 1 {
			at := bits.TrailingZeros64(marks) >> 3 & 7
			dst[n+at] = '\\'
			n++
			binary.LittleEndian.PutUint64(dst[n+at:], word>>(8*at))
		}
		n += 8
	}
	for ; i < len(s) && s[i]-' ' < 0x7f-' '; i++ {
		if s[i] == '"' || s[i] == '\\' {
			dst[n] = '\\'
			n++
		}
		dst[n] = s[i]
		n++
	}
	return dst[:n], s[i:]
}
