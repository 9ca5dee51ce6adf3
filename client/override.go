package client

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/option"
)

// Options is [lattice.Tree.Options]. Like Override, it needs an admin's token.
func (t *Tree) Options(ctx context.Context) (lattice.TreeOptions, error) {
	var all lattice.TreeOptions
	reply, err := do[pb.TreeOptions](ctx, t.scope, call{method: pb.Admin_Override_FullMethodName, request: &pb.OverrideRequest{Tree: t.id}})
	fields := option.Of(&all)
	for key, text := range reply.GetOptions() {
		if field := fields.Find(key); field != nil { // A later server may have more.
			if err := field.Set(text); err != nil {
				return lattice.TreeOptions{}, fmt.Errorf("lattice: the server's option %s: %w", key, err)
			}
		}
	}
	return all, err
}

// Override is [lattice.Tree.Override]. It reads the options, and sends only those that edit changes.
// They last until the server stops.
func (t *Tree) Override(ctx context.Context, edit func(*lattice.TreeOptions)) error {
	before, err := t.Options(ctx)
	if err != nil {
		return err
	}
	after, changed := before, map[string]string{}
	edit(&after)
	was := option.Of(&before)
	for i, field := range option.Of(&after) {
		if text := field.String(); text != was[i].String() {
			changed[field.Key] = cmp.Or(text, "default")
		}
	}
	return t.arrange(ctx, pb.Admin_Override_FullMethodName, &pb.OverrideRequest{Tree: t.id, Options: changed})
}

// ClearOverrides gives the tree the store's options again.
func (t *Tree) ClearOverrides(ctx context.Context) error {
	return t.arrange(ctx, pb.Admin_Override_FullMethodName, &pb.OverrideRequest{Tree: t.id, Clear: true})
}
