// Package recent holds the writes that are in the log and not yet in a table.
//
// An Arena takes writes in arrival order and finds them by hash. Nothing is
// put in key order until a scan or the materialiser asks. None of its large
// allocations holds a pointer, so the garbage collector does not scan them.
//
// One goroutine writes. Any number read, without locks, through a Snapshot.
package recent

import (
	"sync/atomic"

	"github.com/lattice-kv/lattice/internal/batch"
)

// MaxSize is the largest Size at which an arena may still be given a batch.
const MaxSize = 256 << 20

// entryOverhead is the memory that a record takes outside its page: its slot
// in the index, its ref, and its place in a sort.
const entryOverhead = 40

// An Arena is an append-only set of writes.
type Arena struct {
	heap      heap
	index     index
	order     order
	published atomic.Pointer[Snapshot]

	// Owned by the writer.
	refs       []ref // every record, oldest first
	indexed    int   // how many of them are in the index
	largeBytes int64
	deletes    int
	hasFields  bool
	date       int64
	tombstones tombstoneWriter
	peeked     Snapshot
}

// New returns an empty arena with room in its index for about n keys.
func New(n int) *Arena {
	a := new(Arena)
	a.heap.init()
	a.index.init(n)
	a.order.runs.Store(new([]run))
	a.Publish()
	return a
}

// Apply copies an op into the arena. Readers do not see it until Publish.
func (a *Arena) Apply(op *batch.Op, clock uint64) {
	if op.Tree == batch.Fields {
		a.hasFields = true
	}
	if op.Kind == batch.Delete {
		a.deletes++
	}
	if op.Kind == batch.DeleteRange {
		a.tombstones.add(Tombstone{
			Start:  op.Tree.AppendKey(nil, op.Key),
			End:    op.Tree.AppendEnd(nil, string(op.Value)),
			covers: last(a.refs),
		})
		return
	}
	if len(op.Value) >= batch.LargeValue {
		a.largeBytes += int64(len(op.Value))
	}
	a.refs = append(a.refs, a.heap.add(op, clock))
	if len(a.refs)-a.indexed == putBatch {
		a.indexRest()
	}
}

func (a *Arena) indexRest() {
	a.index.put(&a.heap, a.refs[a.indexed:])
	a.indexed = len(a.refs)
}

// Publish shows readers everything applied so far, at once.
func (a *Arena) Publish() { a.published.Store(a.Applied()) }

// SetDate gives later snapshots a date. Only the writer may call it.
func (a *Arena) SetDate(date int64) { a.date = date }

// Applied returns everything applied so far. Only the writer may call it.
func (a *Arena) Applied() *Snapshot { return new(*a.Peek()) }

// Peek is Applied without an allocation, and is valid until the next call of either.
func (a *Arena) Peek() *Snapshot {
	a.indexRest()
	a.peeked = Snapshot{
		arena: a, refs: a.refs, newest: last(a.refs), tombstones: a.tombstones.freeze(),
		sorted: a.order.runs.Load(), deletes: a.deletes, hasFields: a.hasFields, date: a.date,
	}
	return &a.peeked
}

// Len returns the number of sets and single-key deletes. Only the writer may call it.
func (a *Arena) Len() int { return len(a.refs) }

// Size returns the memory that the arena takes. Large values count twice,
// because they are copied when they are materialised. Only the writer may call it.
func (a *Arena) Size() int64 {
	return a.heap.size + entryOverhead*int64(len(a.refs)) + a.tombstones.size + a.largeBytes
}

// RecordBytes returns the size of all the records, and of the large values in
// them. The writer must have finished.
func (a *Arena) RecordBytes() (all, large int64) { return a.heap.size, a.largeBytes }

// Snapshot returns what has been published.
func (a *Arena) Snapshot() *Snapshot { return a.published.Load() }

func last(refs []ref) ref {
	if len(refs) == 0 {
		return noRef
	}
	return refs[len(refs)-1]
}

// A Snapshot is an arena as it was at one Publish.
type Snapshot struct {
	arena      *Arena
	refs       []ref
	newest     ref
	tombstones Tombstones
	sorted     *[]run // the arena's runs at that time
	deletes    int
	hasFields  bool
	date       int64
}

// Date returns the last that its arena was given.
func (s *Snapshot) Date() int64 { return s.date }

// Deletes returns the number of single-key deletes.
func (s *Snapshot) Deletes() int { return s.deletes }

// HasFields reports whether it sets or deletes anything in batch.Fields.
func (s *Snapshot) HasFields() bool { return s.hasFields }

// Len returns the number of sets and single-key deletes.
func (s *Snapshot) Len() int { return len(s.refs) }

// Tombstones returns the range deletes.
func (s *Snapshot) Tombstones() Tombstones { return s.tombstones }

// Get returns the stored value of a key, which is empty if the key was deleted.
// If known is false the arena says nothing of the key, and older data decides.
func (s *Snapshot) Get(key []byte) (value []byte, known bool) {
	var (
		r   ref
		rec record
	)
	if s.newest != noRef {
		r, rec = s.arena.index.get(&s.arena.heap, key, s.newest)
	}
	return s.resolve(key, r, rec)
}

// resolve is the rest of Get, given the key's record if it has one.
func (s *Snapshot) resolve(key []byte, r ref, rec record) (value []byte, known bool) {
	if t, ok := s.tombstones.Covering(key); ok && r <= t.covers {
		return nil, true
	}
	if r == noRef {
		return nil, false
	}
	return rec.value(), true
}
