package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/server"
)

// finding waits for an overview that has a finding of some kind.
func finding(t *testing.T, db *client.DB, kind string) (o *pb.Overview, f *pb.Finding) {
	t.Helper()
	eventually(func() bool {
		o = must(db.Overview(t.Context(), nil))
		i := slices.IndexFunc(o.Findings, func(f *pb.Finding) bool { return f.Kind == kind })
		if i >= 0 {
			f = o.Findings[i]
		}
		return i >= 0
	})
	return o, f
}

func says(t *testing.T, f *pb.Finding, parts ...string) {
	t.Helper()
	text := f.What + "\n" + strings.Join(f.Who, "\n")
	for _, step := range f.Steps {
		text += "\n" + step.Purpose + ": " + step.Line
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestOverviewOfAFailingLog(t *testing.T) {
	t.Parallel()
	s := serve(t)
	admin := dial(t, s.GRPCAddr(), nil)
	equal(t, must(admin.Overview(t.Context(), nil)).Headline, "Nothing is wrong. There are no trees yet.")
	is(t, must(admin.TreeByID("t/acme/a")).Set(t.Context(), "k", nil), nil)
	is(t, must(admin.TreeByID("t/secret/hidden")).SetLimit(t.Context(), lattice.DimensionKeys, 7), nil)
	must(must(admin.TreeByID("t/secret/hidden")).Cursor(t.Context(), "covert"))
	tenant := dial(t, s.GRPCAddr(), &client.Options{Token: must(admin.CreateToken(t.Context(), client.RoleRead, "acme", "")).Secret})
	began, fault := time.Now(), s.saturate(t)

	o, f := finding(t, admin, "provider_failures")
	says(t, f, "The log cannot be written: ", ".log", "lattice backup FILE")
	equal(t, o.Headline, "Writes to all 3 trees are held up or refused.")
	equal(t, f.State, pb.State_STATE_SATURATED)
	equal(t, f.Since.AsTime().Before(began), false)

	o, f = finding(t, tenant, "provider_failures")
	says(t, f, "Ask the store's operator")
	equal(t, o.Headline, "Writes to the only tree are held up or refused.")
	for _, foreign := range []string{"secret", "hidden", "covert", "canary", ".log", "machine", "samples"} {
		if text := prototext.Format(o); strings.Contains(text, foreign) {
			t.Errorf("a tenant is told of %q:\n%s", foreign, text)
		}
	}

	fault.Heal()
	eventually(func() bool { o = must(admin.Overview(t.Context(), nil)); return o.Headline == "Nothing is wrong." })
	equal(t, o.Transitions[len(o.Transitions)-1].Why, "recovered")
	equal(t, len(must(admin.Overview(t.Context(), &pb.OverviewRequest{After: o.At})).Transitions), 0)
}

func TestOverviewNamesAFloodOverManyTrees(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.disk.SetBandwidth(2 << 20)
	ctx, stop := context.WithCancel(t.Context())
	var flooding sync.WaitGroup
	defer func() { stop(); s.disk.SetBandwidth(0); flooding.Wait() }()
	for i := range 100 {
		tree, value := must(s.DB().TreeByID(fmt.Sprint("t/-it's/", i%10))), make([]byte, 64<<10)
		flooding.Go(func() {
			for ctx.Err() == nil {
				if pause, refused := lattice.RetryAfter(tree.Set(ctx, "k", value)); refused {
					time.Sleep(min(pause, 50*time.Millisecond))
				}
			}
		})
	}
	db := dial(t, s.GRPCAddr(), nil)
	var f *pb.Finding
	eventually(func() bool {
		_, f = finding(t, db, "admission_depth")
		return strings.Contains(f.Who[0], "through 10 trees")
	})
	says(t, f, `Tenant "-it's"`, `lattice tenant pause -- '-it'\''s'`, `lattice quota set --tenant '-it'\''s' bytes-per-second=SIZE`)
	equal(t, len(f.Who), 1)
	eventually(func() bool {
		return slices.ContainsFunc(must(db.Overview(ctx, nil)).Samples, func(s *pb.Sample) bool {
			return s.Offered > 0 && s.Accepted > 0 && s.QueueWait.AsDuration() > 0 && s.FlushLatency.AsDuration() > 0
		})
	})
}

func TestOverviewAnswersWhileTheDiskHangs(t *testing.T) {
	t.Parallel()
	s := serve(t)
	db, a := dial(t, s.GRPCAddr(), nil), must(s.DB().Tree("a"))
	is(t, a.Create(t.Context()), nil)
	is(t, a.Override(func(o *lattice.TreeOptions) { o.Saturation.FlushLatencyThreshold = 50 * time.Millisecond }), nil)
	hang := s.hang(t)
	stuck := later(func() error { return a.Set(t.Context(), "k", nil) })
	o, f := finding(t, db, "flush_latency")
	says(t, f, "The disk is slow to sync the log")
	equal(t, o.Trees[0].Why, "the disk is slow to sync the log")
	eventually(func() bool {
		samples := must(db.Overview(t.Context(), nil)).Samples
		return len(samples) > 0 && samples[len(samples)-1].FlushLatency.AsDuration() > time.Second/2
	})
	if hang.Heal(); !errors.Is(<-stuck, lattice.ErrOutcomeUnknown) {
		must(a.Get(t.Context(), "k"))
	}
}

func TestAnOperatorGetsInWhileStuckWritesFillTheServer(t *testing.T) {
	t.Parallel()
	s, ctx := serve(t, func(c *server.Config) { c.MaxCalls = 64 }), t.Context()
	is(t, must(s.DB().Tree("old")).Set(ctx, "k", nil), nil)
	for i := range 16 {
		tree := must(s.DB().Tree(fmt.Sprint("stuck", i)))
		is(t, tree.Create(ctx), nil)
		is(t, tree.Override(func(o *lattice.TreeOptions) { o.Admission.WaitBudget = lattice.Forever }), nil)
	}
	s.disk.SetFreeSpace(1 << 20)
	eventually(func() bool { return s.DB().Signal().State("stuck0") == lattice.Saturated })

	// Each is stuck or refused, and by the time that a few are refused no more fit.
	flood, stop := context.WithCancel(ctx)
	writers, ended := dial(t, s.GRPCAddr(), noRetries), make(chan error, 128)
	for i := range cap(ended) {
		go func() {
			ended <- must(writers.Tree(fmt.Sprint("stuck", i%16))).Set(flood, "k", nil, lattice.TTL(time.Hour))
		}()
	}
	for range cap(ended) / 2 {
		is(t, <-ended, lattice.ErrSaturated)
	}

	db := dial(t, s.GRPCAddr(), noRetries)
	finding(t, db, "server_full")
	old := must(db.Tree("old"))
	is(t, errors.Join(old.SetLimit(ctx, lattice.DimensionKeys, 1), old.DeleteRange(ctx, all), failure(db.Trees(ctx))), nil)
	metrics, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.HTTPAddr()+"/metrics", nil)))
	is(t, err, nil)
	is(t, metrics.Body.Close(), nil)
	equal(t, metrics.StatusCode, http.StatusOK)
	stop()
	for range cap(ended) / 2 {
		equal(t, <-ended != nil, true)
	}
}

