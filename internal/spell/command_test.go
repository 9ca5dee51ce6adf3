package spell

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
)

func TestAShellReadsACommandAsItWasMeant(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("there is no bash on the PATH")
	}
	args := []string{"t/acme/a", "", "=a", "it's", "a b", "$(echo no) `x` \\ *", "é", "x\u202ey", "1\n2", "\xff7'"}
	line := Command("get", args...)
	if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Errorf("%q does not print", line)
	}
	got, err := exec.CommandContext(t.Context(), "bash", "-c", `lattice() { printf '%s|' "$@"; }; `+line).Output()
	if want := "get|" + strings.Join(args, "|") + "|"; string(got) != want || err != nil {
		t.Errorf("%s gave %q, %v; want %q", line, got, err, want)
	}
}
