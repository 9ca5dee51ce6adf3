package lattice_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
)

var (
	modelSeed  = flag.Uint64("model.seed", 1, "the model test's first seed")
	modelSeeds = flag.Uint64("model.seeds", effort[uint64](24, 4), "how many seeds the model test runs")
	modelSteps = flag.Int("model.steps", 300, "how many steps the model test takes for each seed")
)

// A choice is one of several things to do, picked in proportion to its weight.
type choice[T any] struct {
	weight int
	value  T
}

// modelWrites are the ways to change the contents. Each is also tried inside
// scans and across power cuts.
var modelWrites = []choice[func(*model) mutation]{
	{40, func(m *model) mutation { return setOne(m.treeName(), m.key(), m.value()) }},
	{25, func(m *model) mutation { return setMany(m.treeName(), m.entries(1+m.rng.IntN(20))) }},
	{3, func(m *model) mutation { return setMany(m.treeName(), m.largeBatch()) }},
	{15, func(m *model) mutation { return deleteOne(m.treeName(), m.key()) }},
	{10, func(m *model) mutation { return deleteRange(m.treeName(), m.keyRange()) }},
	{2, func(m *model) mutation { return dropTree(m.treeName()) }},
}

// modelActions are the steps of a run.
var modelActions = []choice[func(*model)]{
	{100, func(m *model) { m.write(m.mutation()) }},
	{20, (*model).get},
	{10, (*model).getMany},
	{25, (*model).scan},
	{8, (*model).scanWhileWriting},
	{4, (*model).takeSnapshot},
	{12, (*model).readSnapshot},
	{4, (*model).listTrees},
	{2, (*model).meter},
	{12, (*model).followFeed},
	{1, (*model).dropCursor},
	{2, (*model).pipeline},
	{2, (*model).restart},
	{2, (*model).cutPower},
	{3, (*model).cutPowerDuringWrite},
}

// TestModel runs random operations, restarts and power cuts on a store and on
// plain maps, and requires that they agree. A seed fixes the options and every
// operation. It cannot fix when background work runs, so a failure that depends
// on that may need -count to show again.
func TestModel(t *testing.T) {
	t.Parallel()
	eachSeed(t, func(t *testing.T, seed uint64) {
		t.Helper()
		m := newModel(t, seed)
		defer m.explain(seed)
		m.open()
		for range *modelSteps {
			choose(m, modelActions)(m)
			m.checkUsage()
		}
		m.restart()
		m.close()
	})
}

func eachSeed(t *testing.T, run func(*testing.T, uint64)) {
	t.Helper()
	for i := range *modelSeeds {
		t.Run(fmt.Sprint("seed", *modelSeed+i), func(t *testing.T) {
			t.Parallel()
			run(t, *modelSeed+i)
		})
	}
}

// explain says how a run that failed got there, and how to replay it.
func (m *model) explain(seed uint64) {
	if m.t.Failed() {
		m.t.Logf("last steps:\n%s", strings.Join(m.history[max(0, len(m.history)-25):], "\n"))
		test, _, _ := strings.Cut(m.t.Name(), "/")
		m.t.Logf("replay with: go test -run '%s$' . -model.seed=%d -model.seeds=1 -model.steps=%d", test, seed, *modelSteps)
	}
	if m.db != nil {
		_ = m.db.Close() // Only a failed run leaves it open.
	}
}

type model struct {
	t       *testing.T
	rng     *rand.Rand
	history []string

	trees    []string
	prefixes []string // of keys
	// paces and samples are the choices of ThrottledPace and SampleInterval.
	paces, samples []time.Duration

	machine   *machine
	db        *lattice.DB
	want      contents
	newest    lattice.Version
	followers map[cursorName]*follower
	snapshots []heldSnapshot
}

