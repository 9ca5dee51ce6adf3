package lattice_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/lattice-kv/lattice"
)

func tenantNamed(t *testing.T, db *lattice.DB, name string) *lattice.Tenant {
	t.Helper()
	tenant, err := db.Tenant(name)
	must(t, err)
	return tenant
}

func treeIn(t *testing.T, tenant *lattice.Tenant, name string) *lattice.Tree {
	t.Helper()
	tree, err := tenant.Tree(name)
	must(t, err)
	return tree
}

// wantListed compares what a call lists, as it prints, with some text.
func wantListed[T []string | map[string]string](t *testing.T, list func(context.Context) (T, error), want string) {
	t.Helper()
	got, err := list(t.Context())
	must(t, err)
	wantEqual(t, "the list", fmt.Sprint(got), want)
}

// limitsOf prints the limits that are set, with a tilde for the advisory ones.
func limitsOf(l interface {
	Dimensions() []lattice.Dimension
	Limit(lattice.Dimension) (int64, int64)
},
) string {
	var all []string
	for _, d := range l.Dimensions() {
		enforced, advisory := l.Limit(d)
		if enforced != lattice.Unlimited {
			all = append(all, fmt.Sprint(d, "=", enforced))
		}
		if advisory != lattice.Unlimited {
			all = append(all, fmt.Sprint(d, "~", advisory))
		}
	}
	return strings.Join(all, " ")
}

// A crowd is callers who write to some trees as fast as they are let.
type crowd struct {
	accepted, refused atomic.Int64
	stop              func()
}

func (s *stage) crowd(tenant string, trees, callers int) *crowd {
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	c, value := &crowd{stop: func() { cancel(); running.Wait() }}, noise(0, 12*kib)
	s.Cleanup(func() { c.stop(); s.disk.SetBandwidth(0) })
	for i := range callers {
		tree := treeIn(s.T, tenantNamed(s.T, s.db, tenant), fmt.Sprint("flood", i%trees))
		running.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				if err := tree.Set(ctx, fmt.Sprint(i, n%4), value); err == nil {
					c.accepted.Add(1)
				} else if lattice.IsRefusal(err) {
					c.refused.Add(1)
					time.Sleep(50 * time.Millisecond)
				}
			}
		})
	}
	return c
}

func TestFloodingTenantSparesAQuietOneAndIsNamed(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.MemoryBudget = 16 * mib }, func(s *stage) {
		const flush = 20 * time.Millisecond
		s.disk.SetBandwidth(4 * mib)
		s.disk.SetSyncDelay(flush / 4)
		loud, quiet := s.crowd("loud", 100, 500), treeIn(s.T, tenantNamed(s.T, s.db, "quiet"), "events")
		var longest time.Duration
		for i := range 50 {
			s.pass(100 * time.Millisecond)
			began := time.Now()
			must(s.T, quiet.Set(s.Context(), fmt.Sprint(i), noise(0, 100)))
			longest = max(longest, time.Since(began))
			s.want(quiet, lattice.Healthy, lattice.CauseNone)
		}
		if longest > 5*flush || loud.refused.Load() == 0 {
			s.Errorf("the quiet tenant waited for %v of virtual time, and the flood met %d refusals", longest, loud.refused.Load())
		}
		status := s.db.Status()
		wantEqual(s.T, "trees named for their depth", len(conditionOf(s.T, status, lattice.CauseAdmissionDepth).Culprits), 100)
		for _, condition := range status.Conditions {
			for _, c := range condition.Culprits {
				wantEqual(s.T, fmt.Sprint("the tenant blamed for ", condition.Cause), c.Tenant, "loud")
			}
		}
	})
}

func TestTenantsShareEquallyHoweverManyTreesAndCallersTheyHave(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.MemoryBudget = 16 * mib }, func(s *stage) {
		s.disk.SetBandwidth(4 * mib)
		wide, narrow := s.crowd("wide", 100, 500), s.crowd("narrow", 1, 50)
		sibling := treeIn(s.T, tenantNamed(s.T, s.db, "wide"), "quiet")
		for i := range 30 {
			s.pass(100 * time.Millisecond)
			must(s.T, sibling.Set(s.within(time.Second), fmt.Sprint(i), nil))
		}
		if w, n := wide.accepted.Load(), narrow.accepted.Load(); min(w, n) < 100 || 4*max(w, n) > 5*min(w, n) {
			s.Errorf("a tenant with 100 trees made %d writes, and a tenant with one made %d", w, n)
		}
	})
}

