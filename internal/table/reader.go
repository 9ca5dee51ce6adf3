package table

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/lattice-kv/lattice/internal/batch"
)

// These bound the blocks that idle readers keep out of the cache's reach.
const (
	maxIdleReaders = 32
	maxIdleValue   = 96 << 10
)

// filteredShare is how many times the size of the cache the tables may be, for their filters to fit.
const filteredShare = 16

// Get passes the stored value of a key, if it has one, to found. Unlike a
// Reader, it stops at the newest table that has the key.
func (db *DB) Get(key []byte, found func(stored []byte)) error {
	db.readers.gets.Add(1)
	defer db.readers.gets.Add(-1)
	stored, closer, err := db.pebble.Get(key)
	if err == nil {
		found(stored)
		err = closer.Close()
	} else if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	return db.explain(err)
}

// A Reader sees the tables as they were when NewReader returned. What it
// returns is valid until its next call.
//
// Readers are reused until the tables change. One that has been used before
// has its tables open and their indexes at hand, which is most of the cost of a
// short read.
type Reader struct {
	db      *DB
	iter    *pebble.Iterator
	epoch   uint64
	column  int // of the key that it was last taken for
	bounded bool
	reverse bool
	cloned  bool // it is no part of the pool
	spent   bool // it has failed, or holds too much to be kept
}

// readers is the pool of idle readers.
type readers struct {
	gets atomic.Int32 // calls of DB.Get under way

	mu     sync.Mutex
	epoch  uint64
	lent   int // readers of this epoch that are in use
	idle   []*Reader
	cuts   [][]byte         // where the last large load was cut into columns; only Load writes it
	frozen *pebble.Iterator // if set, new readers are copies of it
}

// busy returns how many reads are under way. A reader that has outlived a change
// of the tables may well be stalled, and is left out.
func (p *readers) busy() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lent + int(p.gets.Load())
}

// expire closes the idle readers, and marks those in use to be closed.
func (p *readers) expire() {
	p.mu.Lock()
	idle := p.idle
	p.epoch, p.idle, p.lent = p.epoch+1, nil, 0
	p.mu.Unlock()
	for _, r := range idle {
		_ = r.iter.Close() // A reader that failed is never idle.
	}
}

// NewReader returns a reader that sees every load committed so far.
func (db *DB) NewReader() (*Reader, error) { return db.NewReaderFor(nil) }

// NewReaderFor is NewReader, but prefers one that has the tables of some key open.
func (db *DB) NewReaderFor(key []byte) (*Reader, error) {
	p := &db.readers
	p.mu.Lock()
	p.lent++
	column, _ := slices.BinarySearchFunc(p.cuts, key, bytes.Compare)
	i := len(p.idle) - 1
	if key != nil {
		if same := slices.IndexFunc(p.idle, func(r *Reader) bool { return r.column == column }); same >= 0 || i < maxIdleReaders/2 {
			i = same
		}
	}
	if i >= 0 {
		r := p.idle[i]
		r.column, p.idle = column, slices.Delete(p.idle, i, i+1)
		p.mu.Unlock()
		return r, nil
	}
	r := &Reader{db: db, epoch: p.epoch, column: column}
	var err error
	if p.frozen != nil {
		r.iter, err = p.frozen.Clone(pebble.CloneOptions{})
	}
	p.mu.Unlock()
	if r.iter == nil && err == nil {
		// The last level's filters save a read for each absent key, as long as they stay cached.
		r.iter, err = db.pebble.NewIter(&pebble.IterOptions{UseL6Filters: db.Backlog().TableBytes < filteredShare*db.cfg.CacheBytes})
	}
	if err != nil {
		return nil, db.explain(err)
	}
	return r, nil
}

