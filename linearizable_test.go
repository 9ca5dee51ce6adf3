package lattice_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"flag"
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

	"github.com/anishathalye/porcupine"

	"github.com/lattice-kv/lattice"
)

var historySeeds = flag.Uint64("linearizable.seeds", effort[uint64](16, 8), "how many concurrent histories to check")

// TestHistoriesAreLinearizable has clients race on a few keys, in virtual time, through
// cancellations, failed and hung syncs and power cuts. A seed fixes their calls and the
// options. It cannot fix the order of goroutines, so a failure may need -count to show again.
func TestHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	for seed := range *historySeeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			r := &trial{seed: seed, large: seed&1 != 0, capped: seed&2 != 0, ofTenant: seed&4 != 0, slowDisk: seed%3 == 0}
			synctest.Test(t, r.run)
			if verdict := r.verdict(); verdict != porcupine.Ok {
				slices.SortFunc(r.deeds, func(a, b *deed) int { return cmp.Compare(a.called, b.called) })
				for _, d := range r.deeds {
					if d.called <= r.reached && d.returned > r.reached-150 {
						t.Log(d)
					}
				}
				t.Errorf("the verdict on %d calls is %s, and the last above are where it stuck", len(r.deeds), verdict)
			}
		})
	}
}

// A trial makes one history.
type trial struct {
	t    *testing.T
	seed uint64
	// Large values put a batch in fragments. Without a slow disk, time passes only in faults.
	large, capped, ofTenant, slowDisk bool

	clock atomic.Int64

	mu sync.Mutex
	chronicle
	doubts []*deed // those that may land yet
}

// A life is a store from Open to a power cut. It runs on after that, but counts for nothing.
type life struct {
	db    *lattice.DB
	names interface {
		batcher
		snapshotter
	}
	trees [len(gridTrees)]*lattice.Tree
	calls atomic.Int64 // that are left before the cut is near
	over  atomic.Bool
}

type client struct {
	id, errands int
	rng         *rand.Rand
	seen        sightings
	pending     *errand
}

const trialClients, trialLives = 5, 4

func (r *trial) run(t *testing.T) {
	r.t, r.versions, r.maxKeys = t, map[int]lattice.Version{}, len(gridKeys)
	if r.maxKeysInAll = len(gridTrees) * len(gridKeys); r.capped {
		r.maxKeys--
	}
	if r.capped && r.ofTenant {
		r.maxKeysInAll = 2*r.maxKeys - 1
	}
	clients := make([]*client, trialClients)
	for i := range clients {
		clients[i] = &client{id: i, rng: rand.New(rand.NewPCG(r.seed, uint64(i))), seen: sightings{}}
	}
	m, rng := newMachine(), rand.New(rand.NewPCG(r.seed, trialClients))
	for range trialLives {
		l := r.open(m)
		l.calls.Store(effort[int64](200, 80))
		cut := r.afflict(m, l, rng)
		var running sync.WaitGroup
		for _, c := range clients {
			running.Go(func() {
				for !l.over.Load() && l.calls.Add(-1) > -100 && !t.Failed() {
					r.attempt(l, c)
				}
			})
		}
		running.Go(func() { r.fill(l) })
		running.Wait()
		m = cut()
		must(t, l.db.Close())
		r.endDoubts(r.clock.Add(1), r.clock.Add(1))
	}

	l := r.open(m)
	for _, c := range clients {
		for c.pending != nil && !t.Failed() {
			r.attempt(l, c)
		}
	}
	for c := clients[0]; !t.Failed(); {
		if c.pending = r.plan(c, "Snapshot", (*errand).snapshot); r.attempt(l, c) {
			break
		}
	}
	for _, tree := range l.trees {
		recount(t, tree)
	}
}

func (r *trial) open(m *machine) *life {
	l := &life{db: open(r.t, small(m))}
	limit := func(of subject, keys int) {
		if r.capped && r.clock.Load() == 0 {
			must(r.t, of.SetLimit(r.t.Context(), lattice.DimensionKeys, int64(keys)))
		}
	}
	if l.names = l.db; r.ofTenant {
		acme := tenantNamed(r.t, l.db, "acme")
		limit(acme, r.maxKeysInAll)
		l.names = acme
	}
	for i, name := range gridTrees {
		tree, err := l.names.Tree(name)
		must(r.t, err)
		limit(tree, r.maxKeys)
		l.trees[i] = tree
	}
	return l
}

// afflict makes the log unreliable, and cuts the power in the midst of some change to the disk. It
// returns the machine that is left, and cuts the power then if there was no such change.
func (r *trial) afflict(m *machine, l *life, rng *rand.Rand) (cut func() *machine) {
	percent, seed, changes := []int{0, 50, 100}[rng.IntN(3)], rng.Uint64(), rng.IntN(6)
	cut = sync.OnceValue(func() *machine {
		l.over.Store(true)
		return m.cutPower(percent, seed)
	})
	var mu sync.Mutex
	rng = rand.New(rand.NewPCG(seed, 0))
	m.before(func(c call) error {
		mu.Lock()
		if l.calls.Load() <= 0 {
			changes--
		}
		die, due := rng.IntN(100), changes < 0
		mu.Unlock()
		switch {
		case due:
			cut()
		case l.over.Load() || c.verb != "sync" || c.isDir || !strings.Contains(c.path, "/log/"):
		case die < 3:
			return errDisk
		case die < 4:
			time.Sleep(11 * time.Second) // past DispatchTimeout
		case die < 10:
			time.Sleep(20 * time.Millisecond)
		case r.slowDisk:
			time.Sleep(time.Millisecond)
		default:
			dawdle(die % 4)
		}
		return nil
	})
	return cut
}

