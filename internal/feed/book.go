// Package feed keeps the places of cursors, and reads a tree's batches from the log.
//
// Every change to a cursor is a note: an op that goes to the log in the same
// record as whatever caused it. So the cursors and the data agree after any crash,
// and replay needs no rules of its own.
package feed

import (
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/wal"
)

// A Book holds the feeds of the trees that have cursors. It has no clock, no lock
// and no I/O. The zero value is empty.
type Book struct {
	feeds  map[batch.TreeID]*feed
	oldest wal.Position // in the log

	// Of the group in flight:
	notes   []batch.Op
	written []*feed
}

// A feed is kept twice. Writes go by what has been sequenced. Readers and the
// trimming of the log go by what is durable.
type feed struct {
	tree               batch.TreeID
	sequenced, durable ledger
	caughtUp           bool         // some sequenced place may have no From
	first              wal.Position // of its first batch in the group in flight, if any
	next               *Next
	dropped            map[string]chan struct{} // by cursor, for those that have had readers

	timeline   timeline
	reportedAt map[string]time.Duration // by cursor; absent if not since Open
}

// Next stands for the next batch of a tree.
type Next struct {
	// Ready is closed when that is durable.
	Ready chan struct{}
	// From is then the record in which it begins.
	From wal.Position
}

func (b *Book) ensure(tree batch.TreeID) *feed {
	f := b.feeds[tree]
	if f == nil {
		f = &feed{tree: tree, caughtUp: true, reportedAt: map[string]time.Duration{}, dropped: map[string]chan struct{}{}}
		f.sequenced.places, f.durable.places = map[string]Place{}, map[string]Place{}
		if b.feeds == nil {
			b.feeds = map[batch.TreeID]*feed{}
		}
		b.feeds[tree] = f
	}
	return f
}

// Load takes in an entry of batch.Cursors, at Open.
func (b *Book) Load(key string, value []byte) {
	tree, name := parseKey(key)
	f := b.ensure(tree)
	f.sequenced.apply(name, value)
	if f.durable.apply(name, value); name == "" {
		f.timeline.add(f.durable.head, 0) // What came before Open is dated at Open.
	}
}

func (b *Book) place(f *feed, name string, p Place) {
	f.sequenced.places[name], f.caughtUp = p, f.caughtUp || p.From == 0
	b.notes = append(b.notes, placeNote(f.tree, name, p))
}

// Wrote sequences a batch of a tree, whose first part is in the given record.
func (b *Book) Wrote(tree batch.TreeID, first wal.Position, version uint64, now time.Duration) {
	f := b.feeds[tree]
	if f == nil {
		return
	}
	if f.first == 0 {
		f.first, b.written = first, append(b.written, f)
	}
	f.sequenced.head = version
	f.timeline.add(version, now)
	if f.caughtUp {
		for name, p := range f.sequenced.places {
			if p.From == 0 {
				b.place(f, name, Place{p.After, first})
			}
		}
		f.caughtUp = false
	}
}

// Begin sequences the creation of a cursor, behind which lies every batch up to a
// version, unless it exists. It reports false if the tree would have more cursors
// than the limit.
func (b *Book) Begin(tree batch.TreeID, name string, version uint64, limit int, now time.Duration) bool {
	f := b.ensure(tree)
	_, exists := f.sequenced.places[name]
	if !exists && len(f.sequenced.places) >= limit {
		return false
	}
	if f.reportedAt[name] = now; !exists {
		b.place(f, name, Place{After: version})
	}
	return true
}

// Strand sequences a gap, in one tree's feed, for each cursor that another's has. It
// creates those that are missing, as far as the limit allows. No move to a version up
// to the one given closes the gap.
func (b *Book) Strand(from, to batch.TreeID, version uint64, limit int) {
	f := b.ensure(to)
	for name := range b.feeds[from].sequenced.places {
		if _, exists := f.sequenced.places[name]; exists || len(f.sequenced.places) < limit {
			b.place(f, name, Place{After: version, From: Lost})
		}
	}
}

// Advance sequences a cursor's move to a later place, and reports whether the
// cursor exists.
func (b *Book) Advance(tree batch.TreeID, name string, to Place, now time.Duration) bool {
	f := b.feeds[tree]
	if f == nil {
		return false
	}
	p, exists := f.sequenced.places[name]
	if !exists {
		return false
	}
	if f.reportedAt[name] = now; to.After > p.After {
		if to.After >= f.sequenced.head {
			to.From = 0
		} else if p.From != Lost {
			to.From = max(to.From, p.From) // A place from a client may not hold more of the log.
		}
		b.place(f, name, to)
	}
	return true
}

// Drop sequences the removal of a cursor or, given no name, of all a tree's.
func (b *Book) Drop(tree batch.TreeID, name string) {
	f := b.feeds[tree]
	if f == nil {
		return
	}
	for other := range f.sequenced.places {
		if name == "" || other == name {
			delete(f.sequenced.places, other)
			delete(f.reportedAt, other)
			b.notes = append(b.notes, note(tree, other, nil))
		}
	}
	if len(f.sequenced.places) == 0 {
		b.notes = append(b.notes, note(tree, "", nil))
	}
}

// Notes ends the group, and returns the ops that must be logged with it.
func (b *Book) Notes() []batch.Op {
	for _, f := range b.written {
		if len(f.sequenced.places) > 0 {
			b.notes = append(b.notes, headNote(f.tree, f.sequenced.head))
		}
	}
	return b.notes
}

// Durable says that the group is durable, and wakes its readers.
func (b *Book) Durable() {
	for _, f := range b.written {
		if f.next != nil {
			f.next.From = f.first
			close(f.next.Ready)
		}
		f.first, f.next = 0, nil
	}
	for _, op := range b.notes {
		tree, name := parseKey(op.Key)
		if f := b.feeds[tree]; f != nil {
			if f.durable.apply(name, op.Value); op.Value == nil && f.dropped[name] != nil {
				close(f.dropped[name])
				delete(f.dropped, name)
			}
			if len(f.sequenced.places) == 0 && len(f.durable.places) == 0 {
				delete(b.feeds, tree)
			}
		}
	}
	clear(b.written)
	b.notes, b.written = b.notes[:0], b.written[:0]
}

// A View is what is durable of a cursor and its tree, at one moment.
type View struct {
	Place Place
	Head  uint64 // the version of the tree's last batch
	Next  *Next  // the batch after that
	// Dropped is closed when the cursor is.
	Dropped <-chan struct{}
}

// View returns the view of a cursor, if it exists.
func (b *Book) View(tree batch.TreeID, name string) (View, bool) {
	f := b.feeds[tree]
	if f == nil {
		return View{}, false
	}
	p, exists := f.durable.places[name]
	if !exists {
		return View{}, false
	}
	if f.next == nil {
		f.next = &Next{Ready: make(chan struct{})}
	}
	if f.dropped[name] == nil {
		f.dropped[name] = make(chan struct{})
	}
	return View{p, f.durable.head, f.next, f.dropped[name]}, true
}

// Report notes that a cursor's consumer is alive, and says if the cursor exists.
func (b *Book) Report(tree batch.TreeID, name string, now time.Duration) bool {
	_, exists := b.View(tree, name)
	if exists {
		b.feeds[tree].reportedAt[name] = now
	}
	return exists
}

// Len returns the number of a tree's cursors.
func (b *Book) Len(tree batch.TreeID) int {
	if f := b.feeds[tree]; f != nil {
		return len(f.sequenced.places)
	}
	return 0
}