func newModel(t *testing.T, seed uint64) *model {
	t.Helper()
	m := &model{t: t, rng: rand.New(rand.NewPCG(seed, 0)), machine: newMachine(), want: make(contents), followers: map[cursorName]*follower{}}
	// Names that begin with one another show up keys that leak between trees.
	m.trees = []string{"a", "ab", "a/", "é", strings.Repeat("a", lattice.MaxNameSize)}[:1+m.rng.IntN(5)]
	m.prefixes = []string{"", "", "\xff\xff", "user/0000000000/", strings.Repeat("p", 300)}[:1+m.rng.IntN(5)]
	m.paces, m.samples = []time.Duration{time.Millisecond, lattice.Off}, []time.Duration{0, time.Millisecond, lattice.Off}
	return m
}

func choose[T any](m *model, choices []choice[T]) T {
	total := 0
	for _, c := range choices {
		total += c.weight
	}
	n := m.rng.IntN(total)
	for ; n >= choices[0].weight; choices = choices[1:] {
		n -= choices[0].weight
	}
	return choices[0].value
}

func oneOf[T any](m *model, values ...T) T { return values[m.rng.IntN(len(values))] }

func (m *model) note(step string) { m.history = append(m.history, step) }

func (m *model) options() *lattice.Options {
	return &lattice.Options{
		FS:           m.machine,
		MemoryBudget: oneOf[int64](m, mib, mib, mib+12345, 2*mib, 8*mib),
		Saturation: lattice.SaturationOptions{
			SampleInterval:        oneOf(m, m.samples...),
			FlushLatencyThreshold: patience,
			DrainLagThreshold:     oneOf(m, 0, time.Millisecond),
			RecoveryReleaseBatch:  oneOf(m, 0, 1, lattice.Off),
		},
		Admission: lattice.AdmissionOptions{
			MaxPendingBatches: oneOf(m, 0, 1, 16),
			WaitBudget:        oneOf(m, 0, lattice.Off, lattice.Forever),
			CallBudget:        oneOf(m, patience, lattice.Forever),
			ThrottledPace:     oneOf(m, m.paces...),
		},
	}
}

func (m *model) treeName() string { return oneOf(m, m.trees...) }

// key draws from few enough keys that they are often met again.
func (m *model) key() string {
	key := oneOf(m, m.prefixes...)
	for range m.rng.IntN(4) {
		key += oneOf(m, "\x00", "\x01", "a", "b", "\xfe", "\xff")
	}
	return key
}

func (m *model) value() []byte {
	n := m.rng.IntN(choose(m, []choice[int]{{10, 1}, {60, 32}, {25, kib}, {5, 16 * kib}, {1, 200 * kib}}))
	if m.rng.IntN(4) == 0 {
		return bytes.Repeat([]byte{oneOf[byte](m, 0, 'v', 0xff)}, n)
	}
	return noise(m.rng.Uint64(), n)
}

// entries returns a batch in which keys often repeat.
func (m *model) entries(n int) []lattice.Entry {
	entries := make([]lattice.Entry, n)
	for i := range entries {
		entries[i] = lattice.Entry{Key: m.key(), Value: m.value()}
		if i > 0 && m.rng.IntN(8) == 0 {
			entries[i].Key = entries[m.rng.IntN(i)].Key
		}
	}
	return entries
}

// largeBatch returns a batch that, under the smaller budgets, goes to the log
// in fragments and fills the recent writes by itself.
func (m *model) largeBatch() []lattice.Entry {
	n := oneOf(m, 1, 8, 500)
	size := 260*kib + m.rng.IntN(300*kib)
	return append(numbered(m.key(), n, size/n, m.rng.Uint64()), m.entries(4)...)
}

func (m *model) keyRange() lattice.Range {
	r := lattice.Range{Reverse: m.rng.IntN(2) == 0}
	for _, bound := range []*string{&r.Prefix, &r.From, &r.To} {
		if m.rng.IntN(2) == 0 {
			*bound = m.key()
		}
	}
	if r.From > r.To && r.To != "" && m.rng.IntN(4) > 0 {
		r.From, r.To = r.To, r.From
	}
	return r
}

func (m *model) mutation() mutation { return choose(m, modelWrites)(m) }

