package client_test

import (
	"bytes"
	"strconv"
	"strings"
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

// cutter is a file that breaks a connection as soon as it is written to.
type cutter struct{ *proxy }

func (c cutter) Write(p []byte) (int, error) {
	c.cut()
	return len(p), nil
}

func TestCutBackupSaysSoAndIsNotRepeated(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	p := s.proxy(t)
	acme := must(dial(t, p.addr, nil).Tenant("acme"))
	pages := make([]lattice.Entry, 100*lattice.PageEntries)
	for i := range pages {
		pages[i].Key = strconv.Itoa(i)
	}
	pages[0].Value = make([]byte, 1<<20) // The first page is sent at once, and the rest would take minutes.
	is(t, must(acme.Tree("a")).SetMany(ctx, pages), nil)
	is(t, acme.SetLimit(ctx, lattice.DimensionOpsPerSecond, 1), nil)

	err := acme.Backup(ctx, cutter{p})
	is(t, err, client.ErrUnreachable)
	equal(t, strings.Contains(err.Error(), "bytes into the backup"), true)
}
