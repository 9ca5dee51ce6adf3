package main

// What the quota cases measure. The targets are in quotaRows, because one
// figure can be the subject of one row and the baseline of another.
var (
	newSetRate           = informational("New keys, Set", "keys/s")
	newSetManyRate       = informational("New keys, SetMany", "keys/s")
	overwriteSetRate     = informational("Overwrites, Set", "keys/s")
	overwriteSetManyRate = informational("Overwrites, SetMany", "keys/s")

	heldAloneRate = informational("Held at its cap, 1 caller", "pairs/s")
	heldCrowdRate = informational("Held at its cap, 64 callers", "pairs/s")

	keysRefusalCost  = informational("Refusal at a cap on keys", "ns")
	bytesRefusalCost = informational("Refusal at a cap on bytes", "ns")
	rateRefusalCost  = informational("Refusal at a rate limit", "ns")

	tenantsSetRate     = informational("Active tenants, Set", "keys/s")
	tenantsSetManyRate = informational("Active tenants, SetMany", "keys/s")
	tenantsPeakRSS     = informational("Active tenants, peak RSS", "MiB")
)

// usageTime is how long Usage took after the load whose rate is given.
func usageTime(rate metric) metric { return informational(rate.Name+", then Usage", "ms") }

// A spell is what else goes on while a quiet writer is watched.
type spell string

const (
	alone          spell = "alone"
	oneHammer      spell = "beside 1 caller at its cap"
	manyHammers    spell = "beside 64 callers at their cap"
	duringSetLimit spell = "during a first SetLimit"
	duringDelete   spell = "during DeleteRange and Usage"
)

func (s spell) p99() metric     { return informational("Quiet p99 "+string(s), "ms") }
func (s spell) worst() metric   { return informational("Quiet worst "+string(s), "ms") }
func (s spell) callP99() metric { return informational("Quiet call's p99 "+string(s), "ms") }
