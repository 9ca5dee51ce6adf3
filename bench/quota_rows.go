package main

import (
	"fmt"
	"runtime"

	"github.com/dustin/go-humanize"
)

const (
	mostOfTheRate = 0.75
	heldTarget    = 2
	refusalNanos  = 2000

	// "Pays nothing", "does not move" and "does not stall", as numbers.
	sameRate    = 0.95
	sameLatency = 0.8
	stallMillis = 100
)

// quotaRows lists the rows in the order in which they are printed.
func quotaRows() (rows []probeRow) {
	add := func(name, prefix string, r rule, target float64, subject source, baselines ...source) {
		judged := metric{prefix + subject.metric.Name, subject.metric.Unit, r, target}
		rows = append(rows, probeRow{name, judged, subject, baselines})
	}
	newKeys := func(name, prefix string, target float64, s, baseline setup) {
		add(name+"-set", prefix, timesFaster, target, ofLattice(taskNewSet, s, newSetRate), ofLattice(taskNewSet, baseline, newSetRate))
		add(name+"-setmany", prefix, timesFaster, target, ofLattice(taskNewSetMany, s, newSetManyRate), ofLattice(taskNewSetMany, baseline, newSetManyRate))
	}
	farFromCap := func(name, prefix string, s setup) {
		newKeys(name+"-new", prefix, mostOfTheRate, s, plain)
		add(name+"-overwrite-set", prefix, timesFaster, mostOfTheRate, ofLattice(taskOverwrite, s, overwriteSetRate), ofLattice(taskOverwrite, plain, overwriteSetRate))
		add(name+"-overwrite-setmany", prefix, timesFaster, mostOfTheRate, ofLattice(taskOverwrite, s, overwriteSetManyRate), ofLattice(taskOverwrite, plain, overwriteSetManyRate))
	}
	held := func(callers int, m metric) {
		in := func(engine string) source { return source{probe{taskHeld, engine, plain}, m} }
		add(fmt.Sprint("held-", callers), "", timesFaster, heldTarget, in(latticeName), in(pebbleDefaultName), in(pebbleTunedName))
	}
	hammer := func(callers int, s spell) {
		add(fmt.Sprint("hammer-", callers), "", timesLower, sameLatency, ofLattice(taskHammer, freeTenant, s.callP99()), ofLattice(taskHammer, freeTenant, alone.callP99()))
	}
	stall := func(name string, s spell) {
		add(name+"-worst", "", under, stallMillis, ofLattice(taskStall, plain, s.worst()), ofLattice(taskStall, plain, alone.worst()))
		add(name+"-p99", "", noTarget, 0, ofLattice(taskStall, plain, s.p99()), ofLattice(taskStall, plain, alone.p99()))
	}

	farFromCap("cap", "Capped tree: ", cappedTree)
	farFromCap("tenant-cap", "Capped tenant: ", cappedTenant)
	held(1, heldAloneRate)
	held(setCallers, heldCrowdRate)
	newKeys("free", "Unlimited tree: ", sameRate, freeTree, plain)
	newKeys("free-tenant", "Unlimited tenant: ", sameRate, freeTenant, plain)
	newKeys("ttl", "TTL: ", mostOfTheRate, plainTTL, plain)
	newKeys("ttl-cap", "TTL, capped: ", mostOfTheRate, cappedTTL, cappedTree)
	add("refusal-keys", "", under, refusalNanos, ofLattice(taskRefusal, freeTenant, keysRefusalCost))
	add("refusal-bytes", "", under, refusalNanos, ofLattice(taskRefusal, freeTenant, bytesRefusalCost))
	add("refusal-rate", "", under, refusalNanos, ofLattice(taskRefusal, freeTenant, rateRefusalCost))
	hammer(1, oneHammer)
	hammer(setCallers, manyHammers)
	stall("setlimit", duringSetLimit)
	stall("deleterange", duringDelete)
	add("tenants-rss", "", under, peakRSSMetric.Target, ofLattice(taskTenants, plain, tenantsPeakRSS))
	add("tenants-set", "", noTarget, 0, ofLattice(taskTenants, plain, tenantsSetRate))
	add("tenants-setmany", "", noTarget, 0, ofLattice(taskTenants, plain, tenantsSetManyRate))
	return rows
}

func quotaLegend(s scale) string {
	return fmt.Sprintf(`
- %s, %d cores, every write synced, random keys with %s values. Figures are the medians of %d rounds in which the sides take turns; the SetLimit, DeleteRange and active tenants' rows run once. Above 1, a ratio favours the measured side.
- Set is %d writers and SetMany %d writers x %d keys, each for %v. Overwrites are of %s preloaded keys, at random. A far cap is %s keys and their bytes. The Usage call after a load is not in its rate, and must give the true count.
- The unlimited tree and tenant share a store with %d capped trees and %d capped tenants, which are idle. A TTL is %v, so nothing expires.
- Held at its cap, a pair is a Delete and then a Set of a new key, in the preloaded tree. Pebble reads before each write under a striped lock, and keeps its count in memory only. The better Pebble counts.
- Refusals are of new keys, from one caller, in the preloaded tree. One hammering caller never pauses; %d yield the processor between calls.
- The quiet writer makes %d Sets a second. Beside a hammering tenant it is timed from the start of each call. Beside the tree of %s keys it is timed from when each was due, until the calls on that tree end and for at least %v.
- %s tenants have a limit on every dimension, and are written to in turn for %v by Set and as long by SetMany.
- To pay nothing is taken as %gx, not to move a p99 as %gx, and not to stall as under %d ms.
`,
		runtime.Version(), runtime.GOMAXPROCS(0), smallEntries.valueSize(), s.Rounds,
		setCallers, batchCallers, batchKeys, s.Set, humanize.Comma(s.CappedKeys), humanize.Comma(farCap(s)),
		neighbours, neighbours, longTTL,
		setCallers,
		watchedPerSecond, humanize.Comma(s.CountedKeys), s.Read,
		humanize.Comma(s.Tenants), s.Crowd,
		sameRate, sameLatency, stallMillis)
}
