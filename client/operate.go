package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

// Overview returns what the status page shows: what is wrong, since when, who is causing it and
// what to do. A tenant's token gets that tenant's part. The request may be nil.
func (db *DB) Overview(ctx context.Context, r *pb.OverviewRequest) (*pb.Overview, error) {
	return do[pb.Overview](ctx, db.scope, call{method: pb.Admin_GetOverview_FullMethodName, request: cmp.Or(r, &pb.OverviewRequest{})})
}

// Backup is [lattice.DB.Backup] or [lattice.Tenant.Backup]. With a tenant's token, a DB is that
// tenant. It is not tried again once something has been written. The server hangs up if w blocks
// for longer than its BodyTimeout.
func (n *namespace) Backup(ctx context.Context, w io.Writer) error {
	var writeErr error
	var broken brokenBackup
	sub := subscription{method: pb.Admin_Backup_FullMethodName, request: &pb.TenantRequest{Tenant: n.tenant}}
	err := receive(ctx, n.scope, sub, func(p *pb.Piece) bool {
		start := time.Now()
		_, writeErr = w.Write(p.Data)
		broken.bytes, broken.stall = broken.bytes+int64(len(p.Data)), max(broken.stall, time.Since(start))
		return writeErr == nil
	})
	if broken.bytes > 0 && errors.Is(err, ErrUnreachable) {
		err = broken
	}
	return cmp.Or(writeErr, err)
}

// A brokenBackup lost its connection, perhaps to a server that is well.
type brokenBackup struct {
	bytes int64
	stall time.Duration // the longest write
}

func (b brokenBackup) Error() string {
	return fmt.Sprintf("lattice: the connection ended %d bytes into the backup; a server hangs up on a reader "+
		"that stalls for its body-timeout, and the longest stall here was %v", b.bytes, b.stall.Round(time.Millisecond))
}

func (brokenBackup) Unwrap() error { return ErrUnreachable }

// Compact is [lattice.DB.Compact]. It needs an admin's token.
func (db *DB) Compact(ctx context.Context) error { return db.compact(ctx) }

// Compact is [lattice.Tree.Compact]. It needs an admin's token.
func (t *Tree) Compact(ctx context.Context) error { return t.compact(ctx) }

func (s scope) compact(ctx context.Context) error {
	_, err := do[pb.Done](ctx, s, call{method: pb.Admin_Compact_FullMethodName, request: &pb.CompactRequest{Tree: s.id}})
	return err
}
