package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// A dataset is a CSV file, and the stores that are made from it.
type dataset struct {
	name      setup
	share     int64 // of the scale's rows
	ascending bool  // its ids are 1, 2, 3, and not random
}

var datasets = []dataset{{"1m", 10, false}, {"10m", 1, false}, {"1m-ascending", 10, true}, {"10m-ascending", 1, true}}

// The two ways in which SQLite keeps a keyed table.
const (
	byRowID   = "rowid"
	clustered = "WITHOUT ROWID"
)

// datasetOf reads a setup, which for SQLite also names a kind of table.
func datasetOf(s setup) (d dataset, table string) {
	name, table, _ := strings.Cut(string(s), ", ")
	return datasets[slices.IndexFunc(datasets, func(d dataset) bool { return d.name == setup(name) })], table
}

// The stores under a status page.
const (
	fewTrees  setup = "few"
	manyTrees setup = "many"

	fewTreesCount = 4
)

// What the transfer cases measure.
var (
	transferRate = informational("Transfer", "rows/s")
	transferRSS  = informational("Peak RSS", "MiB")
	pageLoss     = informational("Write throughput lost", "%")
	pageShare    = informational("The cores' time taken by polls", "%")
)

const (
	duringBackup spell = "during a backup"

	transferTarget = 2
	pageTarget     = 2 // percent
)

// transferRows lists the rows in the order in which they are printed.
func transferRows() (rows []probeRow) {
	race := func(t task, d dataset, title string, peers ...probe) {
		row := probeRow{
			name:    fmt.Sprintf("%s-%s", t, d.name),
			judged:  metric{title, transferRate.Unit, timesFaster, transferTarget},
			subject: ofLattice(t, d.name, transferRate),
		}
		for _, p := range peers {
			row.baselines = append(row.baselines, source{p, transferRate})
		}
		if rows = append(rows, row); !d.ascending {
			rows = append(rows, probeRow{
				name:    row.name + "-rss",
				judged:  metric{title + ", peak RSS", transferRSS.Unit, under, peakRSSMetric.Target},
				subject: ofLattice(t, d.name, transferRSS),
			})
		}
	}
	for _, d := range datasets {
		race(taskImport, d, "CSV import",
			probe{taskImport, sqliteName, d.name + ", " + byRowID}, probe{taskImport, sqliteName, d.name + ", " + clustered})
		if d.ascending {
			continue
		}
		race(taskExport, d, "Export", probe{taskBackup, badgerName, d.name})
		race(taskBackup, d, "Backup", probe{taskBackup, badgerName, d.name})
		race(taskRestore, d, "Restore", probe{taskRestore, badgerName, d.name})
		rows = append(rows, probeRow{
			fmt.Sprintf("%s-%s", taskLiveBackup, d.name), metric{"A writer's p99 during a backup", "ms", timesLower, 0.5},
			ofLattice(taskLiveBackup, d.name, duringBackup.callP99()), []source{ofLattice(taskLiveBackup, d.name, alone.callP99())},
		})
	}
	page := func(name string, s setup, m metric) {
		title := fmt.Sprintf("A status page, %s trees: %s", s, strings.ToLower(m.Name))
		rows = append(rows, probeRow{name: name, judged: metric{title, m.Unit, under, pageTarget}, subject: ofLattice(taskStatusPage, s, m)})
	}
	for _, s := range []setup{fewTrees, manyTrees} {
		page("page-"+string(s), s, pageLoss)
		page("page-"+string(s)+"-cpu", s, pageShare)
	}
	return rows
}

func transferLegend(s scale) string {
	return fmt.Sprintf(`
- %s, %d cores. Figures are the medians of %d rounds. The 10m rows have %s rows and the 1m rows a tenth as many, each with five columns and about 85 bytes. Ids are 16 random hex digits, or ascending integers. A ratio is against the best of the others; above 1, it favours Lattice.
- Import and export are the lattice program with --dir, and backup and restore the library. Every time includes opening and closing the store and syncing what was written, and inputs are in the page cache. Rows are counted afterwards.
- sqlite3 runs .import in one transaction, with synchronous=FULL, an exclusive lock, %d KiB pages and a %d MiB cache. Ascending ids are an INTEGER PRIMARY KEY. It stores the cells, where Lattice stores a JSON object that also names them.
- Export, backup and restore are of the imported store once it has settled. Badger has the same keys and values, flattened. Its Load is not synced until Close.
- The writer sends %d small writes a second, for %v alone and as long again beside one backup after another. A ratio of 0.5x is a doubled p99.
- A status page is one GetOverview over HTTP each second, of a server with %d or %s trees, to all of which %d callers write. %d seconds with a poll alternate with as many without. A poll's processor time is measured with no writes.
`,
		runtime.Version(), runtime.GOMAXPROCS(0), s.Rounds, humanize.Comma(s.TransferRows),
		sqlitePageBytes/kib, sqliteCacheBytes/mib,
		watchedPerSecond, s.Watch,
		fewTreesCount, humanize.Comma(s.Tenants), setCallers, s.Polls)
}
