package lattice

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/feed"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/internal/store"
)

// instruments is what a DB reports to OpenTelemetry. All but the histograms are
// read when they are collected, so they cost a write nothing, and a tree's series
// end when it is dropped.
type instruments struct {
	pipeline     *commit.Pipeline
	store        *store.Store
	registration metric.Registration

	state, cause, signalOn, queued, used, limit, paused, cursors metric.Int64ObservableGauge
	headroom, reserve, recent, tables, debt                      metric.Int64ObservableGauge
	transitions, accepted, rejected, wouldReject, paced          metric.Int64ObservableCounter
	timeInState                                                  metric.Float64ObservableCounter
	lag, cursorLag                                               metric.Float64ObservableGauge
	queueWait, flushLatency                                      metric.Float64Histogram
}

func newInstruments(provider metric.MeterProvider, pipeline *commit.Pipeline, contents *store.Store) (*instruments, error) {
	var (
		m           = provider.Meter("github.com/lattice-kv/lattice")
		unit, about = metric.WithUnit, metric.WithDescription
		observed    []metric.Observable
		errs        []error
	)
	keep := func(o metric.Observable, err error) { observed, errs = append(observed, o), append(errs, err) }
	gauge := func(name, in, text string) metric.Int64ObservableGauge {
		g, err := m.Int64ObservableGauge(name, unit(in), about(text))
		keep(g, err)
		return g
	}
	counter := func(name, in, text string) metric.Int64ObservableCounter {
		c, err := m.Int64ObservableCounter(name, unit(in), about(text))
		keep(c, err)
		return c
	}
	lag := func(name, text string) metric.Float64ObservableGauge {
		g, err := m.Float64ObservableGauge(name, unit("s"), about(text))
		keep(g, err)
		return g
	}
	histogram := func(name, text string) metric.Float64Histogram {
		h, err := m.Float64Histogram(name, unit("s"), about(text),
			metric.WithExplicitBucketBoundaries(.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10))
		errs = append(errs, err)
		return h
	}
	in := &instruments{
		pipeline:     pipeline,
		store:        contents,
		state:        gauge("lattice.wal.saturation.state", "{state}", "0 healthy, 1 throttled, 2 saturated"),
		cause:        gauge("lattice.wal.saturation.cause", "{state}", "The state that a cause calls for"),
		signalOn:     gauge("lattice.wal.saturation.enabled", "", "0 if the signal is off, and otherwise 1"),
		transitions:  counter("lattice.wal.saturation.transitions", "{transition}", "Changes of state"),
		lag:          lag("lattice.wal.drain.lag", "How far behind the slowest fresh consumer is"),
		flushLatency: histogram("lattice.wal.flush.latency", "Appends that carried the tree's writes"),
		queueWait:    histogram("lattice.admission.queue.wait", "Time from a write's arrival to its turn"),
		queued:       gauge("lattice.admission.queued", "By", "Writes that wait at the gate or in the queue"),
		accepted:     counter("lattice.admission.accepted", "{write}", "Writes given a place in the log; a batch is one"),
		rejected:     counter("lattice.admission.rejected", "{call}", "Calls refused"),
		paced:        counter("lattice.admission.paced", "{write}", "Writes drawn out while throttled"),
		wouldReject:  counter("lattice.admission.would_reject", "{call}", "Calls that passed an advisory limit"),
		used:         gauge("lattice.admission.usage", "", "Usage of a dimension; an upper bound while writes are being counted"),
		limit:        gauge("lattice.admission.limit", "", "The limit on a dimension"),
		paused:       gauge("lattice.admission.paused", "", "1 for a tenant that is paused"),
		cursors:      gauge("lattice.feed.cursors", "{cursor}", "Cursors that are current, behind, abandoned or past a gap"),
		cursorLag:    lag("lattice.feed.lag", "How far behind the slowest cursor is, fresh or not"),
		headroom:     gauge("lattice.disk.headroom", "By", "Free space above the reserve"),
		reserve:      gauge("lattice.disk.reserve", "By", "The free space at which only deletes pass"),
		recent:       gauge("lattice.store.recent", "By", "Memory taken by writes that are not yet in tables"),
		tables:       gauge("lattice.store.tables", "By", "The size of the tables"),
		debt:         gauge("lattice.store.compaction.debt", "By", "An estimate of what compaction has yet to write"),
	}
	var err error
	in.timeInState, err = m.Float64ObservableCounter("lattice.wal.saturation.time", unit("s"), about("Time spent in each state"))
	keep(in.timeInState, err)
	in.registration, err = m.RegisterCallback(in.observe, observed...)
	return in, errors.Join(append(errs, err)...)
}

