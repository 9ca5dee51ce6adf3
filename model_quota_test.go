package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
)

// A quotaModel draws keys, values and disks as the plain model does, and keeps books.
type quotaModel struct {
	*model
	books *books
	// Asking for usage settles it. Some seeds seldom do, so that they meet debts.
	auditEvery int
}

var quotaActions = []choice[func(*quotaModel)]{
	{100, func(m *quotaModel) { m.change(m.setChange()) }},
	{35, func(m *quotaModel) { m.change(m.deleteChange()) }},
	{14, func(m *quotaModel) { m.change(m.limitChange()) }},
	{8, func(m *quotaModel) { m.change(m.namingChange()) }},
	{4, (*quotaModel).cancelWrite},
	{10, func(m *quotaModel) { m.pass(oneOf(m.model, time.Second, 3*time.Second, 25*time.Second)) }},
	{2, (*quotaModel).restart},
	{2, (*quotaModel).cutPower},
	{4, (*quotaModel).cutPowerDuringChange},
}

// TestModelOfQuotas is TestModel for limits, tenants, aliases and expiry, in virtual
// time. Usage must equal a recount, and a call be refused exactly when it does not fit.
func TestModelOfQuotas(t *testing.T) {
	t.Parallel()
	eachSeed(t, func(t *testing.T, seed uint64) {
		t.Helper()
		synctest.Test(t, func(t *testing.T) {
			m := &quotaModel{model: newModel(t, seed), books: newBooks(), auditEvery: []int{1, 1, 10, 100}[seed%4]}
			defer m.explain(seed)
			m.trees = []string{"t/x/a", "a", "t/x/b", "t/x/current", "current", "t/y/a", "b"}[:1+m.rng.IntN(7)]
			m.paces = []time.Duration{lattice.Off}
			m.samples = []time.Duration{0, lattice.Off}
			m.open()
			for step := range *modelSteps {
				m.pass(0)
				if choose(m.model, quotaActions)(m); step%m.auditEvery == 0 {
					must(t, m.audit(m.books))
				}
			}
			m.restart()
			must(t, m.audit(m.books))
			m.close()
		})
	})
}

// A change is one call, as made on the store and on the books.
type change struct {
	what  string
	tree  string // whose limits it meets, if any
	call  func(context.Context) error
	apply func(*books)
	// invalid says that it must fail with ErrInvalid.
	invalid bool
}

// stepTime is more virtual time than any step takes.
const stepTime = 100 * time.Millisecond

// pass lets time go by, and then some more if a deadline is too near to call.
func (m *quotaModel) pass(d time.Duration) {
	for ; ; d = stepTime {
		if d > 0 {
			m.note(fmt.Sprint("wait ", d))
			time.Sleep(d)
		}
		if next := m.books.expire(time.Now().Add(-stepTime)); next.IsZero() || time.Until(next) > stepTime {
			return
		}
	}
}

func (m *quotaModel) tree(id string) *lattice.Tree {
	tree, err := m.db.TreeByID(id)
	must(m.t, err)
	return tree
}

// A subject is a tree or a tenant.
type subject interface {
	SetLimit(ctx context.Context, d lattice.Dimension, n int64) error
	SetAdvisoryLimit(ctx context.Context, d lattice.Dimension, n int64) error
	Usage(ctx context.Context) (lattice.Usage, error)
}

func (m *quotaModel) subject(o owner) subject {
	if o.id != "" {
		return m.tree(o.id)
	}
	tenant, err := m.db.Tenant(o.tenant)
	must(m.t, err)
	return tenant
}

func (m *quotaModel) names(tenant string) nameSpace {
	if tenant == "" {
		return m.db
	}
	return m.subject(owner{tenant: tenant}).(nameSpace)
}

func (m *quotaModel) ttl() time.Duration {
	return oneOf(m.model, 0, 0, 0, 0, lattice.Forever, 2*time.Second, time.Duration(1+m.rng.IntN(90))*time.Second)
}

func (m *quotaModel) setChange() change {
	name, ttl := m.treeName(), m.ttl()
	entries := choose(m.model, []choice[func() []lattice.Entry]{
		{50, func() []lattice.Entry { return m.entries(1) }},
		{40, func() []lattice.Entry { return m.entries(1 + m.rng.IntN(20)) }},
		{2, m.largeBatch},
		// enough for debts to be written off
		{2, func() []lattice.Entry { return numbered(oneOf(m.model, "a", "b"), 2500, m.rng.IntN(40), 0) }},
	})()
	if m.rng.IntN(4) == 0 {
		for i := range entries {
			entries[i].TTL = m.ttl()
		}
	}
	return change{
		what: fmt.Sprintf("%q: SetMany(%d entries, the first %s, TTL %v)", name, len(entries), brief(entries[0].Key), ttl),
		tree: name,
		call: func(ctx context.Context) error {
			if e := entries[0]; len(entries) == 1 && e.TTL == 0 {
				return m.tree(name).Set(ctx, e.Key, e.Value, lattice.TTL(ttl))
			}
			return m.tree(name).SetMany(ctx, entries, lattice.TTL(ttl))
		},
		apply: func(b *books) { b.set(b.resolve(name), entries, ttl) },
	}
}

