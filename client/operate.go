package client

import (
	"cmp"
	"context"
	"io"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

// Overview returns what the status page shows: what is wrong, since when, who is causing it and
// what to do. A tenant's token gets that tenant's part. The request may be nil.
func (db *DB) Overview(ctx context.Context, r *pb.OverviewRequest) (*pb.Overview, error) {
	return do[pb.Overview](ctx, db.scope, call{method: pb.Admin_GetOverview_FullMethodName, request: cmp.Or(r, &pb.OverviewRequest{})})
}

// Backup is [lattice.DB.Backup] or [lattice.Tenant.Backup]. With a tenant's token, a DB is that
// tenant. It is not tried again once something has been written.
func (n *namespace) Backup(ctx context.Context, w io.Writer) error {
	var writeErr error
	sub := subscription{method: pb.Admin_Backup_FullMethodName, request: &pb.TenantRequest{Tenant: n.tenant}}
	err := receive(ctx, n.scope, sub, func(p *pb.Piece) bool {
		_, writeErr = w.Write(p.Data)
		return writeErr == nil
	})
	return cmp.Or(writeErr, err)
}

// Compact is [lattice.DB.Compact]. It needs an admin's token.
func (db *DB) Compact(ctx context.Context) error { return db.compact(ctx) }

// Compact is [lattice.Tree.Compact]. It needs an admin's token.
func (t *Tree) Compact(ctx context.Context) error { return t.compact(ctx) }

func (s scope) compact(ctx context.Context) error {
	_, err := do[pb.Done](ctx, s, call{method: pb.Admin_Compact_FullMethodName, request: &pb.CompactRequest{Tree: s.id}})
	return err
}