// freezeReaders has new readers see the tables as they are now, until thaw.
func (db *DB) freezeReaders() (thaw func(), err error) {
	iter, err := db.pebble.NewIter(nil)
	if err != nil {
		return nil, err
	}
	set := func(frozen *pebble.Iterator) {
		db.readers.mu.Lock()
		defer db.readers.mu.Unlock()
		db.readers.frozen = frozen
	}
	set(iter)
	return func() {
		set(nil)
		_ = iter.Close() // It was never read.
	}, nil
}

// Clone returns another reader of the same tables, however they have changed since.
func (r *Reader) Clone() (*Reader, error) {
	iter, err := r.iter.Clone(pebble.CloneOptions{})
	if err != nil {
		return nil, r.db.explain(err)
	}
	return &Reader{db: r.db, iter: iter, bounded: r.bounded, cloned: true}, nil
}

// Spent reports whether the reader has failed, or holds too much to be kept idle.
func (r *Reader) Spent() bool { return r.spent }

// Close gives the reader back.
func (r *Reader) Close() {
	if r.cloned {
		_ = r.iter.Close() // It can only repeat an error that was returned already.
		return
	}
	p := &r.db.readers
	p.mu.Lock()
	if r.epoch == p.epoch {
		p.lent--
	}
	reuse := !r.spent && r.epoch == p.epoch && len(p.idle) < maxIdleReaders
	if reuse {
		p.idle = append(p.idle, r)
	}
	p.mu.Unlock()
	if !reuse {
		_ = r.iter.Close() // It can only repeat an error that was returned already.
	}
}

// Find moves to a key, and reports whether it has a value.
func (r *Reader) Find(key []byte) (bool, error) {
	if r.bounded {
		r.iter.SetBounds(nil, nil)
		r.bounded = false
	}
	if !r.iter.SeekPrefixGE(key) {
		return false, r.check(r.iter.Error())
	}
	return true, nil
}

// Get returns the stored value of a key, or nil.
func (r *Reader) Get(key []byte) ([]byte, error) {
	if found, err := r.Find(key); !found {
		return nil, err
	}
	return r.Value()
}

// Scan confines the reader to a span and a direction, and returns the first
// key. Like Seek and Next, it returns nil at the end.
func (r *Reader) Scan(span Span, reverse bool) ([]byte, error) {
	r.iter.SetBounds(span.Start, span.End)
	r.bounded, r.reverse = true, reverse
	if reverse {
		return r.Seek(span.End)
	}
	return r.Seek(span.Start)
}

// Seek returns the first key from bound on or, in reverse, the last one before it.
func (r *Reader) Seek(bound []byte) ([]byte, error) {
	if r.reverse {
		return r.key(r.iter.SeekLT(bound))
	}
	return r.key(r.iter.SeekGE(bound))
}

// Next returns the next key of a scan.
func (r *Reader) Next() ([]byte, error) {
	if r.reverse {
		return r.key(r.iter.Prev())
	}
	return r.key(r.iter.Next())
}

// Value returns the stored value of the current key.
func (r *Reader) Value() ([]byte, error) {
	value, err := r.iter.ValueAndErr()
	r.spent = r.spent || len(value) > maxIdleValue
	return value, r.check(err)
}

// notPlain marks, beside its key, a value in a blob file that has a deadline or a type.
const notPlain pebble.ShortAttribute = 1

// Footprint returns that of the current entry. It reads a value from its blob file
// only if that is not plain.
func (r *Reader) Footprint() (batch.Footprint, error) {
	lazy := r.iter.LazyValue()
	if mark, apart := lazy.TryGetShortAttribute(); apart && mark != notPlain {
		return batch.LastingFootprint(r.iter.Key(), lazy.Len()), nil
	}
	stored, err := r.Value()
	return batch.FootprintOf(r.iter.Key(), stored), err
}

func (r *Reader) key(valid bool) ([]byte, error) {
	if !valid {
		return nil, r.check(r.iter.Error())
	}
	return r.iter.Key(), nil
}

func (r *Reader) check(err error) error {
	if err == nil {
		return nil
	}
	r.spent = true
	return r.db.explain(err)
}