func TestOverviewOfLimits(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), serve(t)
	db := dial(t, s.GRPCAddr(), noRetries)
	full, slow, paused := must(db.Tree("full")), must(db.Tenant("slow")), must(db.Tenant("paused"))
	is(t, errors.Join(full.SetLimit(ctx, lattice.DimensionKeys, 1), full.Set(ctx, "a", nil), paused.Create(ctx), paused.Pause(ctx)), nil)
	is(t, slow.SetLimit(ctx, lattice.DimensionOpsPerSecond, 1), nil)
	is(t, must(slow.Tree("a")).SetMany(ctx, slices.Repeat(entries("k"), 1000)), nil)
	is(t, must(slow.Tree("a")).Set(ctx, "k", nil), lattice.ErrQuotaExceeded)
	is(t, full.Set(ctx, "b", nil), lattice.ErrQuotaExceeded)

	o, f := finding(t, db, "limit_reached")
	says(t, f, `The keys limit of tree "full" is 1, and it is using 1.`, "lattice quota set --tree full keys=N", "lattice delete-range --prefix PREFIX full")
	equal(t, o.LimitCount, 2)
	_, f = finding(t, db, "rate_limited")
	says(t, f, "lattice quota set --tenant slow ops-per-second=N")
	_, f = finding(t, db, "tenant_paused")
	says(t, f, "lattice tenant resume paused")

	is(t, errors.Join(full.ClearLimit(ctx, lattice.DimensionKeys), slow.SetLimit(ctx, lattice.DimensionOpsPerSecond, 1e6), paused.Resume(ctx)), nil)
	eventually(func() bool { return must(db.Overview(ctx, nil)).Headline == "Nothing is wrong." })
}

func TestOverviewOfAFullDisk(t *testing.T) {
	t.Parallel()
	s := serve(t)
	is(t, must(s.DB().Tree("a")).Set(t.Context(), "k", nil), nil)
	defer must(s.DB().Snapshot(t.Context())).Close()
	s.disk.SetFreeSpace(1 << 20)
	_, f := finding(t, dial(t, s.GRPCAddr(), nil), "disk_space")
	says(t, f, " is free, and the reserve is ", "An admin has 1 open snapshot", "lattice delete-range --prefix PREFIX ", "lattice compact ")
}

func TestOverviewPagesThroughTrees(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), serve(t)
	for i := range 120 {
		is(t, must(s.DB().Tree(fmt.Sprintf("Tree%03d", i))).Create(ctx), nil)
	}
	is(t, s.DB().SetAlias(ctx, "alias", "Tree000"), nil)
	db := dial(t, s.GRPCAddr(), nil)
	o := must(db.Overview(ctx, nil))
	equal(t, []int{len(o.Trees), int(o.TreeCount), int(o.Matched)}, []int{50, 120, 120})
	o = must(db.Overview(ctx, &pb.OverviewRequest{Match: "tree11", Offset: 8}))
	equal(t, []int{len(o.Trees), int(o.TreeCount), int(o.Matched)}, []int{2, 120, 10})
	equal(t, len(must(db.Overview(ctx, &pb.OverviewRequest{Offset: 1000})).Trees), 0)
	is(t, failure(db.Overview(ctx, &pb.OverviewRequest{Offset: -1})), lattice.ErrInvalid)
}
