package service

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/option"
)

// override changes nothing unless every option is valid.
func override(_ context.Context, c *Caller, r *pb.OverrideRequest) (*pb.TreeOptions, error) {
	tree, err := c.tree(r.Tree)
	if err != nil {
		return nil, err
	}
	var edited lattice.TreeOptions
	var unreadable error
	options, ofStore := option.Of(&edited), c.service.db.TreeOptions()
	err = tree.Override(func(own *lattice.TreeOptions) {
		if edited = *own; r.Clear {
			edited = ofStore
		}
		for _, key := range slices.Sorted(maps.Keys(r.Options)) {
			if unreadable = options.Set(key, r.Options[key]); unreadable != nil {
				return
			}
		}
		*own = edited
	})
	if unreadable != nil {
		return nil, fmt.Errorf("%w: %w", lattice.ErrInvalid, unreadable)
	}
	return &pb.TreeOptions{Options: options.Changed()}, options.Reword(err, func(o *option.Option, want string) error {
		return fmt.Errorf("%w: %s must be %s", lattice.ErrInvalid, o.Key, want)
	})
}
