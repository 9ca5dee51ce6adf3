package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/lattice-kv/lattice/internal/entryjson"
)

// Keys, values, names and file contents are the user's, and may hold anything.
// The functions here keep them from being taken for terminal commands.

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func isControl(r rune) bool { return entryjson.IsControl(r) }

// field renders s as one column of a line: as it is if that is plain text,
// else as a Go string literal. Only a literal starts with a quote, so the two
// cannot be confused, and a JSON object passes untouched.
func field(s string) string {
	if strings.HasPrefix(s, `"`) || !utf8.ValidString(s) || strings.ContainsFunc(s, isControl) {
		return strconv.QuoteToGraphic(s)
	}
	return s
}

// paragraph is field for text that has the screen to itself, and so may keep
// its newlines and tabs.
func paragraph(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && r != '\t' && isControl(r) }) {
		return s
	}
	return strconv.QuoteToGraphic(s)
}

// escapeControls writes each control character of s as \uXXXX, and each run
// of bytes that is not UTF-8 as a replacement character.
func escapeControls(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, isControl) {
		return s
	}
	var b strings.Builder
	for _, r := range strings.ToValidUTF8(s, "\ufffd") {
		if isControl(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// warn prints a one-line message. If that fails there is nowhere to say so.
func warn(stderr io.Writer, message string) {
	_, _ = fmt.Fprintln(stderr, "lattice:", escapeControls(strings.TrimPrefix(message, "lattice: ")))
}
