package usage

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/store"
)

// Scan passes the footprint of each of a tree's keys to visit, expired and deleted ones among them.
func Scan(ctx context.Context, s *store.Store, tree batch.TreeID, visit func(batch.Footprint)) error {
	scan, err := s.Scan(tree, "", "", false)
	if err != nil {
		return err
	}
	defer scan.Close()
	for more := true; more && err == nil; err = cmp.Or(err, ctx.Err()) {
		more, err = scan.Measure(1024, visit)
	}
	return err
}

// Audit recounts each tree that has a saved account, in a store with no recent writes. It tells
// verdict how the account is wrong, or nothing if it is right.
func Audit(ctx context.Context, s *store.Store, verdict func(tree batch.TreeID, wrong string)) error {
	b, err := Open(Config{Store: s})
	if err != nil {
		return err
	}
	// What had expired by the last load may have gone from the tables, and the clock starts there.
	now := b.clock.Now()
	for tree, a := range b.accounts {
		var found audited
		if err := Scan(ctx, s, tree, func(f batch.Footprint) { found.add(TallyOf(f, +1, now), f.Deadline) }); err != nil {
			return err
		}
		saved, err := b.audited(a, now)
		if err != nil {
			return err
		}
		verdict(tree, found.against(saved, a.loose))
	}
	return nil
}

// audited is a tally, with a digest of when its parts expire.
type audited struct {
	quota.Tally
	expiry quota.Tally // each weighted by its deadline, modulo 2⁶⁴
}

func (a *audited) add(t quota.Tally, deadline int64) {
	a.Tally = a.Plus(t)
	a.expire(t, deadline)
}

func (a *audited) expire(t quota.Tally, deadline int64) {
	a.expiry = a.expiry.Plus(quota.Tally{Keys: t.Keys * deadline, Bytes: t.Bytes * deadline})
}

func (a *audited) against(saved audited, bound bool) string {
	switch {
	case bound && a.Keys <= saved.Keys && a.Bytes <= saved.Bytes, *a == saved:
		return ""
	case a.Tally == saved.Tally:
		return "its entries do not expire when its stored usage says"
	}
	return fmt.Sprintf("it has %d keys and %d bytes, but its stored usage is %d keys and %d bytes", a.Keys, a.Bytes, saved.Keys, saved.Bytes)
}

// audited returns what an account that has just been loaded says of a time.
func (b *Book) audited(a *Account, now int64) (audited, error) {
	saved := audited{Tally: a.total()}
	if a.loose {
		return saved, nil
	}
	err := b.cfg.Store.ReadMeta(store.Span{Start: lotKey(a.tree, a.horizon, 0), End: recordKey(a.tree + 1)}, func(item store.Item) ([]byte, error) {
		var t quota.Tally
		err := store.Decode(item.Value, &t)
		if deadline, _ := parseLotKey(item.Key); deadline > now {
			saved.expire(t, deadline)
		} else {
			saved.Tally = saved.Minus(t)
		}
		return nil, err
	})
	return saved, err
}
