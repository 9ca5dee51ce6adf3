package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"net"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/grpc/test/bufconn"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/rows/load"
	"github.com/lattice-kv/lattice/internal/rpc"
	"github.com/lattice-kv/lattice/internal/service"
	"github.com/lattice-kv/lattice/internal/token"
)

// local is a store that is served to this process alone, through memory.
type local struct {
	db     *lattice.DB
	server *rpc.Server
	client *client.DB
}

// openLocal opens the store in dir. If there is none, find is first tried on a blank one, since a
// mistake must leave nothing behind.
func openLocal(ctx context.Context, dir string, create bool, find lookup) (*local, error) {
	l, err := startLocal(ctx, dir, &lattice.Options{FS: vfs.Default, MustExist: true})
	if !errors.Is(err, fs.ErrNotExist) || errors.Is(err, lattice.ErrCorrupt) {
		return l, err
	}
	blank, err := startLocal(ctx, "blank", &lattice.Options{FS: vfs.NewMem(), MemoryBudget: lattice.MinMemoryBudget})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(find.in(blank.client), blank.close()); err != nil {
		return nil, err
	}
	if !create {
		return nil, fmt.Errorf("no store in %s; serve, set, import, quota set and the create commands make one", dir)
	}
	return startLocal(ctx, dir, &lattice.Options{FS: vfs.Default})
}

func startLocal(ctx context.Context, dir string, opts *lattice.Options) (*local, error) {
	db, err := lattice.Open(dir, opts)
	if err != nil {
		return nil, err
	}
	tokens, err := token.Open(opts.FS, dir)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	l := &local{db: db, server: rpc.New(rpc.Config{
		Service: service.New(service.Config{DB: db, Tokens: tokens, Open: true, Version: version(), Logger: slog.New(slog.DiscardHandler)}),
		// A command makes one call at a time, so these need only be out of its way.
		Intake: intake.New(1024, lattice.DefaultMemoryBudget), BodyTimeout: time.Hour,
	})}
	pipe := bufconn.Listen(64 << 10)
	go l.server.Serve(rpc.Listener{Listener: pipe}) //nolint:errcheck // It fails only once stopped.
	l.client, err = client.Dial(ctx, "localhost:0", &client.Options{
		RetryBudget: lattice.Off,
		Dialer:      func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) },
	})
	if err != nil {
		l.server.Stop()
		return nil, errors.Join(err, db.Close())
	}
	return l, nil
}

func (l *local) close() error {
	err := l.client.Close()
	l.server.Stop()
	return cmp.Or(l.db.Close(), err)
}

type scanner interface {
	Scan(ctx context.Context, r lattice.Range) iter.Seq2[lattice.Entry, error]
}

// A bulkTree is what import and scan need of a tree.
type bulkTree interface {
	load.Tree
	scanner
}

// A treeSnapshot is what export needs of one.
type treeSnapshot interface {
	scanner
	Time() time.Time
	Close()
}

// bulk returns the fastest way to a tree, which for a local one goes round the client.
func (s *store) bulk(tree *client.Tree) (bulkTree, error) {
	if s.local == nil {
		return tree, nil
	}
	return s.local.db.TreeByID(tree.Name())
}

// snapshot is bulk for a tree as it is now.
func (s *store) snapshot(ctx context.Context, tree *client.Tree) (treeSnapshot, error) {
	if s.local == nil {
		return tree.Snapshot(ctx)
	}
	own, err := s.local.db.TreeByID(tree.Name())
	if err != nil {
		return nil, err
	}
	return own.Snapshot(ctx)
}
