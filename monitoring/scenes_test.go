package monitoring

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

// A scene is a condition that a server is driven into and kept in.
type scene struct {
	name      string
	configure func(*server.Config)
	// begin brings the condition about, and returns what is to be done before each scrape, if anything.
	begin func(*site) (step func())
	// fires is the alerts that must. If there are none, none may.
	fires []string
}

var scenes = []scene{
	{name: "healthy", begin: func(s *site) func() {
		must(s.tree.Cursor(s.ctx, "indexer"))
		check(s.tree.SetAdvisoryLimit(s.ctx, lattice.DimensionKeys, 1))
		check(s.tree.SetLimit(s.ctx, lattice.DimensionKeys, 1000))
		n := 0
		return func() {
			n++
			check(s.tree.Set(s.ctx, fmt.Sprint(n), nil))
			check(s.DB().Signal().WaitHealthy(s.ctx, "events")) // A stall may have throttled it.
		}
	}},
	{name: "stopped", fires: []string{"LatticeDown"}, begin: func(s *site) func() {
		check(s.Shutdown())
		return nil
	}},
	{name: "signal off", fires: []string{"LatticeSignalOff"}, begin: func(s *site) func() { return s.write },
		configure: func(c *server.Config) { c.Store.Saturation.SampleInterval = lattice.Off }},
	{name: "slow bodies", fires: []string{"LatticeServerFull"}, begin: crowd,
		configure: func(c *server.Config) { c.MaxCalls, c.BodyTimeout = 16, time.Hour }},

	{name: "filling disk", fires: []string{"LatticeDiskFilling"}, begin: func(s *site) func() {
		free := int64(500 << 20)
		return func() {
			free -= 10 << 20
			s.disk.SetFreeSpace(free)
			s.until(func() bool { return s.DB().Status().DiskFree <= free || s.writeMuch() != nil })
		}
	}},
	{name: "low disk", fires: []string{"LatticeDiskLow"}, begin: func(s *site) func() {
		s.disk.SetFreeSpace(96 << 20)
		s.await(lattice.CauseDiskSpace)
		return s.write
	}, configure: func(c *server.Config) {
		c.Store.DiskReserve, c.Store.Admission.ThrottledPace = 64<<20, time.Millisecond
	}},
	{name: "full disk", fires: []string{"LatticeDiskFull"}, begin: func(s *site) func() {
		s.disk.SetFreeSpace(0)
		s.until(func() bool { return s.tree.State() == lattice.Saturated })
		return nil
	}},
	{name: "failing log", fires: []string{"LatticeLogFailing"}, begin: func(s *site) func() {
		s.keep(s.disk.Fail(nil, latticetest.OpSync, "log/*"))
		s.offer()
		s.await(lattice.CauseProviderFailures)
		return nil
	}},
	{name: "hung log", fires: []string{"LatticeLogStuck"}, begin: func(s *site) func() {
		s.keep(s.disk.Hang(latticetest.OpSync, "log/*"))
		s.offer()
		s.await(lattice.CauseDispatchTimeouts)
		return nil
	}, configure: func(c *server.Config) { c.Store.Admission.DispatchTimeout = 10 * time.Millisecond }},
	{name: "slow log", fires: []string{"LatticeLogSlow"}, begin: func(s *site) func() {
		s.disk.SetSyncDelay(50 * time.Millisecond)
		s.until(func() bool { s.offer(); return s.has(lattice.CauseFlushLatency) })
		return nil
	}, configure: func(c *server.Config) { c.Store.Saturation.FlushLatencyThreshold = 10 * time.Millisecond }},
	{name: "full queue", fires: []string{"LatticeQueueLong"}, begin: func(s *site) func() {
		s.write()
		s.keep(s.disk.Hang(latticetest.OpSync, "log/*"))
		s.until(func() bool { s.offer(); return s.tree.Status().QueuedWrites == 2 && s.has(lattice.CauseAdmissionDepth) })
		return func() { _ = s.tree.Set(s.ctx, "refused", nil) }
	}, configure: func(c *server.Config) { c.Store.Admission.MaxPendingBatches = 2 }},
	{name: "hung tables", fires: []string{"LatticeTablesSlow", "LatticeBacklog"}, begin: func(s *site) func() {
		s.keep(s.disk.Hang(latticetest.OpCreate, "*.sst"))
		s.busy.Go(func() {
			for s.ctx.Err() == nil {
				_ = s.writeMuch() // It hangs once the arenas are full.
			}
		})
		s.await(lattice.CauseMaterialiserPinLatency)
		s.await(lattice.CauseBacklog)
		return nil
	}, configure: func(c *server.Config) { c.Store.Saturation.PinLatencyThreshold = 10 * time.Millisecond }},

	{name: "slow consumer", fires: []string{"LatticeConsumerLagging"}, begin: func(s *site) func() {
		must(s.tree.Cursor(s.ctx, "indexer"))
		s.until(func() bool { s.write(); return s.has(lattice.CauseMaterialiserDrainLag) })
		return nil
	}, configure: func(c *server.Config) {
		c.Store.Saturation.DrainLagThreshold, c.Store.Saturation.ConsumerFreshness = time.Millisecond, lattice.Off
	}},
	{name: "dead consumer", fires: []string{"LatticeCursorAbandoned"}, begin: func(s *site) func() {
		must(s.tree.Cursor(s.ctx, "indexer"))
		s.until(func() bool { s.write(); return !s.tree.Status().Cursors[0].Fresh })
		return nil
	}, configure: func(c *server.Config) { c.Store.Saturation.ConsumerFreshness = time.Millisecond }},
	{name: "lost consumer", fires: []string{"LatticeCursorGap"}, begin: func(s *site) func() {
		must(s.tree.Cursor(s.ctx, "indexer"))
		s.until(func() bool { check(s.writeMuch()); return s.tree.Status().Cursors[0].Gap })
		return nil
	}, configure: func(c *server.Config) { c.Store.FeedRetention = 1 << 20 }},

	{name: "at a cap", fires: []string{"LatticeLimitNear", "LatticeLimitReached"}, begin: func(s *site) func() {
		check(s.tree.SetLimit(s.ctx, lattice.DimensionKeys, 1))
		s.write()
		return func() { s.call(http.MethodPut, "/v1/trees/events/keys/another") }
	}},
	{name: "over a rate", fires: []string{"LatticeRateLimited"}, begin: func(s *site) func() {
		acme := must(s.DB().Tenant("acme"))
		check(acme.SetLimit(s.ctx, lattice.DimensionBytesPerSecond, 1))
		s.tree = must(acme.Tree("orders"))
		check(s.writeMuch()) // It passes on credit.
		return func() { s.call(http.MethodPut, "/v1/trees/t%2Facme%2Forders/keys/another") }
	}},
	{name: "paused", fires: []string{"LatticeTenantPaused"}, begin: func(s *site) func() {
		check(must(s.DB().Tenant("acme")).Pause(s.ctx))
		return nil
	}},
}

// crowd fills a tree's share of the server with requests whose bodies never come, until one more is refused.
func crowd(s *site) func() {
	return func() {
		s.until(func() bool {
			if status, _ := s.call(http.MethodPut, "/v1/trees/events/keys/key"); status == http.StatusServiceUnavailable {
				return true
			}
			conn := must(net.Dial("tcp", s.HTTPAddr()))
			s.t.Cleanup(func() { _ = conn.Close() })
			must(fmt.Fprint(conn, "PUT /v1/trees/events/keys/key HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8192\r\n\r\n"))
			return false
		})
	}
}