// Close ends the reports.
func (in *instruments) Close() error {
	if in.registration == nil {
		return nil
	}
	return in.registration.Unregister()
}

// An owner is whose series it is: a tree's, a whole tenant's or, with neither, nobody's.
type owner struct{ tree, tenant string }

func (o owner) with(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(append(more, attribute.String("tree", o.tree), attribute.String("tenant", o.tenant))...))
}

func treeAttributes(tree string, more ...attribute.KeyValue) metric.MeasurementOption {
	return owner{tree, commit.TenantOf(tree)}.with(more...)
}

func (in *instruments) observe(_ context.Context, o metric.Observer) error {
	r := in.pipeline.Report()
	in.observeStore(o, &r)
	// An SDK folds series past its limit into one, so those in trouble go first.
	trees := r.Trees[1:]
	in.observeRefusals(o, &r.Trees[0])
	slices.SortFunc(trees, func(a, b commit.TreeReport) int {
		return cmp.Or(cmp.Compare(b.Verdict.State, a.Verdict.State), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(r.Tenants, func(a, b commit.TenantReport) int { return cmp.Compare(a.Name, b.Name) })
	for i := range r.Tenants {
		tn := &r.Tenants[i]
		in.observeQuotas(o, owner{tenant: tn.Name}, &tn.Quotas)
		in.observeExcesses(o, owner{tenant: tn.Name}, &tn.Strays)
		if tn.Quotas.Rules.Paused {
			o.ObserveInt64(in.paused, 1, owner{tenant: tn.Name}.with())
		}
	}
	for i := range trees {
		in.observeTree(o, &trees[i])
		in.observeCauses(o, &trees[i], &r.Trees[0].Verdict)
		in.observeCursors(o, &trees[i])
	}
	return nil
}

// observeStore reports what is no one tree's.
func (in *instruments) observeStore(o metric.Observer, r *commit.Report) {
	if r.Disk.Reserve > 0 {
		o.ObserveInt64(in.headroom, r.Disk.Free-r.Disk.Reserve)
		o.ObserveInt64(in.reserve, r.Disk.Reserve)
	}
	if r.SignalOff {
		o.ObserveInt64(in.signalOn, 0)
	} else {
		o.ObserveInt64(in.signalOn, 1)
	}
	for cause := CauseNone + 1; cause < saturation.Causes; cause++ {
		o.ObserveInt64(in.cause, int64(r.Trees[0].Verdict.Conditions[cause].State), owner{}.with(attribute.String("cause", cause.String())))
	}
	b := in.store.Backlog()
	o.ObserveInt64(in.recent, b.ActiveBytes+b.SealedBytes)
	o.ObserveInt64(in.tables, b.TableBytes)
	o.ObserveInt64(in.debt, b.Debt)
}

// observeCauses leaves out those of the whole store, so that one bad disk is one series.
func (in *instruments) observeCauses(o metric.Observer, t *commit.TreeReport, shared *saturation.Verdict) {
	for cause, own := range t.Verdict.Conditions {
		if own.State > shared.Conditions[cause].State {
			o.ObserveInt64(in.cause, int64(own.State), treeAttributes(t.Name, attribute.String("cause", Cause(cause).String())))
		}
	}
}

func (in *instruments) observeCursors(o metric.Observer, t *commit.TreeReport) {
	if len(t.Cursors) == 0 {
		return
	}
	counts := map[string]int64{}
	for _, c := range t.Cursors {
		counts[standing(c)]++
	}
	for status, n := range counts {
		o.ObserveInt64(in.cursors, n, treeAttributes(t.Name, attribute.String("status", status)))
	}
	o.ObserveFloat64(in.cursorLag, t.Cursors[0].Lag.Seconds(), treeAttributes(t.Name))
}

// standing returns a cursor's status. One that is behind and not fresh has been abandoned.
func standing(c feed.Holder) string {
	switch {
	case c.Lost:
		return "gap"
	case !c.Behind:
		return "current"
	case c.Fresh:
		return "behind"
	}
	return "abandoned"
}

// observeQuotas reports the dimensions that have a limit, and keys and bytes if they are counted.
func (in *instruments) observeQuotas(o metric.Observer, who owner, r *commit.QuotaReport) {
	for d := range Dimension(quota.Dimensions) {
		dimension := attribute.String("dimension", d.String())
		if d <= DimensionBytes && r.Counted || d > DimensionBytes && r.Rules.Has(d) {
			o.ObserveInt64(in.used, r.Used[d], who.with(dimension))
		}
		if n := r.Rules.Enforced[d]; n != Unlimited {
			o.ObserveInt64(in.limit, n, who.with(dimension, attribute.String("mode", "enforced")))
		}
		if n := r.Rules.Advisory[d]; n != Unlimited {
			o.ObserveInt64(in.limit, n, who.with(dimension, attribute.String("mode", "advisory")))
		}
	}
}

func (in *instruments) observeExcesses(o metric.Observer, who owner, counts *commit.QuotaCounts) {
	for d := range Dimension(quota.Dimensions) {
		dimension := attribute.String("dimension", d.String())
		if n := counts.Refused[d]; n > 0 {
			o.ObserveInt64(in.rejected, n, who.with(dimension))
		}
		if n := counts.WouldRefuse[d]; n > 0 {
			o.ObserveInt64(in.wouldReject, n, who.with(dimension))
		}
	}
	if counts.Paused > 0 {
		o.ObserveInt64(in.rejected, counts.Paused, who.with(attribute.String("dimension", "paused")))
	}
}

func (in *instruments) observeTree(o metric.Observer, t *commit.TreeReport) {
	tree, text := treeAttributes(t.Name), attribute.String
	o.ObserveInt64(in.state, int64(t.Verdict.State), tree)
	o.ObserveFloat64(in.lag, t.Lag.Seconds(), tree)
	o.ObserveInt64(in.queued, t.QueuedBytes, tree)
	o.ObserveInt64(in.accepted, t.Accepted, tree)
	o.ObserveInt64(in.paced, t.Paced, tree)
	for state, d := range t.TimeIn {
		if d > 0 {
			o.ObserveFloat64(in.timeInState, d.Seconds(), treeAttributes(t.Name, text("state", State(state).String())))
		}
	}
	for k, n := range t.Transitions {
		o.ObserveInt64(in.transitions, n, treeAttributes(t.Name,
			text("state", k.New.String()), text("previous_state", k.Previous.String()), text("cause", k.Cause.String())))
	}
	in.observeQuotas(o, owner{t.Name, t.Tenant}, &t.Quotas)
	in.observeRefusals(o, t)
}

func (in *instruments) observeRefusals(o metric.Observer, t *commit.TreeReport) {
	in.observeExcesses(o, owner{t.Name, t.Tenant}, &t.Quotas.QuotaCounts)
	text := attribute.String
	for source, n := range t.Refused {
		if n > 0 {
			o.ObserveInt64(in.rejected, n, treeAttributes(t.Name,
				text("dimension", "saturation"), text("source", strings.ReplaceAll(Source(source).String(), " ", "_"))))
		}
	}
}

// A recorder feeds the histograms for the tree that a name last led to.
type recorder struct {
	tree    string
	options []metric.RecordOption
}

func (t *Tree) record(ctx context.Context, receipt commit.Receipt) {
	// A histogram's series never ends, and tenants come and go. So their trees share one.
	tree := receipt.Tree
	if commit.TenantOf(tree) != "" {
		tree = ""
	}
	in, r := t.db.instruments, t.recorder.Load()
	if r == nil || r.tree != tree {
		r = &recorder{tree, []metric.RecordOption{treeAttributes(tree)}}
		t.recorder.Store(r)
	}
	in.queueWait.Record(ctx, receipt.Queued.Seconds(), r.options...)
	if receipt.Flush > 0 {
		in.flushLatency.Record(ctx, receipt.Flush.Seconds(), r.options...)
	}
}
