package lattice_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

// A termsModel is the model of the writes that depend on what keys hold, in two trees of a tenant.
type termsModel struct {
	*model
	world    world
	caps     map[owner]amounts
	time     uint64 // counts calls
	requests int
}

// A held is what a key holds.
type held struct {
	value   string
	state   crdt.State // unless it is plain
	replica uint64
	written uint64 // the time of its version
	// outranked says that its batch was also for a tree whose name sorts first.
	outranked bool
}

func (h held) newerThan(other held) bool {
	return h.written > other.written || h.written == other.written && other.outranked && !h.outranked
}

// A world is what the trees hold. A call changes a clone.
type world map[string]map[string]held

func (w world) clone() world { return world{"a": maps.Clone(w["a"]), "b": maps.Clone(w["b"])} }

// String is what readers see, and what limits count.
func (h held) String() string {
	if h.state.Type == crdt.Bytes {
		return brief(h.value)
	}
	count, _ := h.state.Count()
	return fmt.Sprintf("%v of %d bytes: %d %q %q", h.state.Type, h.size(), count, h.state.Values(), maps.Collect(h.state.All()))
}

func (h held) size() int {
	if h.state.Type == crdt.Bytes {
		return len(h.value)
	}
	return h.state.Size()
}

func (w world) used(o owner) (sum amounts) {
	for name, tree := range w {
		for key, h := range tree {
			if o.id == name || o.id == "" {
				sum[lattice.DimensionKeys]++
				sum[lattice.DimensionBytes] += int64(len(key) + h.size())
			}
		}
	}
	return sum
}

// A plan is a call, and what it should do. Both return what the caller is told.
type plan struct {
	what   string
	call   func(ctx context.Context, opts ...lattice.WriteOption) (string, error)
	apply  func(w world) (string, error)
	inBits bool // it is not atomic
}

var termsPlans = []choice[func(*termsModel) plan]{
	{25, (*termsModel).batch},
	{10, (*termsModel).setIfVersion},
	{5, (*termsModel).getOrSet},
	{8, (*termsModel).setWhere},
	{3, (*termsModel).deleteWhere},
	{50, (*termsModel).deltas},
	{6, (*termsModel).copyEntry},
	{8, (*termsModel).merge},
}

var termsActions = []choice[func(*termsModel)]{
	{100, func(m *termsModel) { m.make(choose(m.model, termsPlans)(m)) }},
	{8, (*termsModel).bury},
	{5, (*termsModel).limit},
	{4, (*termsModel).mirror},
	{1, func(m *termsModel) { m.note("Close"); m.close(); m.open() }},
	{4, (*termsModel).retryAfterPowerCut},
}

// TestModelOfTerms is TestModel for conditions, predicates, CRDTs and merges, near caps and far
// from them, with their keys in memory and in the tables.
func TestModelOfTerms(t *testing.T) {
	t.Parallel()
	eachSeed(t, func(t *testing.T, seed uint64) {
		t.Helper()
		m := &termsModel{model: newModel(t, seed), world: world{"a": {}, "b": {}}, caps: map[owner]amounts{}}
		defer m.explain(seed)
		m.trees = []string{"a", "b"}
		m.open()
		cursorOf(t, m.tree("a"), "mirror")
		for range *modelSteps / 2 {
			choose(m.model, termsActions)(m)
			must(t, m.diff(m.world))
		}
		m.close()
	})
}

func (m *termsModel) tenant() *lattice.Tenant        { return tenantNamed(m.t, m.db, "x") }
func (m *termsModel) tree(name string) *lattice.Tree { return treeIn(m.t, m.tenant(), name) }

// read returns what a tree really holds.
func (m *termsModel) read(tree *lattice.Tree) map[string]held {
	entries, err := collect(tree.Scan(m.t.Context(), lattice.Range{}))
	must(m.t, err)
	got := map[string]held{}
	for _, e := range entries {
		h := held{value: string(e.Value)}
		if e.Type != crdt.Bytes {
			h.state, err = crdt.Decode(e.Value)
			must(m.t, err)
		}
		got[e.Key] = h
	}
	if m.rng.IntN(4) == 0 { // Asking settles it.
		wantUsage(m.t, tree, entries)
	}
	return got
}

func diffHeld(got, want map[string]held) error {
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(want)) {
		g, has := got[key]
		if w, wants := want[key]; has != wants || g.String() != w.String() {
			return fmt.Errorf("key %q: got %v, %.300v; want %v, %.300v", key, has, g, wants, w)
		}
	}
	return nil
}

func (m *termsModel) diff(w world) error {
	return errors.Join(diffHeld(m.read(m.tree("a")), w["a"]), diffHeld(m.read(m.tree("b")), w["b"]))
}

