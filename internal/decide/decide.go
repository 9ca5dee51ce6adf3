// Package decide works out the writes that depend on what their keys hold.
//
// A write is decided at least twice. Its caller rehearses it against what is durable, which finds
// what must be fetched from the tables. The committer then decides it against everything that is
// sequenced before it, with no I/O. No user's code runs here.
package decide

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/store"
)

// Terms is how a batch depends on its tree.
type Terms struct {
	// Guards must all hold, as things are before the batch.
	Guards []Guard
	// Editor, if there is one, then rewrites the ops.
	Editor Editor
	// Simple says that there is one op, and that the editor reads only its key and writes a value
	// of about the size that is there.
	Simple bool
}

// A Guard holds if a key's version has some clock or, given zero, if the key has no value.
type Guard struct {
	Key   string
	Clock uint64
}

// A Mismatch is a guard that did not hold, with the clock that was found instead.
type Mismatch struct {
	Tree string
	Guard
}

func (*Mismatch) Error() string { return fault.ErrVersionMismatch.Error() }

// An Editor rewrites a scene's ops in place, and may add ops of reserved trees. It changes
// no op's key. It skips the last op of a key only if it skips them all, and adds nothing if
// it skips every op. It may be called again, with the ops as they were.
type Editor interface {
	Edit(s *Scene) error
}

// ErrUninformed says that a decision needs something that has not been fetched.
var ErrUninformed = errors.New("the write needs to read the tables")

// A Scene is one write to one tree, as it was last decided. The zero value is ready.
type Scene struct {
	Tree batch.TreeID // zero if it has no id, and so no keys
	// Clock is unique to the batch, and no earlier than any version in its tree.
	Clock uint64
	// Ops is set only for an editor. The first are the batch's own.
	Ops []batch.Op
	// Result is for the caller, in memory that the editor finds. It is stored with a request's id.
	Result []byte
	// Memory is for the editor to append its ops' values to.
	Memory []byte
	// Reader is for whoever has had it decided.
	Reader batch.Reader

	facts store.Facts
	work  int
}

// maxWork bounds what one batch keeps the committer from others' writes for. A unit is about a
// microsecond, and it is enough for the largest set.
const maxWork = 1 << 20

var errTooMuchWork = fmt.Errorf("%w: a batch would go through over %d members and replicas of CRDTs", fault.ErrTooLarge, maxWork)

// Work accounts for some that an editor is about to do.
func (s *Scene) Work(units int) error {
	if s.work += units; s.work > maxWork {
		return errTooMuchWork
	}
	return nil
}

// Get returns the entry of one of the tree's keys. Only that of a CRDT is sure to have its value.
func (s *Scene) Get(key string) (store.Entry, bool) { return s.GetReserved(s.Tree, key) }

// GetReserved returns an entry that a reserved tree keeps under the tree's id.
func (s *Scene) GetReserved(tree batch.TreeID, key string) (store.Entry, bool) {
	if s.Tree == 0 {
		return store.Entry{}, false
	}
	return s.facts.Get(tree, key)
}

// Decide decides a batch as of a moment. Unchanged says that its tree is as it was the last time.
func (s *Scene) Decide(terms *Terms, ops batch.Ops, data *store.Store, m store.Moment, unchanged bool) error {
	s.facts.Begin(data, m, unchanged)
	s.work = 0
	err := s.decide(terms, ops)
	if !s.facts.End() {
		return ErrUninformed
	}
	return err
}

func (s *Scene) decide(terms *Terms, ops batch.Ops) (err error) {
	// Every guard is read, so that one fetch is enough.
	for _, g := range terms.Guards {
		if e, _ := s.Get(g.Key); e.Clock() != g.Clock && err == nil {
			err = &Mismatch{Guard: Guard{g.Key, e.Clock()}}
		}
	}
	if terms.Editor == nil {
		return err
	}
	clear(s.Ops)
	s.Ops, s.Result, s.Memory = slices.Grow(s.Ops[:0], ops.Len()), nil, s.Memory[:0]
	for i := range ops.Len() {
		s.Ops = append(s.Ops, batch.Op{})
		ops.Read(i, &s.Ops[i])
	}
	if err != nil {
		return err
	}
	return terms.Editor.Edit(s)
}

// Glance serves in place of rehearsing simple terms, if their key has a value that is in memory.
// It returns the size of that.
func (s *Scene) Glance(ops batch.Ops, data *store.Store, m store.Moment) (size int, ok bool) {
	s.facts.Begin(data, m, false)
	e, found := s.Get(s.Reader.At(ops, 0).Key)
	return len(e.Value), s.facts.End() && found
}

// Fetch reads what the last decision lacked.
func (s *Scene) Fetch(ctx context.Context) error { return s.facts.Fetch(ctx) }

// Forget lets go of what has been fetched.
func (s *Scene) Forget() { s.facts.Forget() }

// Reset makes it as good as new, and keeps a little memory.
func (s *Scene) Reset() {
	if clear(s.Ops); cap(s.Ops) > 16 || cap(s.Memory) > 4<<10 {
		s.Ops, s.Memory = nil, nil
	}
	s.Tree, s.Reader, s.Ops, s.Result = 0, batch.Reader{}, s.Ops[:0], nil
	s.facts.Forget()
}
