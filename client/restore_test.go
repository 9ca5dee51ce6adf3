package client_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

func TestFollowDoesNotRunOnIntoARestoredStore(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	p := s.proxy(t)
	db := dial(t, p.addr, &client.Options{RetryBudget: time.Minute})
	a := must(db.Tree("a"))
	c := must(a.Cursor(ctx, "c"))
	var file bytes.Buffer
	is(t, db.Backup(ctx, &file), nil)
	is(t, a.Set(ctx, "abandoned", nil), nil)

	var ended error
	for b, err := range c.Follow(ctx) {
		if ended = err; err != nil || b.Mutations[0].Key != "abandoned" {
			break
		}
		s.cfg.Dir = "restored"
		must(lattice.Restore(ctx, &file, s.cfg.Dir, &s.cfg.Store))
		p.restart(t, s)
		is(t, must(dial(t, s.GRPCAddr(), nil).Tree("a")).Set(ctx, "new", nil), nil)
	}
	is(t, ended, lattice.ErrCursorGap)
}