func TestBadLimitChangesNothingAndAGoodOneOnlyItself(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	db := open(t, small(disk))
	acme := tenantNamed(t, db, "acme")
	for i, d := range acme.Dimensions() {
		parsed, err := lattice.ParseDimension(d.String())
		must(t, err)
		must(t, acme.SetLimit(ctx, parsed, int64(100+i)))
	}
	must(t, acme.SetAdvisoryLimit(ctx, lattice.DimensionKeys, 7))
	must(t, acme.SetLimit(ctx, lattice.DimensionBytes, 0))
	must(t, acme.SetLimit(ctx, lattice.DimensionMemory, lattice.Unlimited))
	must(t, acme.ClearLimit(ctx, lattice.DimensionTrees))

	for what, err := range map[string]error{
		"a misspelt dimension": errOf(lattice.ParseDimension("ops-per-sec")),
		"an unknown dimension": acme.SetLimit(ctx, 6, 1),
		"a negative dimension": acme.ClearLimit(ctx, -1),
		"a negative limit":     acme.SetLimit(ctx, lattice.DimensionKeys, -1),
		"negative advice":      acme.SetAdvisoryLimit(ctx, lattice.DimensionKeys, -1),
		"a negative default":   db.TenantDefaults().SetLimit(ctx, lattice.DimensionKeys, -1),
		"a new tenant's":       tenantNamed(t, db, "new").SetLimit(ctx, lattice.DimensionKeys, -1),
		"a rate for a tree":    treeIn(t, acme, "a").SetLimit(ctx, lattice.DimensionOpsPerSecond, 1),
	} {
		wantError(t, what, err, lattice.ErrInvalid)
	}
	for range 2 {
		wantEqual(t, "limits", limitsOf(tenantNamed(t, db, "acme")), "keys=100 keys~7 bytes=0 ops-per-second=104 bytes-per-second=105")
		wantEqual(t, "defaults", limitsOf(db.TenantDefaults()), "")
		wantListed(t, db.Tenants, "[acme]")
		wantListed(t, tenantNamed(t, db, "acme").Trees, "[]")
		db = reopen(t, db, small(disk))
	}
}

func TestLimitsSetAtOnceAllHold(t *testing.T) {
	t.Parallel()
	acme := tenantNamed(t, open(t, patient(small(newDisk()))), "acme")
	var setters sync.WaitGroup
	for _, d := range acme.Dimensions() {
		setters.Go(func() { wantError(t, d.String(), acme.SetLimit(t.Context(), d, 9), nil) })
	}
	setters.Wait()
	wantEqual(t, "limits", limitsOf(acme), "keys=9 bytes=9 memory=9 trees=9 ops-per-second=9 bytes-per-second=9")
}

func TestDefaultsAreCopiedWhenATenantIsCreated(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	db := open(t, small(disk))
	must(t, tenantNamed(t, db, "before").Create(ctx))
	must(t, db.TenantDefaults().SetLimit(ctx, lattice.DimensionKeys, 2))
	must(t, db.TenantDefaults().SetAdvisoryLimit(ctx, lattice.DimensionTrees, 5))

	// They hold for the very write that would create a tenant.
	wantBreach(t, treeIn(t, tenantNamed(t, db, "refused"), "a").SetMany(ctx, numbered("k", 3, 1, 0)),
		lattice.QuotaExceededError{Tree: "t/refused/a", Tenant: "refused", Dimension: lattice.DimensionKeys, Requested: 3, Limit: 2})
	set(t, treeIn(t, tenantNamed(t, db, "written"), "a"), "key", "value")
	must(t, tenantNamed(t, db, "limited").SetLimit(ctx, lattice.DimensionBytes, 10))
	must(t, tenantNamed(t, db, "aliased").SetAlias(ctx, "a", "b"))
	must(t, db.TenantDefaults().SetLimit(ctx, lattice.DimensionKeys, 3))
	must(t, tenantNamed(t, db, "cleared").SetLimit(ctx, lattice.DimensionKeys, 50))
	must(t, tenantNamed(t, db, "cleared").ClearLimit(ctx, lattice.DimensionKeys))
	must(t, tenantNamed(t, db, "absent").ClearLimit(ctx, lattice.DimensionKeys))

	for range 2 {
		for name, want := range map[string]string{
			"before": "", "written": "keys=2 trees~5", "limited": "keys=2 bytes=10 trees~5", "aliased": "keys=2 trees~5",
			"cleared": "keys=3 trees~5", "refused": "keys=3 trees~5", "absent": "keys=3 trees~5",
		} {
			wantEqual(t, "the limits of "+name, limitsOf(tenantNamed(t, db, name)), want)
		}
		wantListed(t, db.Tenants, "[aliased before cleared limited written]")
		db = reopen(t, db, small(disk))
	}
	must(t, treeIn(t, tenantNamed(t, db, "refused"), "a").SetMany(ctx, numbered("k", 3, 1, 0)))
	must(t, treeOf(t, db, "nobody's").SetMany(ctx, numbered("k", 4, 1, 0)))
}

