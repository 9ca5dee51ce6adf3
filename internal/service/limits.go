package service

import (
	"context"
	"fmt"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/wire"
)

// limited is a tree, a tenant or the defaults for tenants.
type limited interface {
	Dimensions() []lattice.Dimension
	Limit(d lattice.Dimension) (enforced, advisory int64)
	SetLimit(ctx context.Context, d lattice.Dimension, n int64) error
	SetAdvisoryLimit(ctx context.Context, d lattice.Dimension, n int64) error
	ClearLimit(ctx context.Context, d lattice.Dimension) error
	ClearAdvisoryLimit(ctx context.Context, d lattice.Dimension) error
}

func (c *Caller) subject(s *pb.Subject) (limited, error) {
	switch is := s.GetIs().(type) {
	case *pb.Subject_Tree:
		return c.tree(is.Tree)
	case *pb.Subject_Defaults:
		return c.service.db.TenantDefaults(), c.May(token.Admin)
	}
	if s.GetIs() == nil && c.Tenant == "" {
		return nil, fmt.Errorf("%w: name a tree, a tenant or the defaults", lattice.ErrInvalid)
	}
	return c.tenant(s.GetTenant())
}

func getRules(_ context.Context, c *Caller, r *pb.Subject) (*pb.Rules, error) {
	s, err := c.subject(r)
	if err != nil {
		return nil, err
	}
	rules := &pb.Rules{Quotas: wire.Each(s.Dimensions(), func(d lattice.Dimension) *pb.Quota {
		enforced, advisory := s.Limit(d)
		return wire.Quota(lattice.Quota{Dimension: d, Limit: enforced, Advisory: advisory})
	})}
	switch s := s.(type) {
	case *lattice.Tree:
		rules.DefaultTtl = wire.Duration(s.DefaultTTL())
	case *lattice.Tenant:
		rules.Paused = s.Paused()
	}
	return rules, nil
}

func getUsage(ctx context.Context, c *Caller, r *pb.Subject) (*pb.Usage, error) {
	s, err := c.subject(r)
	if err != nil {
		return nil, err
	}
	metered, ok := s.(interface {
		Usage(context.Context) (lattice.Usage, error)
	})
	if !ok {
		return nil, fmt.Errorf("%w: only a tree or a tenant has usage", lattice.ErrInvalid)
	}
	ctx, stop := c.job(ctx)
	defer stop()
	u, err := metered.Usage(ctx)
	return &pb.Usage{Quotas: wire.Each(u.Quotas, wire.Quota)}, cause(ctx, err)
}

func setLimit(ctx context.Context, c *Caller, r *pb.SetLimitRequest) (*pb.Done, error) {
	s, err := c.subject(r.Subject)
	if err != nil {
		return nil, err
	}
	set, unset, d := s.SetLimit, s.ClearLimit, wire.FromDimension(r.Dimension)
	if r.Advisory {
		set, unset = s.SetAdvisoryLimit, s.ClearAdvisoryLimit
	}
	if to, ok := r.To.(*pb.SetLimitRequest_Limit); ok {
		return done(set(ctx, d, to.Limit))
	} else if !r.GetClear() {
		return nil, fmt.Errorf("%w: give a limit, or clear it", lattice.ErrInvalid)
	}
	return done(unset(ctx, d))
}
