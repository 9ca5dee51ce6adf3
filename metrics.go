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
	"github.com/lattice-kv/lattice/internal/quota"
)

// instruments is what a DB reports to OpenTelemetry. All but the histograms are
// read when they are collected, so they cost a write nothing, and a tree's series
// end when it is dropped.
type instruments struct {
	pipeline     *commit.Pipeline
	registration metric.Registration

	state, headroom, used, limit              metric.Int64ObservableGauge
	transitions, rejected, wouldReject, paced metric.Int64ObservableCounter
	timeInState                               metric.Float64ObservableCounter
	lag                                       metric.Float64ObservableGauge
	queueWait, flushLatency                   metric.Float64Histogram
}

func newInstruments(provider metric.MeterProvider, pipeline *commit.Pipeline) (*instruments, error) {
	m, in := provider.Meter("github.com/lattice-kv/lattice"), &instruments{pipeline: pipeline}
	unit, about := metric.WithUnit, metric.WithDescription
	seconds := metric.WithExplicitBucketBoundaries(.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10)
	var errs [13]error
	in.state, errs[0] = m.Int64ObservableGauge("lattice.wal.saturation.state", unit("{state}"), about("0 healthy, 1 throttled, 2 saturated"))
	in.transitions, errs[1] = m.Int64ObservableCounter("lattice.wal.saturation.transitions", unit("{transition}"), about("Changes of state"))
	in.timeInState, errs[2] = m.Float64ObservableCounter("lattice.wal.saturation.time", unit("s"), about("Time spent in each state"))
	in.lag, errs[3] = m.Float64ObservableGauge("lattice.wal.drain.lag", unit("s"), about("How far behind the slowest fresh consumer is"))
	in.flushLatency, errs[4] = m.Float64Histogram("lattice.wal.flush.latency", unit("s"), about("Appends that carried the tree's writes"), seconds)
	in.queueWait, errs[5] = m.Float64Histogram("lattice.admission.queue.wait", unit("s"), about("Time from a write's arrival to its turn"), seconds)
	in.rejected, errs[6] = m.Int64ObservableCounter("lattice.admission.rejected", unit("{call}"), about("Calls refused"))
	in.paced, errs[7] = m.Int64ObservableCounter("lattice.admission.paced", unit("{write}"), about("Writes drawn out while throttled"))
	in.headroom, errs[8] = m.Int64ObservableGauge("lattice.disk.headroom", unit("By"), about("Free space above the reserve"))
	in.wouldReject, errs[9] = m.Int64ObservableCounter("lattice.admission.would_reject", unit("{call}"), about("Calls that passed an advisory limit"))
	in.used, errs[10] = m.Int64ObservableGauge("lattice.admission.usage", about("Usage of a dimension; an upper bound while writes are being counted"))
	in.limit, errs[11] = m.Int64ObservableGauge("lattice.admission.limit", about("The limit on a dimension"))
	in.registration, errs[12] = m.RegisterCallback(in.observe,
		in.state, in.transitions, in.timeInState, in.lag, in.rejected, in.paced, in.headroom, in.wouldReject, in.used, in.limit)
	return in, errors.Join(errs[:]...)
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
	if r.Disk.Reserve > 0 {
		o.ObserveInt64(in.headroom, r.Disk.Free-r.Disk.Reserve)
	}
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
	}
	for i := range trees {
		in.observeTree(o, &trees[i])
	}
	return nil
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
