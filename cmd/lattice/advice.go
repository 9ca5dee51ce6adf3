package main

import (
	"errors"
	"regexp"
	"strings"

	"github.com/lattice-kv/lattice"
)

// An advisedError comes with lines that say what to run next.
type advisedError struct {
	error
	next []string
}

func (e advisedError) Unwrap() error { return e.error }

func advised(err error, next ...string) error { return advisedError{err, next} }

// step returns a line of advice, with a command on this store that can be pasted into a shell.
func (s *store) step(purpose, command string, args ...string) string {
	line := purpose + ": lattice " + command
	for _, arg := range append([]string{"--dir", s.dir}, args...) {
		line += " " + shellWord(arg)
	}
	return line
}

var plainWord = regexp.MustCompile(`^[\w./:,+-][\w./:,+=-]*$`)

func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// adviseOnCap adds advice to a refusal by a limit that waiting will not get past.
func (s *store) adviseOnCap(err error) error {
	e, ok := errors.AsType[*lattice.QuotaExceededError](err)
	if !ok || e.RetryAfter > 0 {
		return err
	}
	flag, name := "--tree", e.Tree
	if e.Tenant != "" {
		flag, name = "--tenant", e.Tenant
	}
	return advised(err,
		s.step("To see the usage", "quota show", flag, name),
		s.step("To raise the limit", "quota set", flag, name, e.Dimension.String()+"=N"))
}

// adviseOnPause adds advice to a refusal by the pause of a tree's tenant.
func (s *store) adviseOnPause(err error, id string) error {
	if !errors.Is(err, lattice.ErrPaused) {
		return err
	}
	tenant, _ := lattice.SplitID(id)
	args := []string{tenant}
	if strings.HasPrefix(tenant, "-") {
		args = []string{"--", tenant}
	}
	return advised(err, s.step("To resume it", "tenant resume", args...))
}
