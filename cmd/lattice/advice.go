package main

import (
	"errors"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/config"
	"github.com/lattice-kv/lattice/internal/spell"
	"github.com/lattice-kv/lattice/server"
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
	return purpose + ": " + s.commandLine(command, args...)
}

func (s *store) commandLine(command string, args ...string) string {
	flags := s.flags()
	if s.dir != "" {
		flags = []string{"--dir", s.dir}
	}
	return spell.Command(command, append(flags, args...)...)
}

// adminStep is step for a command that a tenant's token cannot run.
func (s *store) adminStep(purpose, command string, args ...string) string {
	admin := *s
	if s.db.Identity().Role != client.RoleAdmin {
		purpose, admin.tokenFile = purpose+", with an admin's token", ""
	}
	return admin.step(purpose, command, args...)
}

// adviseOnReach adds advice to a failure to get at a store at all.
func (s *store) adviseOnReach(err error) error {
	switch {
	case errors.Is(err, lattice.ErrLocked):
		return advised(err, "If a server has it, leave out --dir, and give its --addr unless that is "+server.DefaultGRPC)
	case errors.Is(err, lattice.ErrUnauthenticated):
		return advised(err, "Give a token in $"+config.TokenVariable+", or with --token-file FILE")
	case errors.Is(err, client.ErrUnreachable):
		return advised(err,
			"To start a server: lattice serve",
			"To reach another, add --addr ADDRESS and, if it has TLS, --tls or --ca FILE",
			"To open a store without one, add --dir DIR")
	}
	return err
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
		s.adminStep("To raise the limit", "quota set", flag, name, e.Dimension.String()+"=N"))
}

// adviseOnPause adds advice to a refusal by the pause of a tree's tenant.
func (s *store) adviseOnPause(err error, id string) error {
	if !errors.Is(err, lattice.ErrPaused) {
		return err
	}
	tenant, _ := lattice.SplitID(id)
	return advised(err, s.adminStep("To resume it", "tenant resume", spell.Operands(tenant)...))
}
