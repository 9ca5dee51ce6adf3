package service

import (
	"bufio"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

// Record keeps the history that an overview shows, until Drain.
func (s *Service) Record() { s.watcher.Record(s.serving) }

func getOverview(_ context.Context, c *Caller, r *pb.OverviewRequest) (*pb.Overview, error) {
	if r.Offset < 0 || r.Limit < 0 {
		return nil, fmt.Errorf("%w: an offset or a limit cannot be negative", lattice.ErrInvalid)
	}
	return c.service.watcher.Overview(c.Tenant, r), nil
}

func compact(ctx context.Context, c *Caller, r *pb.CompactRequest) (*pb.Done, error) {
	compact := c.service.db.Compact
	if r.Tree != "" {
		tree, err := c.tree(r.Tree)
		if err != nil {
			return nil, err
		}
		compact = tree.Compact
	}
	ctx, stop := c.job(ctx)
	defer stop()
	return done(cause(ctx, compact(ctx)))
}

// pieceBytes is the size of each message of a backup.
const pieceBytes = 256 << 10

func backup(ctx context.Context, c *Caller, r *pb.TenantRequest, send func(proto.Message) error) error {
	names, err := c.namespace(r.Tenant)
	if err != nil {
		return err
	}
	ctx, stop := c.service.untilDrained(ctx)
	defer stop()
	w := bufio.NewWriterSize(pieces(send), pieceBytes)
	if err := names.Backup(ctx, w); err != nil {
		return cause(ctx, err)
	}
	return w.Flush()
}

// pieces is a writer to a stream.
type pieces func(proto.Message) error

func (send pieces) Write(data []byte) (n int, _ error) {
	for piece := range slices.Chunk(data, pieceBytes) {
		if err := send(&pb.Piece{Data: piece}); err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}
