package lattice_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/lattice-kv/lattice"
)

// gather returns each series by its name and attributes. A histogram gives its count.
func gather(t *testing.T, reader sdk.Reader) map[string]float64 {
	t.Helper()
	var data metricdata.ResourceMetrics
	must(t, reader.Collect(t.Context(), &data))
	series := map[string]float64{}
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			add := func(set attribute.Set, value float64) {
				series[fmt.Sprintf("%s{%s}", m.Name, set.Encoded(attribute.DefaultEncoder()))] = value
			}
			switch d := m.Data.(type) {
			case metricdata.Gauge[int64]:
				addPoints(d.DataPoints, add)
			case metricdata.Gauge[float64]:
				addPoints(d.DataPoints, add)
			case metricdata.Sum[int64]:
				addPoints(d.DataPoints, add)
			case metricdata.Sum[float64]:
				addPoints(d.DataPoints, add)
			case metricdata.Histogram[float64]:
				for _, p := range d.DataPoints {
					add(p.Attributes, float64(p.Count))
				}
			}
		}
	}
	return series
}

func addPoints[N int64 | float64](points []metricdata.DataPoint[N], add func(attribute.Set, float64)) {
	for _, p := range points {
		add(p.Attributes, float64(p.Value))
	}
}

func TestInstrumentsFollowAnOutage(t *testing.T) {
	reader := sdk.NewManualReader()
	onStage(t, func(o *lattice.Options) { o.MeterProvider = sdk.NewMeterProvider(sdk.WithReader(reader)) }, func(s *stage) {
		fault := s.breakLog()
		wantError(s.T, "a write", s.tree.Set(s.Context(), "key", nil), lattice.ErrSaturated)
		wantError(s.T, "a first write", treeOf(s.T, s.db, "absent").Set(s.Context(), "key", nil, lattice.NoWait()), lattice.ErrSaturated)
		got := gather(s.T, reader)
		for name, want := range map[string]float64{
			"lattice.wal.saturation.state{tenant=,tree=events}":                                                                      2,
			"lattice.wal.saturation.transitions{cause=provider_failures,previous_state=healthy,state=saturated,tenant=,tree=events}": 1,
			"lattice.wal.saturation.time{state=healthy,tenant=,tree=events}":                                                         1,
			"lattice.wal.saturation.time{state=saturated,tenant=,tree=events}":                                                       5,
			"lattice.admission.rejected{dimension=saturation,source=gate,tenant=,tree=events}":                                       1,
			"lattice.admission.rejected{dimension=saturation,source=gate,tenant=,tree=}":                                             1,
			"lattice.admission.paced{tenant=,tree=events}":                                                                           0,
			"lattice.admission.queue.wait{tenant=,tree=events}":                                                                      1,
			"lattice.wal.flush.latency{tenant=,tree=events}":                                                                         1,
			"lattice.wal.drain.lag{tenant=,tree=events}":                                                                             0,
		} {
			if value, ok := got[name]; !ok || value != want {
				s.Errorf("%s = %v (%v), want %v", name, value, ok, want)
			}
			delete(got, name)
		}
		wantEqual(s.T, "other series", fmt.Sprint(got), "map[]")

		fault.Heal()
		must(s.T, s.db.DropTree(s.Context(), "events"))
		s.pass(5 * time.Second)
		for name := range gather(s.T, reader) {
			if strings.HasPrefix(name, "lattice.wal.saturation") {
				s.Errorf("%s outlives its tree", name)
			}
		}
	})
}
