package service

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A reader is a tree, as it is or as a snapshot has it.
type reader interface {
	Get(ctx context.Context, key string) ([]byte, error)
	GetEntry(ctx context.Context, key string) (lattice.Entry, error)
	GetMany(ctx context.Context, keys []string) (map[string][]byte, error)
	Page(ctx context.Context, r lattice.Range, size int) (lattice.Page, error)
	Scan(ctx context.Context, r lattice.Range) iter.Seq2[lattice.Entry, error]
}

type readRequest interface {
	ofTree
	GetSnapshot() string
}

func (c *Caller) reader(ctx context.Context, r readRequest) (*lattice.Tree, reader, error) {
	tree, err := c.tree(r.GetTree())
	if err != nil || r.GetSnapshot() == "" {
		return tree, tree, err
	}
	tenant, name := lattice.SplitID(tree.Name())
	snapshot, err := c.snapshot(ctx, tenant, r.GetSnapshot())
	if err != nil {
		return nil, nil, err
	}
	then, err := snapshot.Tree(name)
	return tree, then, err
}

func (c *Caller) snapshot(ctx context.Context, tenant, id string) (*lattice.Snapshot, error) {
	names, err := c.namespace(tenant)
	if err != nil {
		return nil, err
	}
	return names.SnapshotByID(ctx, id)
}

func stateOf(tree *lattice.Tree) pb.State { return pb.State(tree.State()) }

func get(ctx context.Context, c *Caller, r *pb.GetRequest) (*pb.GetResponse, error) {
	tree, from, err := c.reader(ctx, r)
	if err != nil {
		return nil, err
	}
	var e lattice.Entry
	if r.OnlyBytes {
		e.Value, err = from.Get(ctx, wire.FromKey(r.Key))
	} else {
		e, err = from.GetEntry(ctx, wire.FromKey(r.Key))
	}
	e.Key = ""
	return &pb.GetResponse{State: stateOf(tree), Entry: wire.Entry(e)}, err
}

func getMany(ctx context.Context, c *Caller, r *pb.GetManyRequest) (*pb.GetManyResponse, error) {
	tree, from, err := c.reader(ctx, r)
	if err != nil {
		return nil, err
	}
	values, err := from.GetMany(ctx, wire.Each(r.Keys, wire.FromKey))
	entries := make([]lattice.Entry, 0, len(values))
	for key, value := range values {
		entries = append(entries, lattice.Entry{Key: key, Value: value})
	}
	return &pb.GetManyResponse{State: stateOf(tree), Entries: wire.Entries(entries)}, err
}

func page(ctx context.Context, c *Caller, r *pb.PageRequest) (*pb.PageResponse, error) {
	tree, from, err := c.reader(ctx, r)
	if err != nil {
		return nil, err
	}
	p, err := from.Page(ctx, wire.FromRange(r.Range), int(r.Size))
	return &pb.PageResponse{State: stateOf(tree), Entries: wire.Entries(p.Entries), Rest: wire.Range(p.Rest)}, err
}

// scanBytes is the size from which a scan's entries are sent.
const scanBytes = 64 << 10

func scan(ctx context.Context, c *Caller, r *pb.ScanRequest, send func(proto.Message) error) error {
	tree, from, err := c.reader(ctx, r)
	if err != nil {
		return err
	}
	if r.Limit < 0 {
		return fmt.Errorf("%w: a limit cannot be negative, as %d is", lattice.ErrInvalid, r.Limit)
	}
	var (
		entries []lattice.Entry
		size    int
	)
	flush := func() error {
		reply := &pb.ScanResponse{State: stateOf(tree), Entries: wire.Entries(entries)}
		clear(entries)
		entries, size = entries[:0], 0
		return send(reply)
	}
	left := r.Limit
	for e, err := range from.Scan(ctx, wire.FromRange(r.Range)) {
		if err != nil {
			if len(entries) > 0 {
				_ = flush() // The first error is the one to report.
			}
			return err
		}
		if entries, left = append(entries, e), left-1; left == 0 {
			break
		}
		if size += len(e.Key) + len(e.Value); size >= scanBytes || len(entries) == lattice.PageEntries {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

func getField(ctx context.Context, tree *lattice.Tree, r *pb.GetFieldRequest) (_ *pb.GetFieldResponse, err error) {
	key, field, reply, n := wire.FromKey(r.Key), wire.FromKey(r.Field), &pb.GetFieldResponse{State: stateOf(tree)}, 0
	switch {
	case r.Type == pb.Type_TYPE_SET && r.Field == nil:
		n, err = tree.ORSet(key).Len(ctx)
	case r.Type == pb.Type_TYPE_SET:
		reply.Found, err = tree.ORSet(key).Contains(ctx, field)
	case r.Type == pb.Type_TYPE_MAP && r.Field == nil:
		n, err = tree.Map(key).Len(ctx)
	case r.Type == pb.Type_TYPE_MAP:
		reply.Value, err = tree.Map(key).Get(ctx, field)
		if reply.Found = err == nil; errors.Is(err, lattice.ErrNotFound) {
			err = nil
		}
	default:
		err = fmt.Errorf("%w: only a set or a map has fields", lattice.ErrInvalid)
	}
	reply.Count = int64(n)
	return reply, err
}

func openSnapshot(ctx context.Context, c *Caller, r *pb.OpenSnapshotRequest) (*pb.Snapshot, error) {
	names, err := c.namespace(r.Tenant)
	if err != nil {
		return nil, err
	}
	snapshot, err := names.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return &pb.Snapshot{Tenant: r.Tenant, Id: snapshot.ID(), Time: timestamppb.New(snapshot.Time())}, nil
}

func closeSnapshot(ctx context.Context, c *Caller, r *pb.Snapshot) (*pb.Done, error) {
	snapshot, err := c.snapshot(ctx, r.Tenant, r.Id)
	if err == nil {
		snapshot.Close()
	}
	return done(err)
}

func done(err error) (*pb.Done, error) { return &pb.Done{}, err }
