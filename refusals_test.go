package lattice_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
)

// A course is a stage with a target for each mutator, all in one tree, of a tenant or of none.
type course struct {
	*stage
	tenant  *lattice.Tenant
	names   batcher
	tree    *lattice.Tree
	targets []*target
}

func (c *course) named(name string) *lattice.Tree {
	tree, err := c.names.Tree(name)
	must(c.T, err)
	return tree
}

func (c *course) prepare() {
	ctx := c.Context()
	c.tree = c.named("m")
	set(c.T, c.named("a"), "first", "")
	set(c.T, c.named("z"), "first", "")
	for i, m := range mutators {
		t := &target{Context: ctx, names: c.names, key: fmt.Sprintf("%02d/", i)}
		if c.aim(t, "m"); m.shrinks {
			var err error
			t.old, err = c.tree.SetIfVersion(ctx, t.key+"old", t.value(), lattice.Version{})
			must(c.T, errors.Join(err, c.tree.ORSet(t.key+"set").Add(ctx, "old"), c.tree.Map(t.key+"map").Put(ctx, "old", nil)))
		}
		if strings.Contains(m.name, "Merge") {
			t.source = treeOf(c.T, c.db, m.name) // Its scan meets no tenant's limit.
			set(c.T, t.source, t.key, "1")
		}
		c.targets = append(c.targets, t)
	}
	c.pass(time.Second)
}

func (c *course) aim(t *target, name string) {
	t.name, t.tree = name, c.named(name)
	t.view = lattice.NewView(t.tree, decimal{})
}

// held describes all that is under a prefix.
func (c *course) held(prefix string) (all string) {
	for _, name := range []string{"a", "m", "new", "z"} {
		entries, err := collect(c.named(name).Scan(c.Context(), lattice.Range{Prefix: prefix}))
		must(c.T, err)
		all += fmt.Sprint(entries)
	}
	return all
}

// An obstacle is put up, and returns the test of a refusal and the way to take it down.
type obstacle struct {
	ofTenant, passesShrinks bool
	put                     func(*course) (refused func(error) bool, lift func())
}

// capAt sets a limit that may depend on the usage.
func (c *course) capAt(ofTenant bool, d lattice.Dimension, limit func(lattice.Usage) int64, retry bool) (func(error) bool, func()) {
	owner, tenant := subject(c.tree), ""
	if ofTenant {
		owner, tenant = c.tenant, c.tenant.Name()
	}
	u, err := owner.Usage(c.Context())
	must(c.T, errors.Join(err, owner.SetLimit(c.Context(), d, limit(u))))
	refused := func(err error) bool {
		e, ok := errors.AsType[*lattice.QuotaExceededError](err)
		_, hinted := lattice.RetryAfter(err)
		return ok && e.Dimension == d && e.Tenant == tenant && e.Limit == limit(u) && hinted == retry && (ofTenant || e.Tree == c.tree.Name())
	}
	return refused, func() { must(c.T, owner.SetLimit(c.Context(), d, lattice.Unlimited)) }
}

func limitOf(n int64) func(lattice.Usage) int64 { return func(lattice.Usage) int64 { return n } }

func footprintCap(ofTenant bool, d lattice.Dimension) obstacle {
	return obstacle{ofTenant, true, func(c *course) (func(error) bool, func()) {
		for i, t := range c.targets {
			if d == lattice.DimensionTrees && !mutators[i].shrinks {
				c.aim(t, "new")
			}
		}
		return c.capAt(ofTenant, d, func(u lattice.Usage) int64 {
			return amounts{lattice.DimensionKeys: u.Keys, lattice.DimensionBytes: u.Bytes, lattice.DimensionTrees: u.Trees}[d]
		}, false)
	}}
}

func rateCap(d lattice.Dimension, n int64) obstacle {
	return obstacle{true, false, func(c *course) (func(error) bool, func()) {
		refused, lift := c.capAt(true, d, limitOf(n), n > 0)
		if n > 0 { // This passes on credit, and leaves a long debt.
			must(c.T, c.named("spender").SetMany(c.Context(), numbered("", 1000, 1, 0)))
		}
		return refused, lift
	}}
}