func (m *quotaModel) deleteChange() change {
	name := m.treeName()
	if r := m.keyRange(); m.rng.IntN(3) == 0 {
		return change{
			what:  fmt.Sprintf("%q: DeleteRange(%s)", name, briefRange(r)),
			call:  func(ctx context.Context) error { return m.tree(name).DeleteRange(ctx, r) },
			apply: func(b *books) { b.remove(b.resolve(name), func(key string) bool { return inRange(key, r) }) },
		}
	}
	key := oneOf(m.model, append(m.books.keys(m.books.resolve(name)), m.key())...)
	return change{
		what:  fmt.Sprintf("%q: Delete(%s)", name, brief(key)),
		call:  func(ctx context.Context) error { return m.tree(name).Delete(ctx, key) },
		apply: func(b *books) { b.remove(b.resolve(name), func(other string) bool { return other == key }) },
	}
}

// limitChange sets a limit that is near the usage, far from it, or none.
func (m *quotaModel) limitChange() change {
	name := m.treeName()
	o, c := owner{id: name}, capName{oneOf(m.model, lattice.DimensionKeys, lattice.DimensionBytes), m.rng.IntN(5) == 0}
	used := m.books.used(owner{id: m.books.resolve(name)})
	if tenantOf(name) != "" && m.rng.IntN(2) == 0 {
		o, c.dimension = owner{tenant: tenantOf(name)}, oneOf(m.model, c.dimension, c.dimension, lattice.DimensionTrees)
		used = m.books.used(o)
	}
	n, step := used[c.dimension], map[lattice.Dimension]int64{lattice.DimensionKeys: 30, lattice.DimensionBytes: 20 * kib, lattice.DimensionTrees: 2}[c.dimension]
	n = oneOf(m.model, n, n+m.rng.Int64N(step), n+m.rng.Int64N(step), n*3/4, 2*n+200*step, 1<<40, 1<<40, lattice.Unlimited)
	return change{
		what: fmt.Sprintf("%+v: limit %+v to %d", o, c, n),
		tree: o.id,
		call: func(ctx context.Context) error {
			if c.advisory {
				return m.subject(o).SetAdvisoryLimit(ctx, c.dimension, n)
			}
			return m.subject(o).SetLimit(ctx, c.dimension, n)
		},
		apply: func(b *books) {
			if o.id != "" {
				b.create(b.resolve(name)).caps[c] = n
			} else {
				b.createTenant(o.tenant)[c] = n
			}
		},
	}
}

// namingChange drops something, moves an alias or sets a default TTL.
func (m *quotaModel) namingChange() change {
	name, target, ttl := m.treeName(), m.treeName(), m.ttl()
	tenant, short := lattice.SplitID(name)
	_, isAlias := m.books.aliases[name]
	_, toAlias := m.books.aliases[target]
	if tenantOf(target) != tenant {
		target, toAlias = name, isAlias
	}
	_, shortTarget := lattice.SplitID(target)
	return choose(m.model, []choice[change]{
		{3, change{
			what: fmt.Sprintf("DropTree(%q)", name), invalid: isAlias,
			call:  func(ctx context.Context) error { return m.names(tenant).DropTree(ctx, short) },
			apply: func(b *books) { delete(b.trees, name) },
		}},
		{1, change{
			what: "DropTenant(x)",
			call: func(ctx context.Context) error { return m.db.DropTenant(ctx, "x") }, apply: func(b *books) { b.dropTenant("x") },
		}},
		{8, change{
			what: fmt.Sprintf("SetAlias(%q, %q)", name, target),
			invalid: name == target || toAlias || m.books.trees[name] != nil ||
				slices.Contains(slices.Collect(maps.Values(m.books.aliases)), name),
			call: func(ctx context.Context) error { return m.names(tenant).SetAlias(ctx, short, shortTarget) },
			apply: func(b *books) {
				if b.aliases[name] = target; tenant != "" {
					b.createTenant(tenant)
				}
			},
		}},
		{1, change{
			what:  fmt.Sprintf("DropAlias(%q)", name),
			call:  func(ctx context.Context) error { return m.names(tenant).DropAlias(ctx, short) },
			apply: func(b *books) { delete(b.aliases, name) },
		}},
		{3, change{
			what: fmt.Sprintf("%q: SetDefaultTTL(%v)", name, ttl), tree: name,
			call:  func(ctx context.Context) error { return m.tree(name).SetDefaultTTL(ctx, ttl) },
			apply: func(b *books) { b.create(b.resolve(name)).defaultTTL = ttl },
		}},
	})
}

