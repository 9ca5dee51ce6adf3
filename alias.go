package lattice

import (
	"context"
	"fmt"
)

// SetAlias makes a name lead to a tree, which need not exist yet. If the name is an
// alias already, it is swapped in one durable step. Reads, writes, limits, the signal,
// waiting callers and cursors that use the name all turn to the new tree, and no write
// made under the name lands in the old one after SetAlias returns.
//
// Each cursor of the old tree gets [ErrCursorGap] in the new one, even if that had a
// cursor of the same name, so that its consumer learns that it must start afresh.
//
// An alias cannot have the name of a tree that exists, or point at another alias.
func (n *namespace) SetAlias(ctx context.Context, alias, tree string) error {
	from, err := n.id(alias)
	if err != nil {
		return err
	}
	to, err := n.id(tree)
	if err != nil {
		return err
	}
	if from == to {
		return fmt.Errorf("%w: alias %q cannot point at itself", ErrInvalid, alias)
	}
	return public(n.db.pipeline.SetAlias(ctx, from, to))
}

// DropAlias removes an alias, and leaves its tree. It is not an error if there is none.
func (n *namespace) DropAlias(ctx context.Context, alias string) error {
	id, err := n.id(alias)
	if err != nil {
		return err
	}
	return public(n.db.pipeline.DropAlias(ctx, id))
}

// Aliases returns the name of the tree that each alias points at. Those of a DB leave
// out its tenants'.
func (n *namespace) Aliases(ctx context.Context) (map[string]string, error) {
	if err := n.db.usable(ctx); err != nil {
		return nil, err
	}
	return n.db.pipeline.Aliases(n.tenant)
}