func TestPauseRefusesOnlyWritesAndIsDurable(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	db := open(t, small(disk))
	set(t, treeIn(t, tenantNamed(t, db, "acme"), "a"), "key", "value")
	must(t, tenantNamed(t, db, "acme").Pause(ctx))
	for range 2 {
		acme := tenantNamed(t, db, "acme")
		tree := treeIn(t, acme, "a")
		for _, err := range []error{
			tree.Set(ctx, "key", nil), tree.SetMany(ctx, numbered("k", 2, 1, 0)), tree.Delete(ctx, "key"),
			tree.DeleteRange(ctx, lattice.Range{}), treeIn(t, acme, "new").Set(ctx, "key", nil),
		} {
			if _, retry := lattice.RetryAfter(err); !errors.Is(err, lattice.ErrPaused) || !lattice.IsRefusal(err) || retry {
				t.Errorf("a write while paused: %v", err)
			}
		}
		wantEqual(t, "paused", acme.Paused(), true)
		wantValue(t, tree, "key", "value")
		wantFeed(t, cursorOf(t, tree, "reader"), "")
		must(t, acme.SetLimit(ctx, lattice.DimensionKeys, 10))
		set(t, treeIn(t, tenantNamed(t, db, "other"), "a"), "key", "value")
		db = reopen(t, db, small(disk))
	}
	must(t, tenantNamed(t, db, "acme").Resume(ctx))
	set(t, treeIn(t, tenantNamed(t, db, "acme"), "a"), "key", "resumed")
	wantEqual(t, "paused after a restart", tenantNamed(t, reopen(t, db, small(disk)), "acme").Paused(), false)
}

func TestPauseRefusesWritesThatAreWaiting(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, acme := s.Context(), tenantNamed(s.T, s.db, "acme")
		tree := treeIn(s.T, acme, "a")
		must(s.T, acme.Create(ctx))
		hang, pausing := occupyLog(s.T, s.disk, func() error { return acme.Pause(ctx) })
		queued := start(setter(ctx, tree, "queued", "value"))
		others := s.start("other")
		writer := tree.NewWriter()
		must(s.T, errOf(writer.Set(ctx, "pipelined", nil)))
		synctest.Wait()
		hang.Heal()
		must(s.T, errors.Join(<-pausing, <-others))
		wantError(s.T, "a queued write", <-queued, lattice.ErrPaused)
		wantError(s.T, "a Writer", writer.Close(ctx), lattice.ErrPaused)
		wantListed(s.T, acme.Trees, "[]")
		wantEqual(s.T, "memory held", usageOf(s.T, acme).Memory, 0)
	})
}

func TestDropTenantTakesAllThatIsItsAndNothingElse(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		ctx, disk := t.Context(), newDisk()
		db := open(t, small(disk))
		for _, name := range []string{"acme", "acme0", "acm"} {
			tenant := tenantNamed(t, db, name)
			must(t, errors.Join(tenant.SetLimit(ctx, lattice.DimensionKeys, 2), tenant.SetAlias(ctx, "live", "a"), tenant.SetAlias(ctx, "next", "unmade")))
			must(t, treeIn(t, tenant, "b").SetLimit(ctx, lattice.DimensionBytes, 100))
			cursorOf(t, treeIn(t, tenant, "live"), "reader")
			set(t, treeIn(t, tenant, "live"), "key", name)
			set(t, treeIn(t, tenant, "b"), "key", name)
			must(t, tenant.Pause(ctx))
		}
		acme := tenantNamed(t, db, "acme")
		held := treeIn(t, acme, "live")
		must(t, db.TenantDefaults().SetLimit(ctx, lattice.DimensionKeys, 3))
		must(t, errors.Join(db.DropTenant(ctx, "acme"), db.DropTenant(ctx, "acme"), db.DropTenant(ctx, "never")))
		if restart {
			db = reopen(t, db, small(disk))
			acme = tenantNamed(t, db, "acme")
			held = treeIn(t, acme, "live")
		}

		wantListed(t, db.Tenants, "[acm acme0]")
		wantListed(t, acme.Trees, "[]")
		wantListed(t, acme.Aliases, "map[]")
		wantAbsent(t, held, "key")
		wantAbsent(t, treeIn(t, acme, "a"), "key")
		wantEqual(t, "a dropped tree's limits", limitsOf(treeIn(t, acme, "b")), "")
		wantEqual(t, "cursors left", len(db.Status().Cursors), 2)
		for _, name := range []string{"acme0", "acm"} {
			wantValue(t, treeIn(t, tenantNamed(t, db, name), "live"), "key", name)
		}

		must(t, held.SetMany(ctx, numbered("k", 3, 1, 0)))
		wantListed(t, acme.Trees, "[live]")
		if u := usageOf(t, acme); u.Keys != 3 || u.Trees != 1 || limitsOf(acme) != "keys=3" {
			t.Errorf("the tenant that was created anew: %+v", u)
		}
	}
}

