package main

import (
	"fmt"
	"runtime"

	"github.com/dustin/go-humanize"
)

// What the model cases measure.
var (
	writeRate  = informational("Writes that succeed", "writes/s")
	callRate   = informational("Attempts", "calls/s")
	newAddRate = informational("Adds of new members", "writes/s")
	bulkRate   = informational("Bulk load", "keys/s")
	bulkRSS    = informational("Bulk load, peak RSS", "MiB")
)

const (
	modelTarget = 2
	sameMemory  = 0.9
)

// modelRows lists the rows in the order in which they are printed.
func modelRows() (rows []probeRow) {
	add := func(name, title string, r rule, target float64, subject source, baselines ...source) {
		rows = append(rows, probeRow{name, metric{title, subject.metric.Unit, r, target}, subject, baselines})
	}
	own := func(t task) source { return ofLattice(t, plain, writeRate) }
	peers := func(t task, m metric) (all []source) {
		for _, name := range peerNames {
			all = append(all, source{probe{t, name, plain}, m})
		}
		return append(all, source{probe{t, boltName, boltFull}, m}, source{probe{t, boltName, boltHasty}, m})
	}
	race := func(t task, title string) {
		add(string(t), title, timesFaster, modelTarget, own(t), peers(t, writeRate)...)
	}
	contest := func(t task, title string) {
		race(t, title)
		add(string(t)+"-calls", title+": attempts", timesFaster, 0, ofLattice(t, plain, callRate), peers(t, callRate)...)
		add(string(t)+"-locked", title+": bbolt under its lock", timesFaster, 0, own(t), source{probe{t, boltName, boltInside}, writeRate})
	}
	across := func(t task, title string) {
		add(string(t)+"-trees", title, timesFaster, modelTarget, ofLattice(t, twoTrees, writeRate), peers(t, writeRate)...)
	}
	bulk := func(t task, title string) {
		var all []source
		for _, name := range []string{pebbleDefaultName, pebbleTunedName} {
			for _, b := range pebbleBatches {
				all = append(all, source{probe{t, name, batchesOf(b)}, bulkRate})
			}
		}
		add(string(t), title, timesFaster, modelTarget, ofLattice(t, plain, bulkRate), all...)
	}

	contest(taskCASHot, "Conditional write, hot key")
	contest(taskCASSpread, "Conditional write, spread keys")
	race(taskBatchHot, "Batch of 4, hot key")
	race(taskBatchSpread, "Batch of 4, spread keys")
	contest(taskTransferHot, "Transfer, hot key")
	contest(taskTransferSpread, "Transfer, spread keys")
	across(taskTransferSpread, "Transfer across two trees, spread keys")
	add("counter", "Counter.Add, hot key", timesFaster, mostOfTheRate, own(taskCounter), own(taskHotSet))
	add("orset", "ORSet.Add, large set", timesFaster, sameRate, own(taskLargeSet), own(taskSmallSet))
	add("orset-new", "ORSet.Add, large set, new members", timesFaster, sameRate, ofLattice(taskLargeSet, plain, newAddRate), own(taskSmallSet))
	add("orset-reopened", "ORSet.Add, large set, after Open", timesFaster, sameRate, own(taskReopenedSet), own(taskSmallSet))
	bulk(taskBulk, "Sorted bulk load, 100 B values")
	bulk(taskBulkKiB, "Sorted bulk load, 1 KiB values")
	add("bulk-rss", bulkRSS.Name, timesLower, sameMemory, ofLattice(taskBulk, plain, bulkRSS), ofLattice(taskBulkThird, plain, bulkRSS))
	return rows
}

func modelLegend(s scale) string {
	return fmt.Sprintf(`
- %s, %d cores, every write synced, %d callers for %v, %s values. Figures are the medians of %d rounds in which the sides take turns. A ratio is against the best of the others; above 1, it favours the measured side.
- Spread keys are drawn from %s preloaded ones, and a hot key is in every write. A conditional write reads one key and a transfer two, and writes them if none has changed. A batch of 4 is three sets and a delete. Every number and count is checked afterwards.
- Badger uses a transaction. Pebble holds a lock for each key over the reads and the synced write, so it never has to try again. bbolt reads in View, and compares and puts in Batch: with its defaults, with MaxBatchSize at the number of callers, and with MaxBatchDelay at %v too. In the locked rows it does it all in Batch, which runs the caller's code under its one write lock.
- The plain Set is of one key. The small set has %d members and the large one %s, which are added again at random.
- A bulk load is of %s keys of 16 bytes, or 1/%d as many with 1 KiB values. Pebble fills one batch while the last is synced.
`,
		runtime.Version(), runtime.GOMAXPROCS(0), setCallers, s.Set, smallEntries.valueSize(), s.Rounds,
		humanize.Comma(s.SpreadKeys), hastyDelay,
		smallSetMembers, humanize.Comma(s.SpreadKeys),
		humanize.Comma(s.BulkKeys), kibShare)
}
