package spell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var plainWord = regexp.MustCompile(`^[\w./:,+-][\w./:,+=-]*$`)

// Command returns a line of the lattice program that can be pasted into a POSIX shell.
func Command(command string, args ...string) string {
	words := []string{"lattice", command}
	for _, arg := range args {
		words = append(words, Word(arg))
	}
	return strings.Join(words, " ")
}

// Word quotes one word of such a line. It spells out the bytes of what does not print, so that the word is as it looks.
func Word(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	var b strings.Builder
	for rest := word; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == '\'':
			b.WriteString(`'\''`)
		case r != utf8.RuneError && unicode.IsPrint(r):
			b.WriteRune(r)
		default:
			b.WriteString(`'$'`)
			for _, c := range []byte(rest[:size]) {
				fmt.Fprintf(&b, `\%03o`, c)
			}
			b.WriteString(`''`)
		}
		rest = rest[size:]
	}
	return "'" + b.String() + "'"
}

// Operands returns a command's last arguments, so that none is taken for a flag.
func Operands(names ...string) []string {
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "-") }) {
		return append([]string{"--"}, names...)
	}
	return names
}