// shutGate is an obstacle at which a write waits for its budget, unless it is not to wait.
func shutGate(cause lattice.Cause, shut func(*course) (open func())) obstacle {
	return obstacle{false, cause == lattice.CauseDiskSpace, func(c *course) (func(error) bool, func()) {
		open := shut(c)
		return func(err error) bool {
			e, ok := errors.AsType[*lattice.SaturatedError](err)
			return ok && e.Source == lattice.SourceGate && e.Cause == cause && e.RetryAfter > 0
		}, func() { open(); c.pass(time.Minute) }
	}}
}

var obstacles = map[string]obstacle{
	"tree keys":     footprintCap(false, lattice.DimensionKeys),
	"tree bytes":    footprintCap(false, lattice.DimensionBytes),
	"tenant keys":   footprintCap(true, lattice.DimensionKeys),
	"tenant bytes":  footprintCap(true, lattice.DimensionBytes),
	"tenant trees":  footprintCap(true, lattice.DimensionTrees),
	"ops spent":     rateCap(lattice.DimensionOpsPerSecond, 1),
	"no ops":        rateCap(lattice.DimensionOpsPerSecond, 0),
	"bytes spent":   rateCap(lattice.DimensionBytesPerSecond, 1),
	"no bytes":      rateCap(lattice.DimensionBytesPerSecond, 0),
	"a failing log": shutGate(lattice.CauseProviderFailures, func(c *course) func() { return c.breakLog().Heal }),
	"a full disk": shutGate(lattice.CauseDiskSpace, func(c *course) func() {
		c.disk.SetFreeSpace(40 * mib)
		c.pass(time.Second)
		return func() { c.disk.SetFreeSpace(500 * mib) }
	}),
	"the tree's gate alone": shutGate(lattice.CauseAdmissionDepth, func(c *course) func() {
		c.stage.tree = c.tree
		c.saturateAlone()
		return func() { must(c.T, c.tree.ClearOverrides()) }
	}),
	"tenant memory": {true, true, func(c *course) (func(error) bool, func()) {
		hang := hangBackground(c.T, c.disk)
		refused, lift := c.capAt(true, lattice.DimensionMemory, func(u lattice.Usage) int64 { return u.Memory }, true)
		return refused, func() { hang.Heal(); lift() }
	}},
	"a pause": {true, false, func(c *course) (func(error) bool, func()) {
		must(c.T, c.tenant.Pause(c.Context()))
		return func(err error) bool { return errors.Is(err, lattice.ErrPaused) }, func() { must(c.T, c.tenant.Resume(c.Context())) }
	}},
}

func TestEveryMutatorMeetsEveryObstacle(t *testing.T) {
	t.Parallel()
	for name, o := range obstacles {
		for _, tenant := range []string{"acme", ""} {
			if o.ofTenant && tenant == "" {
				continue
			}
			t.Run(name+"/"+tenant, func(t *testing.T) {
				onStage(t, func(o *lattice.Options) { o.DiskReserve = 50 * mib }, func(s *stage) {
					c := &course{stage: s, names: s.db}
					if tenant != "" {
						c.tenant = tenantNamed(s.T, s.db, tenant)
						c.names = c.tenant
					}
					c.prepare()
					c.run(o)
				})
			})
		}
	}
}

func (c *course) run(o obstacle) {
	var before []string
	for _, t := range c.targets {
		before = append(before, c.held(t.key))
	}
	passes := func(m mutator) bool { return m.shrinks && o.passesShrinks }
	refused, lift := o.put(c)
	for i, m := range mutators {
		if passes(m) {
			continue
		}
		t := c.targets[i]
		for _, t.opts = range [][]lattice.WriteOption{{lattice.NoWait()}, nil, {lattice.RequestID(m.name)}} {
			began := time.Now()
			if err := m.call(t); !refused(err) || !lattice.IsRefusal(err) {
				c.Errorf("%s %+v: got %v", m.name, t.opts, err)
			}
			if len(t.opts) > 0 && t.opts[0] == lattice.NoWait() && !strings.Contains(m.name, "BulkLoad") {
				wantEqual(c.T, m.name+", time with NoWait", time.Since(began), 0)
			}
		}
	}
	// These come last, since they make room.
	for i, m := range mutators {
		if passes(m) {
			wantError(c.T, m.name, m.call(c.targets[i]), nil)
		}
	}
	lift()
	for i, m := range mutators {
		t := c.targets[i]
		if !passes(m) {
			wantEqual(c.T, "after the refusal of "+m.name, c.held(t.key), before[i])
			wantError(c.T, m.name+", with nothing in its way", m.call(t), nil)
		}
		if c.held(t.key) == before[i] {
			c.Errorf("%s changed nothing", m.name)
		}
	}
}