// This test measures the heap, so it runs alone.
func TestTenantsThatComeAndGoLeaveNothingBehind(t *testing.T) {
	reader := sdk.NewManualReader()
	onStage(t, withReader(reader), func(s *stage) {
		ctx := s.Context()
		must(s.T, s.db.TenantDefaults().SetLimit(ctx, lattice.DimensionKeys, 1))
		must(s.T, s.db.TenantDefaults().SetLimit(ctx, lattice.DimensionOpsPerSecond, 100))
		churn := func(prefix string, tenants int) (heap int64, goroutines int, series []string) {
			for i := range tenants {
				tree := treeIn(s.T, tenantNamed(s.T, s.db, fmt.Sprint(prefix, i)), "a")
				set(s.T, tree, "key", "value")
				wantError(s.T, "a second key", tree.Set(ctx, "second", nil), lattice.ErrQuotaExceeded)
			}
			s.pass(time.Second)
			for i := range tenants {
				must(s.T, s.db.DropTenant(ctx, fmt.Sprint(prefix, i)))
				askForNothing(s, fmt.Sprint(prefix, "absent", i))
			}
			s.pass(time.Minute)
			wantListed(s.T, s.db.Tenants, "[]")
			series = slices.DeleteFunc(slices.Sorted(maps.Keys(gather(s.T, reader))), func(name string) bool { return strings.HasSuffix(name, "tree=events}") })
			// The disk is in memory too.
			return liveHeap() - bytesOnDisk(s.T, s.disk), runtime.NumGoroutine(), series
		}
		heap, goroutines, series := churn("first", 100)
		heapAfter, goroutinesAfter, seriesAfter := churn("more", effort(10_000, 500))
		if heapAfter-heap > 3*mib/2 || goroutinesAfter > goroutines || !slices.Equal(series, seriesAfter) {
			s.Errorf("the heap grew by %d bytes, goroutines from %d to %d, and series from %d to %d",
				heapAfter-heap, goroutines, goroutinesAfter, len(series), len(seriesAfter))
		}
	})
}

// askForNothing makes the calls that must not create a tenant or a tree.
func askForNothing(s *stage, name string) {
	ctx, tenant := s.Context(), tenantNamed(s.T, s.db, name)
	tree := treeIn(s.T, tenant, name)
	wantAbsent(s.T, tree, "key")
	wantEqual(s.T, "keys", usageOf(s.T, tenant).Keys, 0)
	must(s.T, tree.Delete(ctx, "key"))
	for _, err := range s.db.Signal().Watch(ctx, name) {
		must(s.T, err)
		break
	}
}

func bytesOnDisk(t *testing.T, disk vfs.FS) (bytes int64) {
	t.Helper()
	for _, file := range readFiles(t, disk, storeDir) {
		bytes += int64(len(file))
	}
	return bytes
}

// A nameSpace is the names of a tenant, or of no tenant.
type nameSpace interface {
	Tree(name string) (*lattice.Tree, error)
	Trees(ctx context.Context) ([]string, error)
	DropTree(ctx context.Context, name string, opts ...lattice.WriteOption) error
	SetAlias(ctx context.Context, alias, tree string) error
	DropAlias(ctx context.Context, alias string) error
	Aliases(ctx context.Context) (map[string]string, error)
}

// names is what one space should hold.
type names struct {
	nameSpace
	tenant  string
	trees   map[string]string // the value of each one's key
	aliases map[string]string
}

