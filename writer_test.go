package lattice_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

func TestWriterKeepsOrderAndSharesSyncs(t *testing.T) {
	const events, sync = 20_000, 10 * time.Millisecond
	onStage(t, func(o *lattice.Options) { o.MemoryBudget = 64 * mib }, func(s *stage) {
		c, w, began := cursorOf(s.T, s.tree, "check"), s.tree.NewWriter(), time.Now()
		s.disk.SetSyncDelay(sync)
		var value []byte
		for i := range int64(events) {
			value = fmt.Append(value[:0], i) // The writer must have copied the last.
			n, err := w.Set(s.Context(), "key", value)
			if must(s.T, err); n != i+1 {
				s.Fatalf("write %d is numbered %d", i+1, n)
			}
		}
		must(s.T, w.Close(s.Context()))
		if syncs := time.Since(began) / sync; syncs > events/1000 || w.Durable() != events {
			s.Errorf("%d are durable after %d syncs", w.Durable(), syncs)
		}
		wantError(s.T, "a write after Close", errOf(w.Delete(s.Context(), "key")), lattice.ErrClosed)

		batches, err := readFeed(s.T, c)
		must(s.T, err)
		next := 0
		for _, b := range batches {
			for _, m := range b.Mutations {
				if next++; string(m.Value) != fmt.Sprint(next-1) {
					s.Fatalf("%s is in place %d", m.Value, next-1)
				}
			}
		}
		wantEqual(s.T, "events in the feed", next, events)
	})
}

func TestWriterBlocksThroughAnOutageAndLosesNothing(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		fault := s.disk.Fail(errDisk, latticetest.OpSync, "log/*")
		defer fault.Heal()
		w := s.tree.NewWriter()
		wantError(s.T, "a key too large", errOf(w.Set(s.Context(), string(noise(0, mib)), nil)), lattice.ErrTooLarge)
		entries, taken := numbered("k", 1000, kib, 1), 0
		for ; ; taken++ {
			if _, err := w.SetMany(s.within(time.Minute), entries[taken:taken+1]); err != nil {
				wantError(s.T, "the write that found no room", err, context.DeadlineExceeded)
				break
			}
		}
		if taken > 512 || w.Durable() != 0 {
			s.Errorf("%d KiB were taken, and %d are said to be durable", taken, w.Durable())
		}
		wantOutcomeUnknown(s.T, w.Flush(s.within(time.Minute)), context.DeadlineExceeded)

		fault.Heal()
		last, err := w.Delete(s.Context(), entries[0].Key)
		must(s.T, err)
		must(s.T, w.Wait(s.Context(), last))
		got, err := collect(s.tree.Scan(s.Context(), lattice.Range{Prefix: "k"}))
		must(s.T, err)
		must(s.T, diffEntries(got, entries[1:taken]))
	})
}

func TestWriterThatGivesUpLeavesAPrefix(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		hang, w := hangLog(s.T, s.disk), s.tree.NewWriter()
		must(s.T, errOf(w.Set(s.Context(), "a", []byte("in flight"))))
		<-hang.Hit()
		must(s.T, errOf(w.Set(s.Context(), "b", nil)))
		wantOutcomeUnknown(s.T, w.Close(s.within(100*time.Millisecond)), context.DeadlineExceeded)
		hang.Heal()
		s.pass(time.Second)
		wantValue(s.T, s.tree, "a", "in flight")
		wantAbsent(s.T, s.tree, "b")
	})
}

func TestWriterEndsWithItsStore(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		fault := s.disk.Fail(errDisk, latticetest.OpSync, "log/*")
		defer fault.Heal()
		w := s.tree.NewWriter()
		must(s.T, errOf(w.Set(s.Context(), "a", nil)))
		idle := start(func() error { return s.tree.NewWriter().Wait(s.Context(), 1) })
		s.pass(time.Second)
		must(s.T, s.db.Close())
		if err := <-idle; !lattice.IsRefusal(err) {
			s.Errorf("a wait for a write that was never made: %v", err)
		}
		wantOutcomeUnknown(s.T, w.Flush(s.Context()), lattice.ErrClosed)
		wantError(s.T, "a later write", errOf(w.Set(s.Context(), "b", nil)), lattice.ErrClosed)
	})
}
