package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

// completionTimeout is as long as a shell may hang at a tab.
const completionTimeout = time.Second

// completeNames has the shell complete cmd's arguments by what its Use line calls them, and its
// --tree and --tenant.
func (s *store) completeNames(cmd *cobra.Command) {
	trees, tenants := s.completer(treeIDs), s.completer(visibleTenants)
	byName := map[string]cobra.CompletionFunc{
		"TREE": trees, "ALIAS": trees, "TENANT": tenants,
		"FILE": cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if names := strings.Fields(cmd.Use)[1:]; len(args) < len(names) {
			if complete := byName[strings.Trim(names[len(args)], "[]")]; complete != nil {
				return complete(cmd, args, typed)
			}
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	// These fail for a command that has no such flag.
	_ = cmd.RegisterFlagCompletionFunc("tree", trees)
	_ = cmd.RegisterFlagCompletionFunc("tenant", tenants)
}

// completer offers nothing if anything fails. It leaves a --dir alone: opening that may be slow, and
// would lock others out.
func (s *store) completer(list func(context.Context, *client.DB) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		if cmd.Flags().Changed("dir") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var names []string
		if db, err := s.dial(ctx); err == nil {
			names, _ = list(ctx, db)
			_ = db.Close()
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
	}
}

// treeIDs returns the shortest name that the caller has for each tree and alias.
func treeIDs(ctx context.Context, db *client.DB) (ids []string, _ error) {
	trees, err := listAllTrees(ctx, db)
	for _, l := range trees {
		ids = append(ids, strings.TrimPrefix(l.id, joinID(db.Identity().Tenant, "")))
	}
	return ids, err
}
