package lattice

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/lattice-kv/lattice/crdt"
)

// A Codec turns values into bytes and back. Decode may keep the bytes that it is given.
type Codec[V any] interface {
	Encode(value V) ([]byte, error)
	Decode(data []byte) (V, error)
}

// JSON is the [Codec] of [encoding/json].
type JSON[V any] struct{}

// Encode is [json.Marshal]. It is given a pointer, as Decode is, so that it finds the same
// methods.
func (JSON[V]) Encode(value V) ([]byte, error) { return json.Marshal(&value) }

// Decode is [json.Unmarshal].
func (JSON[V]) Decode(data []byte) (value V, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

// Viewable is what a [View] needs of a tree. A [Tree] has it, and so has a client's tree.
type Viewable interface {
	GetEntry(ctx context.Context, key string) (Entry, error)
	GetMany(ctx context.Context, keys []string) (map[string][]byte, error)
	Scan(ctx context.Context, r Range) iter.Seq2[Entry, error]
	Set(ctx context.Context, key string, value []byte, opts ...WriteOption) error
	SetMany(ctx context.Context, entries []Entry, opts ...WriteOption) error
	SetIfVersion(ctx context.Context, key string, value []byte, v Version, opts ...WriteOption) (Version, error)
	GetOrSet(ctx context.Context, key string, value []byte, opts ...WriteOption) (actual []byte, found bool, err error)
	BulkLoad(ctx context.Context, entries iter.Seq2[Entry, error]) (loaded int64, err error)
	BulkAppendChunk(ctx context.Context, load string, offset int64, entries []Entry, opts ...WriteOption) (count int64, err error)
}

// A View reads and writes a tree's values as one type. It has the methods of [Tree] that
// carry values, with the same guarantees.
type View[V any] struct {
	tree  Viewable
	codec Codec[V]
}

// An Item is an [Entry] of a [View].
type Item[V any] struct {
	Key     string
	Value   V
	TTL     time.Duration
	Version Version
}

// A CodecError says that a key's value could not be encoded or decoded. A write that
// gets one has written nothing.
type CodecError struct {
	Key string
	Err error
}

func (e *CodecError) Error() string {
	return fmt.Sprintf("lattice: the value of key %.100q: %v", e.Key, e.Err)
}

func (e *CodecError) Unwrap() error { return e.Err }

// NewView returns a view of a tree. With no codec, values are JSON.
func NewView[V any](tree Viewable, codec Codec[V]) *View[V] {
	if codec == nil {
		codec = JSON[V]{}
	}
	return &View[V]{tree, codec}
}

func (v *View[V]) encode(item Item[V]) (Entry, error) {
	data, err := v.codec.Encode(item.Value)
	if err != nil {
		return Entry{}, &CodecError{item.Key, err}
	}
	return Entry{Key: item.Key, Value: data, TTL: item.TTL}, nil
}

func (v *View[V]) encodeAll(items []Item[V]) (entries []Entry, err error) {
	entries = make([]Entry, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		entries[i], err = v.encode(items[i])
	}
	return entries, err
}

func (v *View[V]) decode(e Entry) (Item[V], error) {
	if err := wantType(e.Key, e.Type, crdt.Bytes); err != nil {
		return Item[V]{}, err
	}
	value, err := v.codec.Decode(e.Value)
	if err != nil {
		return Item[V]{}, &CodecError{e.Key, err}
	}
	return Item[V]{e.Key, value, e.TTL, e.Version}, nil
}

// Set is [Tree.Set].
func (v *View[V]) Set(ctx context.Context, key string, value V, opts ...WriteOption) error {
	e, err := v.encode(Item[V]{Key: key, Value: value})
	if err != nil {
		return err
	}
	return v.tree.Set(ctx, key, e.Value, opts...)
}

// SetMany is [Tree.SetMany].
func (v *View[V]) SetMany(ctx context.Context, items []Item[V], opts ...WriteOption) error {
	entries, err := v.encodeAll(items)
	if err != nil {
		return err
	}
	return v.tree.SetMany(ctx, entries, opts...)
}

// Get is [Tree.Get].
func (v *View[V]) Get(ctx context.Context, key string) (V, error) {
	item, err := v.GetEntry(ctx, key)
	return item.Value, err
}

// GetEntry is [Tree.GetEntry].
func (v *View[V]) GetEntry(ctx context.Context, key string) (Item[V], error) {
	e, err := v.tree.GetEntry(ctx, key)
	if err != nil {
		return Item[V]{}, err
	}
	return v.decode(e)
}

// GetMany is [Tree.GetMany].
func (v *View[V]) GetMany(ctx context.Context, keys []string) (map[string]V, error) {
	found, err := v.tree.GetMany(ctx, keys)
	if err != nil {
		return nil, err
	}
	values := make(map[string]V, len(found))
	for key, data := range found {
		item, err := v.decode(Entry{Key: key, Value: data})
		if err != nil {
			return nil, err
		}
		values[key] = item.Value
	}
	return values, nil
}

// Scan is [Tree.Scan]. A value that cannot be decoded ends it with a [CodecError].
func (v *View[V]) Scan(ctx context.Context, r Range) iter.Seq2[Item[V], error] {
	return func(yield func(Item[V], error) bool) {
		for e, err := range v.tree.Scan(ctx, r) {
			var item Item[V]
			if err == nil {
				item, err = v.decode(e)
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}
