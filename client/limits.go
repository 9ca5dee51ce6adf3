package client

import (
	"context"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

// limits is those of a tree, of a tenant or for new tenants.
type limits struct {
	of      scope
	subject *pb.Subject
}

// Dimensions returns those that can be limited here.
func (l *limits) Dimensions() []lattice.Dimension {
	all := new(lattice.TenantDefaults).Dimensions()
	if l.of.id != "" {
		return all[:lattice.DimensionBytes+1]
	}
	return all
}

// SetLimit is [lattice.Tree.SetLimit]. Like each change of a limit, it needs an admin's token.
func (l *limits) SetLimit(ctx context.Context, d lattice.Dimension, n int64) error {
	return l.change(ctx, d, &pb.SetLimitRequest{To: &pb.SetLimitRequest_Limit{Limit: n}})
}

// SetAdvisoryLimit is [lattice.Tree.SetAdvisoryLimit].
func (l *limits) SetAdvisoryLimit(ctx context.Context, d lattice.Dimension, n int64) error {
	return l.change(ctx, d, &pb.SetLimitRequest{Advisory: true, To: &pb.SetLimitRequest_Limit{Limit: n}})
}

// ClearLimit is [lattice.Tree.ClearLimit].
func (l *limits) ClearLimit(ctx context.Context, d lattice.Dimension) error {
	return l.change(ctx, d, &pb.SetLimitRequest{To: &pb.SetLimitRequest_Clear{Clear: true}})
}

// ClearAdvisoryLimit is ClearLimit for an advisory limit.
func (l *limits) ClearAdvisoryLimit(ctx context.Context, d lattice.Dimension) error {
	return l.change(ctx, d, &pb.SetLimitRequest{Advisory: true, To: &pb.SetLimitRequest_Clear{Clear: true}})
}

func (l *limits) change(ctx context.Context, d lattice.Dimension, r *pb.SetLimitRequest) error {
	r.Subject, r.Dimension = l.subject, wire.Dimension(d)
	return l.of.arrange(ctx, pb.Admin_SetLimit_FullMethodName, r)
}

func (l *limits) rules(ctx context.Context) (*pb.Rules, error) {
	return do[pb.Rules](ctx, l.of, call{method: pb.Admin_GetRules_FullMethodName, request: l.subject})
}

// Limit returns a dimension's limit and its advisory limit. Either may be [lattice.Unlimited].
func (l *limits) Limit(ctx context.Context, d lattice.Dimension) (enforced, advisory int64, err error) {
	rules, err := l.rules(ctx)
	for _, q := range wire.Each(rules.GetQuotas(), wire.FromQuota) {
		if q.Dimension == d {
			return q.Limit, q.Advisory, nil
		}
	}
	return lattice.Unlimited, lattice.Unlimited, err
}

// metered is the limits of what also has usage.
type metered struct{ limits }

// Usage is [lattice.Tree.Usage].
func (m *metered) Usage(ctx context.Context) (lattice.Usage, error) {
	reply, err := do[pb.Usage](ctx, m.of, call{method: pb.Admin_GetUsage_FullMethodName, request: m.subject})
	if err != nil {
		return lattice.Usage{}, err
	}
	return wire.FromUsage(reply), nil
}
