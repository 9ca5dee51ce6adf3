package client

import (
	"cmp"
	"context"
	"iter"
	"math"
	"strings"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A reader is a tree as it is, or as a snapshot has it.
type reader struct {
	scope
	snapshot string
}

// Get is [lattice.Tree.Get].
func (t *reader) Get(ctx context.Context, key string) ([]byte, error) {
	e, err := t.get(ctx, key, true)
	return e.Value, err
}

// GetEntry is [lattice.Tree.GetEntry].
func (t *reader) GetEntry(ctx context.Context, key string) (lattice.Entry, error) {
	e, err := t.get(ctx, key, false)
	if err == nil {
		e.Key = strings.Clone(key)
	}
	return e, err
}

func (t *reader) get(ctx context.Context, key string, onlyBytes bool) (lattice.Entry, error) {
	request := &pb.GetRequest{Tree: t.id, Key: wire.Key(key), Snapshot: t.snapshot, OnlyBytes: onlyBytes}
	reply, err := do[pb.GetResponse](ctx, t.scope, call{method: pb.Data_Get_FullMethodName, request: request})
	if err != nil {
		return lattice.Entry{}, err
	}
	return wire.FromEntry(reply.Entry), nil
}

// GetMany is [lattice.Tree.GetMany].
func (t *reader) GetMany(ctx context.Context, keys []string) (map[string][]byte, error) {
	request := &pb.GetManyRequest{Tree: t.id, Keys: wire.Each(keys, wire.Key), Snapshot: t.snapshot}
	reply, err := do[pb.GetManyResponse](ctx, t.scope, call{method: pb.Data_GetMany_FullMethodName, request: request})
	if err != nil {
		return nil, err
	}
	values := make(map[string][]byte, len(reply.Entries))
	for _, e := range reply.Entries {
		values[wire.FromKey(e.Key)] = wire.FromValue(e.Value)
	}
	return values, nil
}

// Page is [lattice.Tree.Page].
func (t *reader) Page(ctx context.Context, r lattice.Range, size int) (lattice.Page, error) {
	request := &pb.PageRequest{Tree: t.id, Range: wire.Range(r), Snapshot: t.snapshot, Size: int32(min(max(size, math.MinInt32), math.MaxInt32))}
	reply, err := do[pb.PageResponse](ctx, t.scope, call{method: pb.Data_Page_FullMethodName, request: request})
	if err != nil {
		return lattice.Page{}, err
	}
	return lattice.Page{Entries: wire.Each(reply.Entries, wire.FromEntry), More: reply.Rest != nil, Rest: wire.FromRange(reply.Rest)}, nil
}

// Scan is [lattice.Tree.Scan]. Once under way it is not retried, since the rest would be of another moment.
func (t *reader) Scan(ctx context.Context, r lattice.Range) iter.Seq2[lattice.Entry, error] {
	return func(yield func(lattice.Entry, error) bool) {
		var stopped error
		request := &pb.ScanRequest{Tree: t.id, Range: wire.Range(r), Snapshot: t.snapshot}
		err := receive(ctx, t.scope, subscription{method: pb.Data_Scan_FullMethodName, request: request}, func(reply *pb.ScanResponse) bool {
			t.db.pacer.hear(t.id, lattice.State(reply.State))
			for _, e := range reply.Entries {
				if stopped = t.db.usable(ctx); stopped != nil || !yield(wire.FromEntry(e), nil) {
					return false
				}
			}
			return true
		})
		if err = cmp.Or(err, stopped); err != nil {
			yield(lattice.Entry{}, err)
		}
	}
}
