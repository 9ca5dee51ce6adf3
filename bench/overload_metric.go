package main

// Units that are not printed as decimals.
const (
	countUnit = ""
	stateUnit = "state"
)

// none is a count that must be zero.
func none(name string) metric { return metric{name, countUnit, under, 1} }

// The figures of one flood beside a quiet tree.
var (
	offeredMetric        = informational("Offered", "x")
	sendLagMetric        = informational("Send lag p99", "ms")
	goodputMetric        = metric{"Goodput", "%", atLeast, 90}
	overdueMetric        = metric{"By deadline", "%", under, 1}
	refusalLatencyMetric = metric{"Refusal p99", "ms", under, 5}
	refusedMetric        = none("Refused")
	pacedMetric          = none("Paced")
	rssGrowthMetric      = metric{"RSS growth", "x", under, 1.1}

	quietRefusedMetric = none("Quiet refused")
	quietStateMetric   = metric{"Quiet at worst", stateUnit, under, 1}
	quietLatencyMetric = metric{"Quiet p99", "ms", under, 50}

	stateChangesMetric = none("State changes")
	drainMetric        = informational("Drain", "s")
	recoveryMetric     = metric{"Then Healthy", "s", under, 2}
	relapsesMetric     = none("Relapses")
)

// The figures that are taken once on each disk.
var (
	capacityMetric            = informational("Capacity", "calls/s")
	blockingGoodputMetric     = metric{"Blocking", "% of best", atLeast, 90}
	blockingRefusedMetric     = none("Blocking, refused")
	backPressureGoodputMetric = metric{"ApplyBackPressure", "%", atLeast, 90}
	backPressureRefusedMetric = none("ApplyBackPressure, refused")
	floodsGoodputMetric       = metric{"Ten floods", "%", atLeast, 90}
	floodsSpreadMetric        = metric{"Ten floods, spread", "x", under, 1.1}
)

// overloadRSSMetric is peakRSSMetric for a single row.
var overloadRSSMetric = metric{"Peak RSS", peakRSSMetric.Unit, peakRSSMetric.Rule, peakRSSMetric.Target}
