package lattice_test

import (
	"maps"
	"slices"
	"time"

	"github.com/lattice-kv/lattice"
)

// books is what the quota model knows of a store. It recounts whenever it is asked.
type books struct {
	trees   map[string]*treeBook // by id; those that exist
	tenants map[string]caps
	aliases map[string]string
}

type treeBook struct {
	entries    map[string]stored
	caps       caps
	defaultTTL time.Duration
}

type stored struct {
	bytes   int64
	expires time.Time // zero for never
}

// caps has the limits that are set.
type caps map[capName]int64

type capName struct {
	dimension lattice.Dimension
	advisory  bool
}

// An owner is a tree or, if it has no id, a tenant.
type owner struct{ id, tenant string }

// amounts is usage, or a change in it, by dimension.
type amounts [lattice.DimensionTrees + 1]int64

func newBooks() *books {
	return &books{trees: map[string]*treeBook{}, tenants: map[string]caps{}, aliases: map[string]string{}}
}

func (b *books) clone() *books {
	c := newBooks()
	for id, t := range b.trees {
		c.trees[id] = &treeBook{maps.Clone(t.entries), maps.Clone(t.caps), t.defaultTTL}
	}
	for name, limits := range b.tenants {
		c.tenants[name] = maps.Clone(limits)
	}
	c.aliases = maps.Clone(b.aliases)
	return c
}

func tenantOf(id string) string {
	tenant, _ := lattice.SplitID(id)
	return tenant
}

func (b *books) resolve(name string) string {
	if id, ok := b.aliases[name]; ok {
		return id
	}
	return name
}

func (b *books) createTenant(name string) caps {
	if b.tenants[name] == nil {
		b.tenants[name] = caps{}
	}
	return b.tenants[name]
}

func (b *books) create(id string) *treeBook {
	if b.trees[id] == nil {
		b.trees[id] = &treeBook{entries: map[string]stored{}, caps: caps{}}
	}
	if tenant := tenantOf(id); tenant != "" {
		b.createTenant(tenant)
	}
	return b.trees[id]
}

func (b *books) dropTenant(name string) {
	delete(b.tenants, name)
	maps.DeleteFunc(b.trees, func(id string, _ *treeBook) bool { return tenantOf(id) == name })
	maps.DeleteFunc(b.aliases, func(alias, _ string) bool { return tenantOf(alias) == name })
}

func (b *books) set(id string, entries []lattice.Entry, ttl time.Duration) {
	t := b.create(id)
	for _, e := range entries {
		s := stored{bytes: int64(len(e.Key) + len(e.Value))}
		for _, ttl := range []time.Duration{t.defaultTTL, ttl, e.TTL} {
			if ttl == lattice.Forever {
				s.expires = time.Time{}
			} else if ttl != 0 {
				s.expires = time.Now().Add(ttl)
			}
		}
		t.entries[e.Key] = s
	}
}

func (b *books) remove(id string, doomed func(key string) bool) {
	if t := b.trees[id]; t != nil {
		maps.DeleteFunc(t.entries, func(key string, _ stored) bool { return doomed(key) })
	}
}

// expire removes what has expired, and returns the next time that something will.
func (b *books) expire(now time.Time) (next time.Time) {
	for _, t := range b.trees {
		for key, s := range t.entries {
			switch {
			case s.expires.IsZero():
			case !s.expires.After(now):
				delete(t.entries, key)
			case next.IsZero() || s.expires.Before(next):
				next = s.expires
			}
		}
	}
	return next
}

func (b *books) keys(id string) []string {
	if t := b.trees[id]; t != nil {
		return slices.Sorted(maps.Keys(t.entries))
	}
	return nil
}

func (b *books) used(o owner) (sum amounts) {
	for id, t := range b.trees {
		if id != o.id && (o.id != "" || tenantOf(id) != o.tenant) {
			continue
		}
		if sum[lattice.DimensionKeys] += int64(len(t.entries)); o.id == "" {
			sum[lattice.DimensionTrees]++
		}
		for _, s := range t.entries {
			sum[lattice.DimensionBytes] += s.bytes
		}
	}
	return sum
}

func (b *books) caps(o owner) caps {
	if t := b.trees[o.id]; t != nil {
		return t.caps
	}
	return b.tenants[o.tenant]
}

// breaches returns each limit of one kind that a change to a tree would pass.
func (b *books) breaches(name string, after *books, advisory bool) (all []lattice.QuotaExceededError) {
	owners := []owner{{id: b.resolve(name)}}
	if tenant := tenantOf(name); tenant != "" {
		owners = append(owners, owner{tenant: tenant})
	}
	for _, o := range owners {
		from, to := b.used(o), after.used(o)
		for c, limit := range b.caps(o) {
			if d := c.dimension; c.advisory == advisory && to[d] > from[d] && to[d] > limit {
				all = append(all, lattice.QuotaExceededError{
					Tree: name, Tenant: o.tenant, Dimension: d, Current: from[d], Requested: to[d] - from[d], Limit: limit,
				})
			}
		}
	}
	return all
}
