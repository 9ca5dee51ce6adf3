package service

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/wire"
)

func identify(_ context.Context, c *Caller, _ *pb.Done) (*pb.Identity, error) {
	return &pb.Identity{Role: pb.Role(c.Role), Tenant: c.Tenant, ServerVersion: c.service.cfg.Version}, nil
}

func describe(t *token.Token) *pb.Token {
	return &pb.Token{Id: t.ID, Role: pb.Role(t.Role), Tenant: t.Tenant, Note: t.Note, Created: timestamppb.New(t.Created)}
}

func createToken(_ context.Context, c *Caller, r *pb.Token) (*pb.Token, error) {
	role := token.Role(r.Role)
	switch {
	case role < token.Read || role > token.Admin || (role == token.Admin) != (r.Tenant == ""):
		return nil, fmt.Errorf("%w: a token is an admin's, or may read or write the trees of one tenant", lattice.ErrInvalid)
	case len(r.Note) > lattice.MaxNameSize:
		return nil, fmt.Errorf("%w: a note has %d bytes, and the limit is %d", lattice.ErrTooLarge, len(r.Note), lattice.MaxNameSize)
	case r.Tenant != "":
		if _, err := c.tenant(r.Tenant); err != nil {
			return nil, err
		}
	}
	t, secret, err := c.service.cfg.Tokens.Create(role, r.Tenant, r.Note)
	if err != nil {
		return nil, err
	}
	reply := describe(t)
	reply.Secret = secret
	return reply, nil
}

func listTokens(_ context.Context, c *Caller, _ *pb.Done) (*pb.TokenList, error) {
	return &pb.TokenList{Tokens: wire.Each(c.service.cfg.Tokens.List(), describe)}, nil
}

func revokeToken(_ context.Context, c *Caller, r *pb.RevokeTokenRequest) (*pb.Done, error) {
	n, err := c.service.cfg.Tokens.Revoke(func(t *token.Token) bool { return t.ID == r.Id })
	if err == nil && n == 0 {
		err = fmt.Errorf("%w: there is no token with the id %.20q", lattice.ErrNotFound, r.Id)
	}
	return done(err)
}
