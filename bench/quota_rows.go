package main

import "fmt"

// A probe is one child process of the quota work.
type probe struct {
	task   task
	engine string
	setup  setup
}

// A source is one of the figures that a probe reports.
type source struct {
	probe
	metric metric
}

// quotaRow holds one figure to a target, alone or against the best of some others.
type quotaRow struct {
	name      string // for -rows
	judged    metric
	subject   source
	baselines []source
}

func (r quotaRow) sources() []source { return append([]source{r.subject}, r.baselines...) }

const (
	mostOfTheRate = 0.75
	heldTarget    = 2
	refusalNanos  = 2000

	// "Pays nothing", "does not move" and "does not stall", as numbers.
	sameRate    = 0.95
	sameLatency = 0.8
	stallMillis = 100
)

func ofLattice(t task, s setup, m metric) source { return source{probe{t, latticeName, s}, m} }

// quotaRows lists the rows in the order in which they are printed.
func quotaRows() (rows []quotaRow) {
	add := func(name, prefix string, r rule, target float64, subject source, baselines ...source) {
		judged := metric{prefix + subject.metric.Name, subject.metric.Unit, r, target}
		rows = append(rows, quotaRow{name, judged, subject, baselines})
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
