package commit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/fault"
)

// A Slice is what a batch for several trees does to one of them.
type Slice struct {
	Handle *Handle
	Write  Write
}

// SubmitAll is Submit for a batch that has slices for several trees of one tenant, or of
// none. They must agree in their options and claim.
//
// The batch waits in the lane of the tree that is under the most pressure or, of those, the
// one that it gives the most to. So it is no way round a gate, and a flood pays for it.
func (p *Pipeline) SubmitAll(ctx context.Context, all []Slice) (Receipt, error) {
	type standing struct {
		r     *request
		state int32
	}
	list := make([]standing, len(all))
	for i := range all {
		s := &all[i]
		s.Write.Terms = cmp.Or(s.Write.Terms, &noTerms)
		list[i] = standing{p.newRequest(s.Handle, &s.Write), p.findOrUnnamed(s.Handle).state.Load()}
		if len(all) > 1 {
			list[i].r.rank = uint16(i + 1)
		}
	}
	slices.SortFunc(list, func(a, b standing) int {
		return cmp.Or(cmp.Compare(b.state, a.state), cmp.Compare(b.r.write.Cost, a.r.write.Cost))
	})
	for i, s := range list[1:] {
		before := list[i].r
		before.next, before.usage.Next, s.r.usage.Follows = s.r, &s.r.usage, true
	}
	return p.submit(ctx, list[0].r)
}

var noTerms decide.Terms

// spreadLocked finds the trees of the slices after the first.
func (p *Pipeline) spreadLocked(r *request) (err error) {
	for s := range r.next.slices() {
		if s.tree, err = p.forWriteLocked(s.handle); err != nil {
			return err
		}
		if s.tree == r.tree || slices.Contains(r.ticket.Also, &s.tree.lane) {
			return fmt.Errorf("%w: a batch has two names for tree %q, of which one is an alias", fault.ErrInvalid, s.tree.name)
		}
		r.ticket.Also = append(r.ticket.Also, &s.tree.lane)
	}
	return nil
}
