package main

import (
	"fmt"
	"runtime"

	"github.com/dustin/go-humanize"
)

// The ways to call a server. The cases that use them are built only with the tag "server", so that
// the others' memory does not include the code of gRPC and etcd.
const (
	viaClient setup = "Go client"
	viaStream setup = "Writer"
	viaUnary  setup = "gRPC"
	viaHTTP   setup = "HTTP"

	valkeyPool  setup = "a connection each"
	valkeyPiped setup = "pipelined"
	valkeyMSet  setup = "MSET"
)

var (
	remoteRate     = informational("Over loopback", "keys/s")
	serverRSS      = metric{"The server's peak RSS", "MiB", under, overloadRSSMetric.Target}
	remoteCapacity = informational("Capacity through the server", "calls/s")
)

// serverRows lists the rows in the order in which they are printed.
func serverRows() (rows []probeRow) {
	add := func(name, title string, target float64, t task, via setup, baselines ...probe) {
		row := probeRow{name: name, judged: metric{title, remoteRate.Unit, timesFaster, target}, subject: ofLattice(t, via, remoteRate)}
		for _, p := range baselines {
			row.baselines = append(row.baselines, source{probe{t, p.engine, p.setup}, remoteRate})
		}
		rows = append(rows, row)
	}
	etcd, gateway := probe{engine: etcdName, setup: viaUnary}, probe{engine: etcdName, setup: viaHTTP}
	pool, piped, mset := probe{engine: valkeyName, setup: valkeyPool}, probe{engine: valkeyName, setup: valkeyPiped}, probe{engine: valkeyName, setup: valkeyMSet}

	add("client-valkey", "Go client, Set", 2, taskRemoteSet, viaClient, pool, piped)
	add("client-etcd", "Go client, Set", 5, taskRemoteSet, viaClient, etcd)
	add("client-get", "Go client, Get", 0, taskRemoteGet, viaClient, pool, piped, etcd)
	add("client-batch", "Go client, SetMany of 100", 2, taskRemoteBatch, viaClient, piped, mset)
	add("client-stream", "Go client, streamed", 2, taskRemoteBatch, viaStream, piped, mset)
	add("unary-set", "Unary gRPC, Set", 2, taskRemoteSet, viaUnary, etcd)
	add("unary-get", "Unary gRPC, Get", 2, taskRemoteGet, viaUnary, etcd)
	add("http-set", "HTTP, Set", 2, taskRemoteSet, viaHTTP, etcd, gateway)
	add("http-get", "HTTP, Get", 2, taskRemoteGet, viaHTTP, etcd, gateway)

	for _, disk := range diskModels {
		for name, m := range floodFigures {
			judged := m
			if judged.Name = fmt.Sprintf("%s at %dx: %s", disk.Label, heavyLoad, m.Name); disk == disk4MB && m == quietLatencyMetric {
				judged.Target = 0
			}
			rows = append(rows, probeRow{name: "flood-" + disk.Name + "-" + name, judged: judged, subject: ofLattice(taskRemoteFlood, setup(disk.Name), m)})
		}
	}
	return rows
}

func floodFigures(yield func(string, metric) bool) {
	_ = yield("capacity", remoteCapacity) && yield("offered", offeredMetric) && yield("goodput", goodputMetric) && yield("overdue", overdueMetric) &&
		yield("quiet-refused", quietRefusedMetric) && yield("quiet-p99", quietLatencyMetric) &&
		yield("rss", serverRSS) && yield("growth", rssGrowthMetric)
}

func serverLegend(s scale) string {
	return fmt.Sprintf(`
- %s. Each server is a process of its own, on loopback, and shares %d cores with its callers. Every write is synced: Valkey has appendfsync always. Keys are random and values %s. Figures are the medians of %d rounds of %v. A ratio is against the best of the others.
- Set and Get have %d callers, and Get is of %s preloaded keys. Batches have %d callers, and a stream has %d Writers.
- Lattice's Go client has its defaults, so each write has a request id. Plain gRPC has one connection, as etcd's client has, and HTTP one for each caller. etcd is called through its own client and through its JSON gateway. Valkey is called through valkey-go, with a connection for each caller and with its automatic pipelining.
- A flood is as in the overload work, for %v, through the Go client with retries off. Capacity is measured through the server. The quiet tree has a client of its own.
`,
		runtime.Version(), runtime.GOMAXPROCS(0), smallEntries.valueSize(), s.Rounds, s.Set,
		setCallers, humanize.Comma(s.SpreadKeys), batchCallers, streamWriters, s.Overload)
}

const streamWriters = 2
