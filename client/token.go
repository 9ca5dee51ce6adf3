package client

import (
	"context"
	"time"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A Role is what a token allows.
type Role = token.Role

const (
	// RoleRead reads one tenant's trees, and follows their feeds.
	RoleRead = token.Read
	// RoleWrite writes them too.
	RoleWrite = token.Write
	// RoleAdmin does anything.
	RoleAdmin = token.Admin
)

// An Identity is who the caller is, and what the server is.
type Identity struct {
	Role Role
	// Tenant is empty for an admin.
	Tenant        string
	ServerVersion string
}

// Identity returns what the server told Dial.
func (db *DB) Identity() Identity { return db.identity }

func (db *DB) identify(ctx context.Context) error {
	prompt, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var reply pb.Identity
	err := db.attempt(prompt, db.scope, &call{method: pb.Admin_Identify_FullMethodName, request: &pb.Done{}, sendable: prompt}, &reply)
	if err != nil && prompt.Err() != nil && ctx.Err() == nil {
		return db.unreachable("no answer in " + connectTimeout.String())
	}
	db.identity, db.tenant = Identity{Role(reply.Role), reply.Tenant, reply.ServerVersion}, reply.Tenant
	return err
}

// A Token describes one. Only an admin's token can make, list or revoke them.
type Token struct {
	ID   string
	Role Role
	// Tenant is empty for an admin's.
	Tenant  string
	Note    string
	Created time.Time
	// Secret is for [Options.Token]. Only CreateToken gives it.
	Secret string
}

func fromToken(t *pb.Token) Token {
	return Token{t.Id, Role(t.Role), t.Tenant, t.Note, t.Created.AsTime(), t.Secret}
}

// CreateToken makes a token for a tenant or, with no tenant, for an admin. The note says what it is for.
func (db *DB) CreateToken(ctx context.Context, role Role, tenant, note string) (Token, error) {
	reply, err := do[pb.Token](ctx, db.scope, call{
		method: pb.Admin_CreateToken_FullMethodName, effect: unrepeatable, request: &pb.Token{Role: pb.Role(role), Tenant: tenant, Note: note},
	})
	if err != nil {
		return Token{}, err
	}
	return fromToken(reply), nil
}

// Tokens returns those that have not been revoked.
func (db *DB) Tokens(ctx context.Context) ([]Token, error) {
	reply, err := do[pb.TokenList](ctx, db.scope, call{method: pb.Admin_ListTokens_FullMethodName, request: &pb.Done{}})
	return wire.Each(reply.GetTokens(), fromToken), err
}

// RevokeToken ends the token with an id, and its streams. If there is none the error is [lattice.ErrNotFound].
func (db *DB) RevokeToken(ctx context.Context, id string) error {
	return db.arrange(ctx, pb.Admin_RevokeToken_FullMethodName, &pb.RevokeTokenRequest{Id: id})
}
