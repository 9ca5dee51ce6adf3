package commit

import (
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/feed"
	"github.com/lattice-kv/lattice/internal/notify"
	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/internal/space"
)

// Counts is what has happened to a tree since Open.
type Counts struct {
	Accepted, Paced int64
	Refused         [admit.Sources]int64
	Transitions     map[Transition]int64
	TimeIn          [saturation.States]time.Duration
}

// A Transition is a kind of change of state.
type Transition struct {
	Previous, New saturation.State
	Cause         saturation.Cause
}

func (t *tree) countTransition(c notify.Change, lasted time.Duration) {
	if t.counts.Transitions == nil {
		t.counts.Transitions = make(map[Transition]int64)
	}
	t.counts.Transitions[Transition{c.Previous, c.New, c.Cause}]++
	t.counts.TimeIn[c.Previous] += lasted
}

// A TreeReport is a tree at one moment.
type TreeReport struct {
	Name    string
	Tenant  string
	Exists  bool
	Quotas  QuotaReport
	Now     time.Duration // on the clock of the verdict's times
	Verdict saturation.Verdict
	Counts

	QueuedWrites int
	QueuedBytes  int64
	// RecentBytes is what it has written to the last two arenas, and OverShare says
	// that this makes it answer for the backlog.
	RecentBytes int64
	OverShare   bool

	Lag     time.Duration
	Cursors []feed.Holder
	// Laggards is the consumers that are over the threshold. The materialiser's
	// name is empty.
	Laggards []feed.Holder
}

// A TenantReport is a tenant at one moment.
type TenantReport struct {
	Name   string
	Quotas QuotaReport
	// Strays is the part of its counts that is of no tree.
	Strays QuotaCounts
}

// A Report is the pipeline, with each tree and tenant as of some moment while it was made.
type Report struct {
	State     saturation.State
	SignalOff bool
	// Trees begins with the unnamed tree, and leaves out those that have been
	// Healthy and unused since Open, unless they are counted.
	Trees          []TreeReport
	Tenants        []TenantReport
	LogErr, PinErr error
	Disk           space.Reading
	Transitions    []notify.Change
}

// Report describes the pipeline, without waiting for the disk.
func (p *Pipeline) Report() Report { return p.report(false) }

// Survey is Report, with every tree that exists.
func (p *Pipeline) Survey() Report { return p.report(true) }

func (p *Pipeline) report(all bool) Report {
	p.mu.Lock()
	s := &p.signal
	r := Report{
		State: p.Aggregate(), SignalOff: p.cfg.SampleInterval == Never,
		LogErr: s.logErr, PinErr: s.pinErr, Disk: p.disk.reading, Transitions: slices.Clone(s.history),
	}
	unnamed := p.reportLocked(&p.trees.unnamed, p.now())
	names, tenants := slices.Collect(maps.Values(p.trees.byName)), slices.Collect(maps.Values(p.trees.tenants))
	p.mu.Unlock()

	var trees []*tree
	inTurns(p, names, func(t *tree) {
		if all && t.exists.Load() && t.target.Load() == nil || p.reportsLocked(t) {
			trees = append(trees, t)
		}
	})
	r.Trees, r.Tenants = append(make([]TreeReport, 0, 1+len(trees)), unnamed), make([]TenantReport, 0, len(tenants))
	inTurns(p, trees, func(t *tree) { r.Trees = append(r.Trees, p.reportLocked(t, p.now())) })
	inTurns(p, tenants, func(tn *tenant) {
		if tn.exists.Load() {
			r.Tenants = append(r.Tenants, TenantReport{tn.name, p.tenantQuotasLocked(tn), tn.strays.read()})
		}
	})
	return r
}

// inTurns visits each under the pipeline's mutex, and lets writers have that between
// every so many.
func inTurns[T *tree | *tenant](p *Pipeline, all []T, visit func(T)) {
	for some := range slices.Chunk(all, 128) {
		p.mu.Lock()
		for _, one := range some {
			visit(one)
		}
		p.mu.Unlock()
		runtime.Gosched()
	}
}

// reportsLocked reports whether there is anything to say of a name.
func (p *Pipeline) reportsLocked(t *tree) bool {
	return t.target.Load() == nil && (t.record != 0 || t.counts.Transitions != nil || t.hasWaiters() || !t.lane.Idle() ||
		p.feeds.Len(t.id()) > 0 || t.account.Load() != nil ||
		t.counts.Refused != [admit.Sources]int64{} || t.quotaCounts.read() != QuotaCounts{})
}

// ReportTree describes one tree.
func (p *Pipeline) ReportTree(h *Handle) TreeReport {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.trees.find(h); t != nil {
		return p.reportLocked(t, p.now())
	}
	return TreeReport{Name: h.Name, Now: p.now(), Verdict: p.trees.unnamed.verdict}
}

func (p *Pipeline) reportLocked(t *tree, now time.Duration) TreeReport {
	r := TreeReport{
		Name: t.name, Tenant: TenantOf(t.name), Exists: t.exists.Load(), Quotas: p.treeQuotasLocked(t, now), Now: now, Verdict: t.verdict, Counts: t.counts,
		QueuedWrites: t.lane.Len(), QueuedBytes: t.lane.Bytes(),
		Lag: t.lag, Cursors: p.feeds.Holders(t.id(), t.policy.ConsumerFreshness, now),
	}
	r.Transitions = maps.Clone(r.Transitions)
	r.TimeIn[t.verdict.State] += now - max(t.verdict.Since, t.knownSince)
	r.RecentBytes, r.OverShare = p.queue.Share(&t.lane)
	if t.verdict.Has(saturation.CauseMaterialiserDrainLag) {
		r.Laggards = slices.DeleteFunc(p.laggardsLocked(t, now), func(h feed.Holder) bool { return h.Lag <= t.policy.Signal.DrainLagThreshold })
	}
	return r
}
