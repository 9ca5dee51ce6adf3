package lattice

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/mergeable/edit"
	"github.com/lattice-kv/lattice/internal/store"
)

// A Predicate says whether to write or delete a key, given its value as a scan would give it. That
// is nil only if the key has none.
//
// It runs on the caller's goroutine, with no lock held, so it may be slow and may use the store.
// What it approves is done only if the key has not changed since, and otherwise it is asked again.
// If a key keeps changing for the whole of CallBudget, the call ends with a [MismatchError]. If
// it panics, the call ends with [ErrPanicked].
type Predicate func(key string, current []byte) bool

// A test is a predicate that may fail. The entry of a key that has no value has no version.
type test func(current Entry) (bool, error)

func (p Predicate) test() test {
	if p == nil {
		return nil
	}
	return func(e Entry) (bool, error) { return p(e.Key, e.Value), nil }
}

var errNoPredicate = fmt.Errorf("%w: the predicate is nil", ErrInvalid)

func (t *Tree) ask(ctx context.Context, p test, e *store.Entry) (yes bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: on key %.100q: %v", ErrPanicked, e.Key, cause)
		}
	}()
	if err := t.db.usable(ctx); err != nil {
		return false, err
	}
	if e.Clock() == 0 {
		return p(Entry{Key: e.Key})
	}
	return p(t.entry(e))
}

// current reads a key for a write, which is what is charged. If it has no value, the clock is zero.
func (t *Tree) current(key string) (e store.Entry, err error) {
	if id := t.db.pipeline.ID(t.handle); id != 0 {
		if e, err = t.db.store.Get(id, key); err == nil {
			err = store.Whole(t.db.store, id, &e)
		}
	}
	if e.Clock() == 0 && err == nil || errors.Is(err, ErrNotFound) {
		return store.Entry{Key: key}, nil
	}
	return e, err
}

// SetManyWhere stores, as one batch, those of the entries whose keys the predicate approves of as
// they are before it. It returns their keys.
func (t *Tree) SetManyWhere(ctx context.Context, entries []Entry, p Predicate, opts ...WriteOption) (written []string, err error) {
	return t.setWhere(ctx, entries, p.test(), merged(opts))
}

// SetManyAtomicWhere stores all the entries if the predicate approves of all their keys.
// Otherwise it stores none, and returns a [MismatchError] for the first that it does not.
func (t *Tree) SetManyAtomicWhere(ctx context.Context, entries []Entry, p Predicate, opts ...WriteOption) error {
	return t.setAllWhere(ctx, entries, p.test(), merged(opts))
}

func (t *Tree) setWhere(ctx context.Context, entries []Entry, p test, o WriteOption) (written []string, err error) {
	result, err := t.sift(ctx, &sifted{sets: entries}, p, o)
	for i := 0; i < len(entries) && err == nil; i++ {
		if bits(result).has(i) {
			written = append(written, entries[i].Key)
		}
	}
	return written, err
}

func (t *Tree) setAllWhere(ctx context.Context, entries []Entry, p test, o WriteOption) error {
	result, err := t.sift(ctx, &sifted{sets: entries, all: true}, p, o)
	if len(result) > 0 {
		return &MismatchError{t.Name(), entries[number(result)].Key, t.db.version(uint64(number(result[8:])))}
	}
	return err
}

type bits []byte

func (b bits) has(i int) bool { return b[i/8]&(1<<(i%8)) != 0 }

func (b bits) put(i int, on bool) {
	if b[i/8] &^= 1 << (i % 8); on {
		b[i/8] |= 1 << (i % 8)
	}
}

// sifted is a batch of entries, of which some have been approved.
type sifted struct {
	sets
	all      bool // or none
	guards   []decide.Guard
	approved bits
	vetoed   bool
}

func (s *sifted) Read(i int, op *batch.Op) {
	if op.Key = s.sets[i].Key; !s.vetoed && s.approved.has(i) {
		s.sets.Read(i, op)
	}
}

// sift writes what a predicate approves, on condition that nothing has changed since it was
// asked. The result is the bits of those or, if it was to be all, the place and clock of a veto.
func (t *Tree) sift(ctx context.Context, s *sifted, p test, o WriteOption) (result []byte, err error) {
	w, err := checkBatch(s.sets)
	if p == nil {
		err = errNoPredicate
	}
	if err != nil || len(s.sets) == 0 {
		return nil, cmp.Or(err, t.db.usable(ctx))
	}
	describe := func(f *fingerprint) {
		f.add(fmt.Sprint("where ", s.all))
		f.addWrite(&commit.Write{Ops: s.sets})
	}
	outcome, err := t.db.once(ctx, t.handle, o, describe, func(claim *commit.Claim) (outcome commit.Outcome, err error) {
		s.approved = make(bits, (len(s.sets)+7)/8)
		err = t.contend(o, func() error {
			if result, err = t.review(ctx, s, p); err != nil {
				return err
			}
			if claim != nil {
				claim.Result = result
			}
			outcome, err = t.send(ctx, s.write(w), o, claim)
			return err
		})
		return commit.Outcome{Result: result}, err
	})
	if err != nil {
		return nil, err
	}
	return outcome.Result, nil
}

// review asks about the keys that are new to it or have changed.
func (t *Tree) review(ctx context.Context, s *sifted, p test) (result []byte, _ error) {
	if err := t.db.pipeline.Afford(t.handle, len(s.sets)); err != nil {
		return nil, public(err)
	}
	s.vetoed = false
	for i := range s.sets {
		e, err := t.current(s.sets[i].Key)
		if err != nil {
			return nil, err
		}
		if i == len(s.guards) || s.guards[i].Clock != e.Clock() {
			yes, err := t.ask(ctx, p, &e)
			if err != nil {
				return nil, err
			}
			if s.approved.put(i, yes); i == len(s.guards) {
				s.guards = append(s.guards, decide.Guard{Key: e.Key})
			}
			s.guards[i].Clock = e.Clock()
		}
		if s.vetoed = s.all && !s.approved.has(i); s.vetoed {
			s.guards = s.guards[:i+1]
			return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(i)), e.Clock()), nil
		}
	}
	if s.all {
		return nil, nil
	}
	return s.approved, nil
}

// write narrows the write of all its entries.
func (s *sifted) write(w commit.Write) *commit.Write {
	w.Ops, w.Cost, w.Effect, w.Terms = s, 0, commit.Keeps, &decide.Terms{Guards: s.guards}
	for i := range s.sets {
		var op batch.Op
		s.Read(i, &op)
		if w.Cost += op.Cost(); op.Kind == batch.Set {
			w.Effect = commit.Creates
		}
	}
	if w.HasTypes {
		w.Terms.Editor = edit.Copies{}
	}
	return &w
}

// contend repeats an attempt that other writes have got in the way of, while its budget lasts.
func (t *Tree) contend(o WriteOption, attempt func() error) error {
	var since time.Time
	for {
		err := attempt()
		if !errors.Is(err, ErrVersionMismatch) {
			return err
		}
		if since = cmp.Or(since, time.Now()); time.Since(since) >= t.db.pipeline.Patience(t.handle, o.noWait) {
			return err
		}
	}
}