func dawdle(turns int) {
	for range turns {
		runtime.Gosched()
	}
}

// fill keeps the keys falling into tables.
func (r *trial) fill(l *life) {
	tree, value := treeOf(r.t, l.db, "filler"), make([]byte, 28*kib)
	for range 100 {
		if l.over.Load() || l.calls.Load() <= 0 {
			return
		}
		if err := tree.Set(r.t.Context(), "filler", value); err != nil && !lattice.IsRefusal(err) && !errors.Is(err, lattice.ErrOutcomeUnknown) {
			r.t.Errorf("filling: %v", err)
		}
	}
}

func (r *trial) plan(c *client, name string, plan func(*errand)) *errand {
	c.errands++
	e := &errand{rng: c.rng, number: c.errands*trialClients + c.id, seen: &c.seen, value: make([]byte, 4)}
	if e.spot = (spot{c.rng.IntN(len(gridTrees)), c.rng.IntN(plainKeys)}); r.large && c.rng.IntN(2) == 0 {
		e.value = make([]byte, 18*kib)
	}
	binary.LittleEndian.PutUint32(e.value, uint32(e.number))
	e.what, e.holds = fmt.Sprintf("#%d %s %v", e.number, name, e.spot), map[spot]func(int) bool{}
	if plan(e); !e.reads && c.rng.IntN(3) == 0 {
		e.retried, e.options = true, []lattice.WriteOption{lattice.RequestID(fmt.Sprint(e.number))}
		e.note("with an id")
	}
	e.called = r.clock.Add(1)
	return e
}

// fickle returns a context that now and then ends early.
func fickle(ctx context.Context, rng *rand.Rand) (context.Context, context.CancelFunc) {
	switch die, turns := rng.IntN(12), rng.IntN(8); die {
	case 0:
		return context.WithTimeout(ctx, time.Duration(turns*turns)*time.Millisecond/2)
	case 1:
		ctx, cancel := context.WithCancel(ctx)
		go func() { dawdle(turns); cancel() }()
		return ctx, cancel
	case 2:
		ctx, cancel := context.WithCancel(ctx)
		timer := time.AfterFunc(time.Duration(turns*turns)*time.Millisecond/2, cancel)
		return ctx, func() { timer.Stop(); cancel() }
	}
	return context.WithCancel(ctx)
}

// attempt makes a client's next call, and reports whether it got an answer.
func (r *trial) attempt(l *life, c *client) (answered bool) {
	for c.pending == nil {
		if kind := errands[c.rng.IntN(len(errands))]; c.rng.IntN(6) < kind.weight {
			c.pending = r.plan(c, kind.name, kind.plan)
		}
	}
	e := c.pending
	ctx, cancel := fickle(r.t.Context(), c.rng)
	defer cancel()
	a := &attempt{ctx, l, l.trees[e.tree], e.options, sightings{}}
	began := time.Now()
	answer, err := e.run(a)
	over, now := l.over.Load(), r.clock.Add(1)
	mismatch, _ := errors.AsType[*lattice.MismatchError](err)
	// A predicate's key may change again and again, for a CallBudget that hung syncs use up.
	gaveUp := mismatch != nil && strings.Contains(e.what, "Where") && time.Since(began) >= 15*time.Second
	answered = err == nil || mismatch != nil && !gaveUp

	switch unknown := errors.Is(err, lattice.ErrOutcomeUnknown); {
	case !answered && !unknown && !lattice.IsRefusal(err) && !errors.Is(err, ctx.Err()) && !gaveUp:
		r.t.Errorf("%s: %v", e.what, err)
	case answered && !over:
		e.answer, e.mismatch, e.returned = answer, mismatch, now
		if err != nil {
			clear(a.saw)
		}
		maps.Copy(c.seen, a.saw)
		r.record(e, a.saw)
	case e.retried && (over || !errors.Is(err, lattice.ErrQuotaExceeded)): // A cap is asked only if there is no stored result.
		return false
	case !e.reads && (unknown || answered):
		e.unknown, e.returned = true, now
		r.record(e, nil)
	}
	c.pending = nil
	return answered
}

func (r *trial) record(e *errand, saw sightings) {
	if e.logs && !e.unknown && e.mismatch == nil {
		r.endDoubts(e.called, e.returned)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.deeds = append(r.deeds, &e.deed); e.unknown {
		r.doubts = append(r.doubts, &e.deed)
	}
	for _, s := range saw {
		if !r.mayHave(s.number, s.version) {
			r.t.Errorf("%s: #%d has version %v, and had %v", e.what, s.number, s.version, r.versions[s.number])
		}
		r.versions[s.number] = s.version
	}
}

// endDoubts is told of a write or a restart. A write in doubt never lands after one that is made later.
func (r *trial) endDoubts(called, returned int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.doubts = slices.DeleteFunc(r.doubts, func(d *deed) bool {
		if d.returned > called {
			return false
		}
		d.returned = returned
		return true
	})
}
