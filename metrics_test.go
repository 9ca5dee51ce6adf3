package lattice_test

import (
	"fmt"
	"maps"
	"slices"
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
	onStage(t, withReader(reader), func(s *stage) {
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
			"lattice.wal.saturation.cause{cause=provider_failures,tenant=,tree=}":                                                    2,
			"lattice.wal.saturation.enabled{}":                                                                                       1,
			"lattice.admission.accepted{tenant=,tree=events}":                                                                        2, // with the one that met the fault
			"lattice.admission.queued{tenant=,tree=events}":                                                                          0,
			"lattice.wal.drain.lag{tenant=,tree=events}":                                                                             0,
		} {
			if value, ok := got[name]; !ok || value != want {
				s.Errorf("%s = %v (%v), want %v", name, value, ok, want)
			}
			delete(got, name)
		}
		maps.DeleteFunc(got, func(name string, value float64) bool {
			idle := strings.HasPrefix(name, "lattice.wal.saturation.cause") && strings.HasSuffix(name, "tree=}") && value == 0
			return idle || strings.HasPrefix(name, "lattice.store.")
		})
		wantEqual(s.T, "other series", fmt.Sprint(got), "map[]")

		fault.Heal()
		must(s.T, s.db.DropTree(s.Context(), "events"))
		s.pass(5 * time.Second)
		for name := range gather(s.T, reader) {
			histogram := strings.HasPrefix(name, "lattice.wal.flush.latency") || strings.HasPrefix(name, "lattice.admission.queue.wait")
			if strings.HasSuffix(name, "tree=events}") && !histogram {
				s.Errorf("%s outlives its tree", name)
			}
		}
	})
}

// wantAdmission compares the series of usage, limits and refusals with some lines.
func wantAdmission(t *testing.T, reader sdk.Reader, want ...string) {
	t.Helper()
	var got []string
	for name, value := range gather(t, reader) {
		if name, ok := strings.CutPrefix(name, "lattice.admission."); ok && strings.Contains(name, "dimension=") {
			got = append(got, fmt.Sprint(name, " ", value))
		}
	}
	slices.Sort(got)
	wantEqual(t, "series", "\n"+strings.Join(got, "\n"), "\n"+strings.Join(want, "\n"))
}

func withReader(reader sdk.Reader) func(*lattice.Options) {
	return func(o *lattice.Options) { o.MeterProvider = sdk.NewMeterProvider(sdk.WithReader(reader)) }
}

func TestInstrumentsFollowACapFromAdvisoryToEnforced(t *testing.T) {
	reader := sdk.NewManualReader()
	onStage(t, withReader(reader), func(s *stage) {
		ctx, live := s.Context(), treeOf(s.T, s.db, "live")
		must(s.T, s.db.SetAlias(ctx, "live", "events"))
		wantAdmission(s.T, reader)
		must(s.T, live.SetAdvisoryLimit(ctx, lattice.DimensionKeys, 1))
		set(s.T, live, "key", "value")
		must(s.T, live.SetLimit(ctx, lattice.DimensionKeys, 2))
		wantError(s.T, "a third key", live.Set(ctx, "third", nil), lattice.ErrQuotaExceeded)
		wantAdmission(s.T, reader,
			"limit{dimension=keys,mode=advisory,tenant=,tree=events} 1",
			"limit{dimension=keys,mode=enforced,tenant=,tree=events} 2",
			"rejected{dimension=keys,tenant=,tree=events} 1",
			"usage{dimension=bytes,tenant=,tree=events} 18",
			"usage{dimension=keys,tenant=,tree=events} 2",
			"would_reject{dimension=keys,tenant=,tree=events} 1")
		must(s.T, s.db.DropTree(ctx, "events"))
		wantAdmission(s.T, reader)
	})
}

func TestInstrumentsCountEachOfATenantsRefusalsOnce(t *testing.T) {
	reader := sdk.NewManualReader()
	onStage(t, nil, func(s *stage) {
		ctx := s.Context()
		s.limited(lattice.DimensionTrees, 1)
		s.limited(lattice.DimensionMemory, 100)
		_, tree := s.limited(opsRate, 1)
		set(s.T, tree, "key", "value")

		// A tree that has taken no write since Open has its refusals reported too.
		opts := small(s.disk)
		withReader(reader)(opts)
		db := reopen(s.T, s.db, opts)
		acme := tenantNamed(s.T, db, "acme")
		tree = treeIn(s.T, acme, "a")
		wantValue(s.T, tree, "key", "value")
		wantError(s.T, "a read", errOf(tree.Get(ctx, "key")), lattice.ErrQuotaExceeded)
		wantError(s.T, "a write", tree.Set(ctx, "key", nil), lattice.ErrQuotaExceeded)
		wantError(s.T, "a large write", tree.Set(ctx, "key", noise(0, 100)), lattice.ErrTooLarge)
		wantError(s.T, "a second tree", treeIn(s.T, acme, "b").Set(ctx, "key", nil), lattice.ErrQuotaExceeded)
		must(s.T, acme.Pause(ctx))
		wantError(s.T, "a paused write", tree.Set(ctx, "key", nil), lattice.ErrPaused)
		wantAdmission(s.T, reader,
			"limit{dimension=memory,mode=enforced,tenant=acme,tree=} 100",
			"limit{dimension=ops-per-second,mode=enforced,tenant=acme,tree=} 1",
			"limit{dimension=trees,mode=enforced,tenant=acme,tree=} 1",
			"rejected{dimension=memory,tenant=acme,tree=t/acme/a} 1",
			"rejected{dimension=ops-per-second,tenant=acme,tree=t/acme/a} 2",
			"rejected{dimension=paused,tenant=acme,tree=t/acme/a} 1",
			"rejected{dimension=trees,tenant=acme,tree=} 1",
			"usage{dimension=memory,tenant=acme,tree=} 8",
			"usage{dimension=ops-per-second,tenant=acme,tree=} 1",
			"usage{dimension=trees,tenant=acme,tree=} 1")
		must(s.T, db.DropTenant(ctx, "acme"))
		wantAdmission(s.T, reader)
	})
}
