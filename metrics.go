package lattice

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/lattice-kv/lattice/internal/commit"
)

// instruments is what a DB reports to OpenTelemetry. All but the histograms are
// read when they are collected, so they cost a write nothing, and a tree's series
// end when it is dropped.
type instruments struct {
	pipeline     *commit.Pipeline
	registration metric.Registration

	state, headroom              metric.Int64ObservableGauge
	transitions, rejected, paced metric.Int64ObservableCounter
	timeInState                  metric.Float64ObservableCounter
	lag                          metric.Float64ObservableGauge
	queueWait, flushLatency      metric.Float64Histogram
}

func newInstruments(provider metric.MeterProvider, pipeline *commit.Pipeline) (*instruments, error) {
	m, in := provider.Meter("github.com/lattice-kv/lattice"), &instruments{pipeline: pipeline}
	unit, about := metric.WithUnit, metric.WithDescription
	seconds := metric.WithExplicitBucketBoundaries(.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10)
	var errs [10]error
	in.state, errs[0] = m.Int64ObservableGauge("lattice.wal.saturation.state", unit("{state}"), about("0 healthy, 1 throttled, 2 saturated"))
	in.transitions, errs[1] = m.Int64ObservableCounter("lattice.wal.saturation.transitions", unit("{transition}"), about("Changes of state"))
	in.timeInState, errs[2] = m.Float64ObservableCounter("lattice.wal.saturation.time", unit("s"), about("Time spent in each state"))
	in.lag, errs[3] = m.Float64ObservableGauge("lattice.wal.drain.lag", unit("s"), about("How far behind the slowest fresh consumer is"))
	in.flushLatency, errs[4] = m.Float64Histogram("lattice.wal.flush.latency", unit("s"), about("Appends that carried the tree's writes"), seconds)
	in.queueWait, errs[5] = m.Float64Histogram("lattice.admission.queue.wait", unit("s"), about("Time from a write's arrival to its turn"), seconds)
	in.rejected, errs[6] = m.Int64ObservableCounter("lattice.admission.rejected", unit("{write}"), about("Writes refused"))
	in.paced, errs[7] = m.Int64ObservableCounter("lattice.admission.paced", unit("{write}"), about("Writes drawn out while throttled"))
	in.headroom, errs[8] = m.Int64ObservableGauge("lattice.disk.headroom", unit("By"), about("Free space above the reserve"))
	in.registration, errs[9] = m.RegisterCallback(in.observe, in.state, in.transitions, in.timeInState, in.lag, in.rejected, in.paced, in.headroom)
	return in, errors.Join(errs[:]...)
}

// Close ends the reports.
func (in *instruments) Close() error {
	if in.registration == nil {
		return nil
	}
	return in.registration.Unregister()
}

// treeAttributes names a tree, which belongs to no tenant.
func treeAttributes(tree string, more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(append(more, attribute.String("tree", tree), attribute.String("tenant", ""))...))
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
	for i := range trees {
		in.observeTree(o, &trees[i])
	}
	return nil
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
	in.observeRefusals(o, t)
}

func (in *instruments) observeRefusals(o metric.Observer, t *commit.TreeReport) {
	text := attribute.String
	for source, n := range t.Refused {
		if n > 0 {
			o.ObserveInt64(in.rejected, n, treeAttributes(t.Name,
				text("dimension", "saturation"), text("source", strings.ReplaceAll(Source(source).String(), " ", "_"))))
		}
	}
}

// A recorder feeds the histograms for one tree.
type recorder struct {
	once sync.Once
	tree []metric.RecordOption
}

func (t *Tree) record(ctx context.Context, receipt commit.Receipt) {
	in, r := t.db.instruments, &t.recorder
	r.once.Do(func() { r.tree = []metric.RecordOption{treeAttributes(t.Name())} })
	in.queueWait.Record(ctx, receipt.Queued.Seconds(), r.tree...)
	if receipt.Flush > 0 {
		in.flushLatency.Record(ctx, receipt.Flush.Seconds(), r.tree...)
	}
}
