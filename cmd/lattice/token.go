package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

func newTokenCommand() *cobra.Command {
	return newGroup("token", "Create, list and revoke the tokens that a server takes",
		newTokenCreateCommand(), newTokenListCommand(), newTokenRevokeCommand())
}

var roleNames = map[client.Role]string{client.RoleRead: "read", client.RoleWrite: "write", client.RoleAdmin: "admin"}

func newTokenJSON(t client.Token) tokenJSON {
	return tokenJSON{t.ID, roleNames[t.Role], t.Tenant, t.Note, t.Created.UTC().Truncate(time.Second), t.Secret}
}