func TestRetryGetsItsResultWhateverWouldRefuseIt(t *testing.T) {
	for _, name := range []string{"tree keys", "tenant bytes", "tenant memory", "a pause", "a failing log", "no bytes"} {
		t.Run(name, func(t *testing.T) {
			onStage(t, nil, func(s *stage) {
				c := &course{stage: s, tenant: tenantNamed(s.T, s.db, "acme")}
				c.names = c.tenant
				c.prepare()
				callAll := func() {
					for i, m := range mutators {
						if c.targets[i].opts = []lattice.WriteOption{lattice.RequestID(m.name)}; !strings.Contains(m.name, ".Bulk") {
							wantError(s.T, m.name, m.call(c.targets[i]), nil)
						}
					}
				}
				callAll()
				// Each would now add a key again, or else fail its condition.
				must(s.T, c.tree.DeleteRange(s.Context(), lattice.Range{}))
				want := c.held("")
				_, lift := obstacles[name].put(c)
				callAll()
				lift()
				wantEqual(s.T, "after the retries", c.held(""), want)
			})
		})
	}
}

func TestRetryGetsItsVersionThoughItsConditionHasFailed(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		create := func() (lattice.Version, error) {
			return s.tree.SetIfVersion(s.Context(), "key", []byte("first"), lattice.Version{}, lattice.RequestID("id"))
		}
		first, err := create()
		must(s.T, err)
		set(s.T, s.tree, "key", "second")
		again, err := create()
		must(s.T, err)
		wantEqual(s.T, "version", again, first)
		wantValue(s.T, s.tree, "key", "second")
	})
}

func TestTenantCapJudgesTheNetChangeAcrossTrees(t *testing.T) {
	for d, limit := range map[lattice.Dimension]int64{lattice.DimensionKeys: 1, lattice.DimensionBytes: 8} {
		onStage(t, nil, func(s *stage) {
			acme, a := s.limited(d, limit)
			set(s.T, a, "key", "value")
			put, remove := lattice.SetOp("key", []byte("value")), lattice.DeleteOp("key")
			for i, from := range []string{"a", "b", "a", "b"} {
				to := string('a' + 'b' - from[0])
				if i >= 2 {
					s.spill()
				}
				wantError(s.T, "a move to two trees", errOf(acme.SetManyAtomic(s.Context(),
					[]lattice.Op{remove.In(from), put.In(to), put.In("c")})), lattice.ErrQuotaExceeded)
				wantError(s.T, "a copy", errOf(acme.SetManyAtomic(s.Context(),
					[]lattice.Op{lattice.DeleteOp("none").In(from), put.In(to)})), lattice.ErrQuotaExceeded)
				must(s.T, errOf(acme.SetManyAtomic(s.Context(), []lattice.Op{remove.In(from), put.In(to)})))
				wantAbsent(s.T, treeIn(s.T, acme, from), "key")
				wantValue(s.T, treeIn(s.T, acme, to), "key", "value")
			}
			u := usageOf(s.T, acme)
			wantEqual(s.T, "keys, bytes and trees", [...]int64{u.Keys, u.Bytes, u.Trees}, [...]int64{1, 8, 2})
		})
	}
}

func TestBatchAcrossTreesPassesARateOnCredit(t *testing.T) {
	for _, d := range []lattice.Dimension{lattice.DimensionOpsPerSecond, lattice.DimensionBytesPerSecond} {
		onStage(t, nil, func(s *stage) {
			acme, _ := s.limited(d, 10)
			var ops []lattice.Op // Each tree's share is within the burst, and the whole is far over it.
			for i := range 40 {
				ops = append(ops, lattice.SetOp(fmt.Sprint(i/8), nil).In(fmt.Sprint(i%8)))
			}
			must(s.T, errOf(acme.SetManyAtomic(s.Context(), ops)))
			hint, ok := lattice.RetryAfter(errOf(acme.SetManyAtomic(s.Context(), ops)))
			if !ok || hint < 3*time.Second {
				s.Fatalf("%v: the debt is %v, %v", d, hint, ok)
			}
			time.Sleep(hint)
			synctest.Wait()
			must(s.T, errOf(acme.SetManyAtomic(s.Context(), ops)))
		})
	}
}
