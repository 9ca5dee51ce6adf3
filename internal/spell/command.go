package spell

import (
	"regexp"
	"slices"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:,+-][\w./:,+=-]*$`)

// Command returns a line of the lattice program that can be pasted into a POSIX shell.
func Command(command string, args ...string) string {
	words := []string{"lattice", command}
	for _, arg := range args {
		if !plainWord.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}

// Operands returns a command's last arguments, so that none is taken for a flag.
func Operands(names ...string) []string {
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "-") }) {
		return append([]string{"--"}, names...)
	}
	return names
}
