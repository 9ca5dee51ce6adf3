package main

import (
	"fmt"
	"unsafe"

	"github.com/lattice-kv/lattice"
)

const (
	latticeName       = "lattice"
	pebbleDefaultName = "pebble-default"
	pebbleTunedName   = "pebble-tuned"
	badgerName        = "badger"
	boltName          = "bbolt"
	etcdName          = "etcd"
	valkeyName        = "valkey"
	sqliteName        = "sqlite3"
	bareSyncName      = "write+fdatasync" // not an engine: the disk's own rate
)

var (
	peerNames   = []string{pebbleDefaultName, pebbleTunedName, badgerName, boltName}
	engineNames = append([]string{latticeName}, peerNames...)
)

// engine is a store under test. Every write is synced before it returns.
type engine interface {
	Set(key string, value []byte) error
	// SetMany writes the entries atomically.
	SetMany(entries []lattice.Entry) error
	// Get returns a copy that the caller owns, or lattice.ErrNotFound.
	Get(key string) ([]byte, error)
	// Scan shows v the entries from a key on, in order.
	Scan(from string, v visitor) error
	Close() error
}

// fullEngine is an engine that also takes part in the read and mixed work.
// Badger and bbolt have no range delete, and are compared on writes only.
type fullEngine interface {
	engine
	// DeleteRange deletes the keys in [from, to).
	DeleteRange(from, to string) error
	Compacting() bool
}

// visitor receives the entries of a scan until it returns false. The key and
// the value are valid only during the call.
type visitor interface {
	visit(key string, value []byte) bool
}

// openEngine opens a store in dir, set up for that many concurrent writers.
func openEngine(name, dir string, writers int) (engine, error) {
	switch name {
	case latticeName:
		return openLattice(dir, nil)
	case pebbleDefaultName:
		return openPebble(dir, defaultPebbleOptions())
	case pebbleTunedName:
		return openPebble(dir, tunedPebbleOptions())
	case badgerName:
		return openBadger(dir, false)
	case boltName:
		return openBolt(dir, writers)
	}
	return nil, fmt.Errorf("unknown engine %q", name)
}

// Lattice takes keys as strings and the peers as bytes. These two convert
// without copying, so that neither side pays for the other's choice. No engine
// modifies a key it is given.

func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