func (m *model) write(w mutation) {
	m.note(w.String())
	m.want.write(m.t, m.db, w)
	m.tellFollowers(w.tree, m.learnVersion(w.tree))
}

// learnVersion reads the version of the batch just written, which must be the
// highest so far. From then on every read of that batch's keys must give it.
func (m *model) learnVersion(name string) (version lattice.Version) {
	for key, e := range m.want[name] {
		if !e.Version.IsZero() {
			continue
		}
		if version.IsZero() {
			got, err := treeOf(m.t, m.db, name).GetEntry(m.t.Context(), key)
			must(m.t, err)
			if got.Version.Compare(m.newest) <= 0 {
				m.t.Fatalf("key %s got version %v after %v", brief(key), got.Version, m.newest)
			}
			version, m.newest = got.Version, got.Version
		}
		e.Version = version
		m.want[name][key] = e
	}
	return version
}

// likelyKey returns a key that the tree holds, about half of the time.
func (m *model) likelyKey(name string) string {
	if len(m.want[name]) == 0 || m.rng.IntN(2) == 0 {
		return m.key()
	}
	return oneOf(m, slices.Sorted(maps.Keys(m.want[name]))...)
}

func (m *model) get() {
	name := m.treeName()
	key := m.likelyKey(name)
	m.note(fmt.Sprintf("%q: Get and GetEntry(%s)", name, brief(key)))
	tree := treeOf(m.t, m.db, name)
	value, getErr := tree.Get(m.t.Context(), key)
	entry, entryErr := tree.GetEntry(m.t.Context(), key)
	want, ok := m.want[name][key]
	if !ok {
		if !errors.Is(getErr, lattice.ErrNotFound) || !errors.Is(entryErr, lattice.ErrNotFound) {
			m.t.Fatalf("got %v and %v, want ErrNotFound", getErr, entryErr)
		}
		return
	}
	must(m.t, errors.Join(getErr, entryErr))
	must(m.t, diffEntry(entry, want))
	must(m.t, diffEntry(lattice.Entry{Key: key, Value: value, Version: want.Version}, want))
}

func (m *model) getMany() {
	name := m.treeName()
	keys := make([]string, m.rng.IntN(12))
	want := make(map[string][]byte)
	for i := range keys {
		keys[i] = m.likelyKey(name)
		if e, ok := m.want[name][keys[i]]; ok {
			want[e.Key] = e.Value
		}
	}
	m.note(fmt.Sprintf("%q: GetMany(%d keys)", name, len(keys)))
	got, err := treeOf(m.t, m.db, name).GetMany(m.t.Context(), keys)
	must(m.t, err)
	if !maps.EqualFunc(got, want, bytes.Equal) {
		m.t.Fatalf("GetMany(%q) gave %d entries that are not the %d expected", keys, len(got), len(want))
	}
}

func (m *model) scan() { m.scanWith(m.keyRange(), func(string) {}) }

// scanWhileWriting writes from inside a scan, which must see none of it.
func (m *model) scanWhileWriting() {
	r := oneOf(m, m.keyRange(), lattice.Range{}, lattice.Range{Reverse: true})
	writes, heavy := 1+m.rng.IntN(5), m.rng.IntN(5) == 0
	m.scanWith(r, func(name string) {
		if writes == 0 || m.rng.IntN(2) == 0 {
			return
		}
		writes--
		m.write(m.mutation())
		if heavy { // enough to send the recent writes under the scan to tables
			heavy = false
			for range 4 {
				m.write(setMany(name, m.largeBatch()))
			}
		}
	})
}

func (m *model) scanWith(r lattice.Range, inLoop func(tree string)) {
	name := m.treeName()
	want := m.want.scan(name, r)
	limit := -1
	if len(want) > 0 && m.rng.IntN(4) == 0 {
		limit = 1 + m.rng.IntN(len(want))
		want = want[:limit]
	}
	step := fmt.Sprintf("%q: Scan(%s), limit %d", name, briefRange(r), limit)
	m.note(step)
	var got []lattice.Entry
	for e, err := range treeOf(m.t, m.db, name).Scan(m.t.Context(), r) {
		must(m.t, err)
		if got = append(got, e); len(got) == limit {
			break
		}
		inLoop(name)
	}
	if err := diffEntries(got, want); err != nil {
		m.t.Fatalf("%s: %v", step, err)
	}
}