// foresee returns what a call should leave and say.
func (m *termsModel) foresee(p plan) (after world, answer string, err error) {
	m.note(p.what)
	m.time++
	after = m.world.clone()
	answer, err = p.apply(after)
	for o, limits := range m.caps {
		for d, to := range after.used(o) {
			if err == nil && to > m.world.used(o)[d] && to > limits[d] {
				err = lattice.ErrQuotaExceeded
			}
		}
	}
	if err != nil {
		return m.world, "", cmp.Or(errors.Unwrap(err), err)
	}
	return after, answer, nil
}

func (m *termsModel) expect(p plan, answer string, want error, opts ...lattice.WriteOption) {
	if got, err := p.call(m.t.Context(), opts...); !errors.Is(err, want) || err == nil && got != answer {
		m.t.Fatalf("got %.200q, %v; want %.200q, %v", got, err, answer, want)
	}
}

func (m *termsModel) requestID() lattice.WriteOption {
	m.requests++
	return lattice.RequestID(fmt.Sprint(m.requests))
}

// make makes a call. Some it makes again after another, which the retry must not notice.
func (m *termsModel) make(p plan) {
	if p.inBits {
		m.lift()
	}
	after, answer, err := m.foresee(p)
	if m.rng.IntN(4) > 0 {
		m.expect(p, answer, err)
		m.world = after
		return
	}
	id := m.requestID()
	m.expect(p, answer, err, id)
	if m.world = after; err == nil && !strings.HasPrefix(answer, "found") {
		m.make(choose(m.model, termsPlans)(m))
		m.note("again: " + p.what)
		m.expect(p, answer, nil, id)
	}
}

func (m *termsModel) retryAfterPowerCut() {
	p, id := choose(m.model, termsPlans)(m), m.requestID()
	if p.inBits {
		return
	}
	after, answer, err := m.foresee(p)
	m.cutPowerDuring(p.what, func() { m.expect(p, answer, err, id) })
	if ifAbsent, ifWhole := m.diff(m.world), m.diff(after); ifAbsent != nil && ifWhole != nil {
		m.t.Fatalf("the batch is neither absent (%v) nor whole (%v)", ifAbsent, ifWhole)
	}
	m.expect(p, answer, err, id)
	m.world = after
}

// bury sends recent writes on towards the tables.
func (m *termsModel) bury() {
	m.note("writes to another tree")
	for range 1 + m.rng.IntN(3) {
		must(m.t, treeOf(m.t, m.db, "other").Set(m.t.Context(), "k", make([]byte, 270*kib)))
	}
}

func (m *termsModel) limit() {
	o := oneOf(m.model, owner{id: "a"}, owner{id: "b"}, owner{})
	limits := m.world.used(o)
	limits[lattice.DimensionKeys] += oneOf[int64](m.model, 0, 1, 3, 1<<30)
	limits[lattice.DimensionBytes] += oneOf[int64](m.model, 0, 40, 400, 1<<30)
	m.setLimits(o, limits)
}

func (m *termsModel) lift() {
	for _, o := range []owner{{id: "a"}, {id: "b"}, {}} {
		if limits, set := m.caps[o]; set && limits != (amounts{1 << 40, 1 << 40}) {
			m.setLimits(o, amounts{1 << 40, 1 << 40})
		}
	}
}

func (m *termsModel) setLimits(o owner, limits amounts) {
	m.note(fmt.Sprintf("%+v: limits %v", o, limits))
	var s subject = m.tenant()
	if m.caps[o] = limits; o.id != "" {
		s = m.tree(o.id)
	}
	for _, d := range []lattice.Dimension{lattice.DimensionKeys, lattice.DimensionBytes} {
		must(m.t, s.SetLimit(m.t.Context(), d, limits[d]))
	}
}

// mirror requires that a tree's feed keeps another tree the same.
func (m *termsModel) mirror() {
	m.note("follow the feed")
	ctx, c, to := m.t.Context(), cursorOf(m.t, m.tree("a"), "mirror"), treeOf(m.t, m.db, "mirror")
	batches, err := readFeed(m.t, c)
	must(m.t, err)
	for _, b := range batches {
		for _, change := range b.Mutations {
			switch change.Kind {
			case lattice.MutationSet:
				must(m.t, to.SetMany(ctx, []lattice.Entry{{Key: change.Key, Value: change.Value, Type: change.Type}}))
			case lattice.MutationPatch:
				patch, err := crdt.Decode(change.Value)
				must(m.t, errors.Join(err, to.ApplyDelta(ctx, change.Key, crdt.Merge(patch))))
			default:
				must(m.t, to.Delete(ctx, change.Key))
			}
		}
	}
	if len(batches) > 0 {
		must(m.t, c.Commit(ctx, batches[len(batches)-1]))
	}
	must(m.t, diffHeld(m.read(to), m.world["a"]))
}
