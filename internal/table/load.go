package table

import (
	"cmp"
	"errors"

	"github.com/lattice-kv/lattice/internal/fault"
)

// A Span is the stored keys in [Start, End).
type Span struct{ Start, End []byte }

// A Load is sorted data to add to the tables.
type Load struct {
	// Deleted is sorted, disjoint spans to remove from the older data. They do
	// not affect the load's own keys.
	Deleted []Span
	// Next returns the entries in order, then a nil key. An empty value deletes.
	Next func() (key, value []byte)
	// Entries is about how many there are, and Bytes their size at most.
	Entries int
	Bytes   int64
	// MostlyLarge says that most of those bytes are in large values.
	MostlyLarge bool

	Pin Pin
	// Progress is told, from any goroutine, the fraction that has been written.
	Progress func(fraction float64)
}

// Load adds data and its pin, all at once or not at all. When it returns nil
// they are durable, and visible to new readers.
func (db *DB) Load(l Load) error {
	db.scheduler.loading(true)
	defer db.scheduler.loading(false)
	db.noteLoad(&l)
	defer db.noteLoad(&l)
	write := db.ingest
	// A flush is retried until it works, which must not keep Open from returning.
	if (l.MostlyLarge || db.metDamage) && db.disk.isStarted() {
		write = db.flush
	}
	err := db.explain(cmp.Or(write(l), db.disk.err()))
	// An ingest may read the tables under its own. A flush does not.
	if db.metDamage = errors.Is(err, fault.ErrCorrupt); err != nil {
		return err
	}
	db.loaded.Store(true)
	db.refresh()
	db.poke()
	return nil
}
