package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/dustin/go-humanize"

	"github.com/lattice-kv/lattice"
)

// backlogPatience is how long the backlog must stand still to count as full.
const backlogPatience = 2 * time.Second

// measureIdle reports the RSS of a process whose store has taken a few writes.
func measureIdle(c *child) error {
	// Not the generator's values: their pool would count towards the RSS.
	g, value := generator{shape: c.Shape}, make([]byte, c.Shape.ValueBytes)
	for i := range int64(10) {
		if err := c.store.Set(g.key(i), value); err != nil {
			return err
		}
	}
	time.Sleep(c.Scale.Quiet)
	return c.reportMemory(idleRSSMetric, currentRSS)
}

// fillForReopen loads the store that the next job opens.
func fillForReopen(c *child) error {
	got, err := c.fill("fill for Open", c.Scale.ReopenKeys)
	if err != nil {
		return err
	}
	return c.saveKeyCount(got.units)
}

// crashWithBacklog keeps the materialiser from writing tables, writes until
// the store holds all the recent writes it will take, and dies by SIGKILL.
func crashWithBacklog(c *child) error {
	block := &errorfs.Toggle{Injector: blockWritesUnder(filepath.Join(c.storeDir(), "scratch"))}
	store, err := openLattice(c.storeDir(), &lattice.Options{FS: errorfs.Wrap(vfs.Default, block)})
	if err != nil {
		return err
	}
	block.On() // only now, because Open itself writes there

	var acknowledged atomic.Int64
	failed := make(chan error, 1)
	go func() {
		g, batch := generator{shape: c.Shape}, make([]lattice.Entry, batchKeys)
		for {
			if err := g.setMany(store, acknowledged.Load(), batch); err != nil {
				failed <- err
				return
			}
			acknowledged.Add(batchKeys)
		}
	}()

	var backlog int64
	for grew := time.Now(); time.Since(grew) < backlogPatience; {
		select {
		case err := <-failed:
			return err
		case <-time.After(50 * time.Millisecond):
		}
		if now := store.db.Stats().RecentBytes; now > backlog {
			backlog, grew = now, time.Now()
		}
	}
	if err := errors.Join(
		c.saveKeyCount(acknowledged.Load()),
		c.report(informational("Backlog at the crash", "MiB"), float64(backlog)/mib),
		c.reportMemory(peakRSSMetric, peakRSS),
	); err != nil {
		return err
	}
	return syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

// blockWritesUnder makes a write to a file under dir never return.
func blockWritesUnder(dir string) errorfs.Injector {
	return errorfs.InjectorFunc(func(op errorfs.Op) error {
		if (op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt) && strings.Contains(op.Path, dir) {
			select {}
		}
		return nil
	})
}

// measureOpen times Open on the store that the previous job left, and checks
// that the first and last acknowledged keys are there.
func measureOpen(m metric) func(*child) error {
	return func(c *child) error {
		keys, err := c.savedKeyCount()
		if err != nil {
			return err
		}
		var store *latticeEngine
		var took time.Duration
		if err := c.profile(m.Name, func() error {
			start := time.Now()
			store, err = openLattice(c.storeDir(), nil)
			took = time.Since(start)
			return err
		}); err != nil {
			return err
		}
		g := generator{shape: c.Shape}
		if err := errors.Join(g.get(store, 0), g.get(store, keys-1), store.Close()); err != nil {
			return err
		}
		return c.report(m, milliseconds(took), humanize.Comma(keys)+" keys")
	}
}

func (c *child) keyCountFile() string { return filepath.Join(c.Dir, "keys") }

// saveKeyCount tells the case's next job how many entries must exist.
func (c *child) saveKeyCount(keys int64) error {
	return os.WriteFile(c.keyCountFile(), fmt.Append(nil, keys), 0o600)
}

func (c *child) savedKeyCount() (int64, error) {
	text, err := os.ReadFile(c.keyCountFile())
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(text), 10, 64)
}
