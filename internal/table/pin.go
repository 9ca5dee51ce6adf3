package table

import (
	"encoding/binary"
	"fmt"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/wal"
)

// A Pin ties the tables to the log.
type Pin struct {
	// Next is the first record whose batches are not in the tables.
	Next wal.Position
	// Keep is the first record that replay needs. It is before Next if a batch
	// had fragments in the log and had not yet committed.
	Keep wal.Position
	// Clock is at least every version in the tables.
	Clock uint64
}

var (
	pinKey = batch.Meta.AppendKey(nil, "pin") // the last of all keys
	// reserved is the keys that come after those of users' trees.
	reserved = Span{batch.Settings.AppendKey(nil, ""), batch.Meta.AppendKey(nil, "pin\x00")}
)

func (p Pin) encode() []byte {
	b := binary.LittleEndian.AppendUint64(nil, uint64(p.Next))
	b = binary.LittleEndian.AppendUint64(b, uint64(p.Keep))
	return binary.LittleEndian.AppendUint64(b, p.Clock)
}

// Pin reads the pin of the last load.
func (db *DB) Pin() (Pin, error) {
	p := Pin{Next: wal.First, Keep: wal.First}
	var malformed error
	err := db.Get(pinKey, func(b []byte) { _, malformed = binary.Decode(b, binary.LittleEndian, &p) })
	if malformed != nil {
		err = fmt.Errorf("%w: %s: the pin: %w", fault.ErrCorrupt, db.cfg.Dir, malformed)
	}
	return p, err
}
