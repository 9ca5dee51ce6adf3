package store

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/table"
)

// The keys of batch.Meta begin with these, in this order. The pin comes last.
const (
	// CallersMeta begins those that the caller of Materialise may write.
	CallersMeta  = "a"
	forecastMeta = "f" // then a tree's id
	progressMeta = "now"
)

// A Span is the stored keys in [Start, End).
type Span = table.Span

// An Item is a stored key and its value. An empty value deletes.
type Item struct{ Key, Value []byte }

// Meta is a change to batch.Meta. Each part is in key order, and the spans delete
// none of the items.
type Meta struct {
	Deleted []Span
	Items   []Item
}

// progress is saved with every load.
type progress struct {
	// Time is no earlier than any reading of the clock that the tables rest on.
	Time int64
	// Arena is the number of the last that they were given.
	Arena uint64
}

// appendOwnMeta appends what the store itself saves with a load.
func appendOwnMeta(items []Item, changed forecasts, p progress) []Item {
	for _, tree := range slices.Sorted(maps.Keys(changed)) {
		items = append(items, Item{MetaKey(forecastMeta, tree), Encode(*changed[tree])})
	}
	return append(items, Item{batch.Meta.AppendKey(nil, progressMeta), Encode(p)})
}

// MetaKey returns the stored key of something that a tree has.
func MetaKey(prefix string, tree batch.TreeID) []byte {
	return tree.AppendKey(batch.Meta.AppendKey(nil, prefix), "")
}

// Encode returns the stored form of fixed-size integers, or of structs or slices of them.
func Encode[T any](v T) []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, v) // It fails only for other types.
	return b
}

// Decode is the inverse of Encode, given a pointer or a slice of the right length.
func Decode[T any](b []byte, into T) error {
	if _, err := binary.Decode(b, binary.LittleEndian, into); err != nil {
		return fmt.Errorf("%w: a stored %T: %w", fault.ErrCorrupt, into, err)
	}
	return nil
}

// ReadMeta passes the items of a span of batch.Meta to visit, in order. That returns
// a later key to skip to, or nil; a key past the span ends the read.
func (s *Store) ReadMeta(span Span, visit func(Item) (skipTo []byte, err error)) error {
	probe, err := s.NewProbe(nil)
	if err != nil {
		return err
	}
	defer probe.Close()
	r := probe.tables
	key, err := r.Scan(span, false)
	for key != nil {
		var value, skipTo []byte
		if value, err = r.Value(); err == nil {
			skipTo, err = visit(Item{key, value})
		}
		switch {
		case err != nil:
			return err
		case skipTo != nil:
			key, err = r.Seek(skipTo)
		default:
			key, err = r.Next()
		}
	}
	return err
}

func (s *Store) loadMeta() (last progress, err error) {
	s.sweeper.trees = make(map[batch.TreeID]*outlook)
	span := Span{Start: MetaKey(forecastMeta, 0), End: batch.Meta.AppendKey(nil, progressMeta+"\x00")}
	err = s.ReadMeta(span, func(item Item) ([]byte, error) {
		name := item.Key[batch.PrefixSize:]
		if string(name) == progressMeta {
			return nil, Decode(item.Value, &last)
		}
		f := make(expiry.Forecast, len(item.Value)/binary.Size(expiry.Lot{}))
		s.sweeper.trees[batch.TreeOf(name[len(forecastMeta):])] = &outlook{forecast: f}
		return nil, Decode(item.Value, f)
	})
	return last, err
}