func (m *model) listTrees() {
	m.note("Trees")
	got, err := m.db.Trees(m.t.Context())
	must(m.t, err)
	if want := slices.Sorted(maps.Keys(m.want)); !slices.Equal(got, want) {
		m.t.Fatalf("Trees = %q, want %q", got, want)
	}
}

// meter gives a tree a limit that it will not reach, or takes it away.
func (m *model) meter() {
	name, limit := m.treeName(), oneOf(m, 1<<40, 1<<40, lattice.Unlimited)
	m.note(fmt.Sprintf("%q: SetLimit(bytes, %d)", name, limit))
	must(m.t, treeOf(m.t, m.db, name).SetLimit(m.t.Context(), lattice.DimensionBytes, limit))
	if m.want[name] == nil {
		m.want[name] = map[string]lattice.Entry{}
	}
}

func (m *model) checkUsage() {
	name := m.treeName()
	wantUsage(m.t, treeOf(m.t, m.db, name), slices.Collect(maps.Values(m.want[name])))
}

func (m *model) open() {
	opts := m.options()
	m.note(fmt.Sprintf("Open(budget %d, %+v, %+v)", opts.MemoryBudget, opts.Saturation, opts.Admission))
	// Nothing that a crash leaves is damage.
	_, err := lattice.Verify(m.t.Context(), storeDir, opts)
	if !errors.Is(err, fs.ErrNotExist) {
		must(m.t, err)
	}
	m.db, err = lattice.Open(storeDir, opts)
	must(m.t, err)
}

func (m *model) close() {
	db := m.db
	m.db = nil
	must(m.t, db.Close())
}

func (m *model) restart() {
	m.note("Close")
	m.close()
	m.open()
	wantContents(m.t, m.db, m.want)
}

func (m *model) unsyncedPercent() int { return oneOf(m, 0, 1+m.rng.IntN(99), 100) }

func (m *model) startOn(restarted *machine) {
	m.close()
	m.machine = restarted
	m.open()
}

func (m *model) cutPower() {
	percent := m.unsyncedPercent()
	m.note(fmt.Sprintf("power cut keeping %d%% of unsynced data", percent))
	m.startOn(m.machine.cutPower(percent, m.rng.Uint64()))
	wantContents(m.t, m.db, m.want)
}

// cutPowerDuring lets a call finish, and then starts again from some moment in it.
func (m *model) cutPowerDuring(what string, run func()) {
	percent, seed, calls := m.unsyncedPercent(), m.rng.Uint64(), m.rng.IntN(oneOf(m, 2, 12))
	m.note(fmt.Sprintf("power cut keeping %d%% of unsynced data, %d calls into %s", percent, calls, what))

	running := m.machine
	cut := sync.OnceValue(func() *machine { return running.cutPower(percent, seed) })
	var mu sync.Mutex
	running.before(func(call) error {
		mu.Lock()
		defer mu.Unlock()
		if calls--; calls == -1 {
			cut()
		}
		return nil
	})
	run()
	m.startOn(cut())
}

func (m *model) cutPowerDuringWrite() {
	w := oneOf(m, m.mutation(), setMany(m.treeName(), m.largeBatch()))
	m.cutPowerDuring(w.String(), func() { must(m.t, w.run(m.t.Context(), m.db)) })

	got, err := dump(m.t.Context(), m.db)
	must(m.t, err)
	whole := m.want.clone()
	w.apply(whole)
	if ifAbsent, ifWhole := m.want.diff(got), whole.diff(got); ifAbsent != nil && ifWhole != nil {
		m.t.Fatalf("the batch is neither absent (%v) nor whole (%v)", ifAbsent, ifWhole)
	}
	// Which of the two it was is a matter of timing. Writing it again keeps
	// the rest of the run a function of the seed.
	m.write(w)
}