func TestNoNameReachesIntoAnotherTenant(t *testing.T) {
	t.Parallel()
	pieces := []string{"t", "t/", "a", "a/", "b", "/", "//", ".", "..", "../", "0", "%2F", `\`, " ", "∕", "\U0010ffff", "\x00", "\xff", "t/a/", "t/t/"}
	for seed := range uint64(effort(8, 2)) {
		rng, disk := rand.New(rand.NewPCG(seed, 0)), newDisk()
		db := open(t, patient(small(disk)))
		var pool []string
		for range 12 {
			pool = append(pool, pieces[rng.IntN(len(pieces))], pieces[rng.IntN(len(pieces))]+pieces[rng.IntN(len(pieces))])
		}
		all := []*names{{db, "", map[string]string{}, map[string]string{}}}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(append(pool[:6:6], "a", "a0", "a.", "t", "a/b", "")))) {
			if tenant, err := db.Tenant(name); wellFormed(name) && !strings.Contains(name, "/") {
				must(t, err)
				all = append(all, &names{tenant, name, map[string]string{}, map[string]string{}})
			} else {
				wantError(t, "tenant "+brief(name), err, lattice.ErrInvalid)
			}
		}
		for step := range 400 {
			n := all[rng.IntN(len(all))]
			n.act(t, db, rng.IntN(20), pool[rng.IntN(len(pool))], pool[rng.IntN(len(pool))], fmt.Sprint(seed, n.tenant, step))
		}
		for _, n := range all {
			n.audit(t, db, pool)
		}
		db = reopen(t, db, small(disk))
		for _, n := range all {
			if n.nameSpace = db; n.tenant != "" {
				n.nameSpace = tenantNamed(t, db, n.tenant)
			}
			n.audit(t, db, pool)
		}
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
}

func wellFormed(name string) bool {
	return name != "" && !strings.Contains(name, "\x00") && !strings.Contains(name, "\xff")
}

func (n *names) allows(name string) bool {
	return wellFormed(name) && (n.tenant != "" || !strings.HasPrefix(name, "t/"))
}

func (n *names) act(t *testing.T, db *lattice.DB, die int, name, other, value string) {
	t.Helper()
	var err error
	ctx, valid := t.Context(), n.allows(name)
	switch _, isTree := n.trees[name]; {
	case die < 10:
		var tree *lattice.Tree
		if tree, err = n.Tree(name); err == nil {
			set(t, tree, "key", value)
			n.trees[cmp.Or(n.aliases[name], name)] = value
		}
	case die < 15:
		if tenant, _ := lattice.SplitID(name); n.tenant == "" && tenant != "" && strings.HasPrefix(other, "t/"+tenant+"/") {
			return // An operator may give the ids of two trees of one tenant.
		}
		valid = valid && n.allows(other) && name != other && !isTree && n.aliases[other] == "" && !slices.Contains(slices.Collect(maps.Values(n.aliases)), name)
		if err = n.SetAlias(ctx, name, other); valid {
			n.aliases[name] = other
		}
	case die < 17:
		valid, err = valid && n.aliases[name] == "", n.DropTree(ctx, name)
		delete(n.trees, name)
	case die < 19 || n.tenant == "":
		err = n.DropAlias(ctx, name)
		delete(n.aliases, name)
	default:
		valid, err = true, db.DropTenant(ctx, n.tenant)
		clear(n.trees)
		clear(n.aliases)
	}
	if valid && err != nil || !valid && !errors.Is(err, lattice.ErrInvalid) {
		t.Errorf("action %d of tenant %q on %q and %q: %v", die, n.tenant, name, other, err)
	}
}

func (n *names) audit(t *testing.T, db *lattice.DB, pool []string) {
	t.Helper()
	wantListed(t, n.Trees, fmt.Sprint(slices.Sorted(maps.Keys(n.trees))))
	wantListed(t, n.Aliases, fmt.Sprint(n.aliases))
	for _, name := range pool {
		if !n.allows(name) {
			continue
		}
		tree, err := n.Tree(name)
		must(t, err)
		if tenant, own := lattice.SplitID(tree.Name()); tenant != n.tenant || own != name {
			t.Errorf("tree %q of tenant %q has the id %q", name, n.tenant, tree.Name())
		}
		tree, err = db.TreeByID(tree.Name())
		must(t, err)
		if value, ok := n.trees[cmp.Or(n.aliases[name], name)]; ok {
			wantValue(t, tree, "key", value)
		} else {
			wantAbsent(t, tree, "key")
		}
	}
}