// attempt makes a change, checks its result, and returns the books as they then are.
func (m *quotaModel) attempt(c change) *books {
	m.note(c.what)
	after := m.books.clone()
	c.apply(after)
	var breaches []lattice.QuotaExceededError
	if c.tree != "" {
		breaches = m.books.breaches(c.tree, after, false)
	}
	var refusal *lattice.QuotaExceededError
	switch err := c.call(m.t.Context()); {
	case c.invalid && errors.Is(err, lattice.ErrInvalid):
	case errors.As(err, &refusal) && slices.Contains(breaches, *refusal) && lattice.IsRefusal(err):
		m.note("  refused")
	case err != nil || c.invalid || len(breaches) > 0:
		m.t.Fatalf("got %v; invalid %v, past the limits %+v", err, c.invalid, breaches)
	default:
		return after
	}
	return m.books
}

// change makes a change and, if it audits every step, checks what advisory limits count.
func (m *quotaModel) change(c change) {
	before := m.books
	if m.auditEvery > 1 || before.trees[before.resolve(c.tree)] == nil {
		m.books = m.attempt(c)
		return
	}
	want := m.wouldRefuse(c.tree)
	m.books = m.attempt(c)
	var passed amounts
	for _, breach := range before.breaches(c.tree, m.books, true) {
		passed[breach.Dimension] = 1
	}
	for d := range want {
		want[d] += passed[d]
	}
	if got := m.wouldRefuse(c.tree); got != want {
		m.t.Fatalf("advisory limits would have refused %v, want %v", got, want)
	}
}

func (m *quotaModel) wouldRefuse(name string) (counts amounts) {
	u, err := m.tree(name).Usage(m.t.Context())
	must(m.t, err)
	for _, q := range u.Quotas {
		counts[q.Dimension] = q.WouldRefuse
	}
	return counts
}

func (m *quotaModel) cancelWrite() {
	c := m.setChange()
	m.note("cancelled: " + c.what)
	ctx, cancel := context.WithCancel(m.t.Context())
	cancel()
	wantError(m.t, c.what, c.call(ctx), context.Canceled)
}

// audit compares usage and limits with some books, and with what a scan finds.
func (m *quotaModel) audit(b *books) error {
	for _, name := range m.trees {
		id := b.resolve(name)
		if err := m.auditOwner(b, owner{id: name}, owner{id: id}); err != nil {
			return err
		}
		entries, err := collect(m.tree(name).Scan(m.t.Context(), lattice.Range{}))
		must(m.t, err)
		if !slices.EqualFunc(entries, b.keys(id), func(e lattice.Entry, key string) bool {
			s := b.trees[id].entries[key]
			return e.Key == key && int64(len(key)+len(e.Value)) == s.bytes &&
				(e.TTL == 0) == s.expires.IsZero() && (e.TTL == 0 || (time.Until(s.expires)-e.TTL).Abs() < stepTime)
		}) {
			return fmt.Errorf("a scan of %q gave %d entries that are not the %d expected", name, len(entries), len(b.keys(id)))
		}
	}
	x, y := owner{tenant: "x"}, owner{tenant: "y"}
	return errors.Join(m.auditOwner(b, x, x), m.auditOwner(b, y, y))
}

func (m *quotaModel) auditOwner(b *books, asked, o owner) error {
	u, err := m.subject(asked).Usage(m.t.Context())
	must(m.t, err)
	if got, want := (amounts{u.Keys, u.Bytes, 0, u.Trees}), b.used(o); got != want {
		return fmt.Errorf("%+v uses %v, and a recount finds %v", asked, got, want)
	}
	for _, q := range u.Quotas {
		for advisory, got := range map[bool]int64{false: q.Limit, true: q.Advisory} {
			if want, ok := b.caps(o)[capName{q.Dimension, advisory}]; ok && got != want || !ok && got != lattice.Unlimited {
				return fmt.Errorf("%+v has %+v, want the limits %v", asked, q, b.caps(o))
			}
		}
	}
	return nil
}

func (m *quotaModel) restart() {
	m.note("Close")
	m.close()
	m.pass(oneOf(m.model, 0, 5*time.Second))
	m.open()
}

func (m *quotaModel) cutPower() {
	m.note("power cut")
	m.startOn(m.machine.cutPower(m.unsyncedPercent(), m.rng.Uint64()))
}

func (m *quotaModel) cutPowerDuringChange() {
	c := oneOf(m.model, m.setChange, m.setChange, m.deleteChange, m.limitChange)()
	var whole *books
	m.cutPowerDuring(c.what, func() { whole = m.attempt(c) })
	if ifAbsent, ifWhole := m.audit(m.books), m.audit(whole); ifAbsent != nil && ifWhole != nil {
		m.t.Fatalf("the change is neither absent (%v) nor whole (%v)", ifAbsent, ifWhole)
	}
	if whole != m.books { // Making it again keeps the rest of the run a function of the seed.
		must(m.t, c.call(m.t.Context()))
		m.books = whole
	}
}
