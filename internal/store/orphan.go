package store

import (
	"bytes"
	"cmp"
	"runtime"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/mergeable"
	"github.com/lattice-kv/lattice/internal/table"
)

// ownerCost is what an owner takes of a step's budget. Its head may be in any block.
const ownerCost = 4 << 10

// SweepOrphans deletes from the tables some of the fields whose set or map is gone, if
// it is time to. It reports whether there is more to do.
//
// A write that found a head live may give it a later deadline, and be published after
// the old one. So outwait must wait for the writes that have been begun, or report false.
func (s *Store) SweepOrphans(outwait func() bool) (more bool, err error) {
	r, now, short := &s.sweeper.orphans, s.clock.Now(), s.cfg.Space.Short()
	if !r.due(now, short) {
		return false, nil
	}
	defer func() { r.spent(now, s.clock.Now(), short) }()
	if s.clock.InUse() && !outwait() {
		return false, nil
	}
	span := spanOf(batch.Fields)
	if r.from == nil {
		r.begin(span.Start)
	}
	span.Start = r.from
	found := sweeping{now: now, budget: s.cfg.ArenaBytes}
	from, err := s.findOrphans(span, &found)
	if !found.empty() {
		s.renewView()
		err = cmp.Or(s.loadDeletes(&found, nil), err)
	}
	if r.reached(from, s.clock.Now()); err != nil {
		r.failed()
	}
	return from != nil, err
}

// renewView makes readerFor start again, if it has taken its snapshots and not yet opened
// the tables. They might show it a head whose fields are about to go.
func (s *Store) renewView() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.Store(new(*s.view.Load()))
}

// findOrphans reads owners until the budget is spent, and returns where it stopped. That
// is nil at the end, and if the rest cannot be read. It spares any whose head cannot be read.
func (s *Store) findOrphans(span Span, found *sweeping) (from []byte, unread error) {
	probe, err := s.NewProbe(nil)
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	fields := probe.tables
	heads, err := s.tables.NewReader()
	if err != nil {
		return nil, err
	}
	defer heads.Close()
	defer found.endRun()

	arenas := s.Published()
	key, err := fields.Scan(span, false)
	for n := 1; key != nil && found.budget > 0; n++ {
		_, end := mergeable.FieldRange(string(key[batch.PrefixSize:][:mergeable.OwnerKeySize]))
		past := batch.Fields.AppendKey(nil, end)
		head, failure := headOf(key, fields, arenas, heads)
		if unread = cmp.Or(unread, failure); failure != nil || head.Live(found.now) {
			s.sweeper.orphans.kept(head.Deadline)
			found.endRun()
		} else if err := found.removeUpTo(past, key, fields); err != nil {
			return nil, err
		}
		if found.budget -= ownerCost; n%256 == 0 {
			runtime.Gosched()
		}
		key, err = fields.Seek(past)
	}
	return bytes.Clone(key), cmp.Or(err, unread)
}

// headOf returns the footprint of the head that has an id, given a reader of batch.Fields
// at the first key with that id. It is zero if there is no such head.
func headOf(key []byte, fields *table.Reader, arenas Moment, heads *table.Reader) (batch.Footprint, error) {
	tree, id, _, isField := mergeable.SplitKey(string(key[batch.PrefixSize:]))
	if isField {
		return batch.Footprint{}, nil // Its owner was swept while it was in an arena.
	}
	owner, err := fields.Value()
	if err != nil {
		return batch.Footprint{}, err
	}
	_, _, name := batch.ParseValue(owner)
	key = tree.AppendKey(nil, string(name))
	stored, known := arenas.get(key)
	if isHead(stored, id) {
		return batch.FootprintOf(key, stored), nil
	}
	if stored, err = heads.Get(key); !isHead(stored, id) {
		return batch.Footprint{}, err
	} else if known {
		// What has replaced it is only in the log. A salvage may undo that, so it lasts until the next load.
		return batch.Footprint{Present: true}, nil
	}
	return batch.FootprintOf(key, stored), nil
}

func isHead(stored []byte, id mergeable.ID) bool {
	if len(stored) == 0 || batch.TypeOf(stored) == crdt.Bytes {
		return false
	}
	_, _, head := batch.ParseValue(stored)
	return mergeable.ParseHead(head).ID == id
}

// removeUpTo removes the key that a reader is at, and those that follow it before an
// end that is no key. It reads only as many as it takes to make a range.
func (w *sweeping) removeUpTo(end, key []byte, r *table.Reader) (err error) {
	for ; key != nil && bytes.Compare(key, end) < 0 && !w.spanning(); key, err = r.Next() {
		w.remove(key)
	}
	if w.spanning() {
		w.remove(end)
	}
	return err
}
