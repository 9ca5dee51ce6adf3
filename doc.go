// Package lattice is a sorted, durable key-value store for programs that take
// in more than their disk can always absorb.
//
// [Open] a directory, name a [Tree] in it, and write:
//
//	db, err := lattice.Open("data", nil)
//	...
//	events, err := db.Tree("events")
//	...
//	err = events.Set(ctx, "2027-01-02/sensor-7", reading)
//
// A DB and its trees may be used from any number of goroutines. Concurrent
// writes share syncs, so more writers, or [Tree.SetMany], means more throughput.
//
// # What a write's result means
//
// nil means that the write has been synced to disk and that every later read
// sees it. No option weakens that. An error that matches [ErrOutcomeUnknown]
// means that the write may or may not land. A [PartialError] says how far a long job
// got. Any other error means that nothing was written, and nothing will be.
//
// [RequestID] makes it safe to try again after an unknown outcome.
//
// # Writes that depend on what is there
//
// [Tree.SetIfVersion] and [Tree.GetOrSet] are conditional, [Tree.SetManyWhere] takes a
// predicate, and [DB.SetManyAtomic] changes several keys and trees at once. A [Counter], an
// [ORSet] and the other CRDTs take any number of writers without conflict, and [Tree.Merge]
// joins them. A [Snapshot] reads several trees as of one moment.
//
// # Pressure
//
// When writes come faster than the disk takes them, the trees with the most to
// write wait, and the others go first. [Tree.State] says so early. A write that
// would wait too long for its context's deadline, or that finds its queue full,
// is refused at once with a [SaturatedError], and [RetryAfter] says when to try
// again. Memory levels off where [Options.MemoryBudget] says.
//
// The [Signal] lets a producer poll the state, wait on it or be told of changes,
// and [DB.Status] says why it is what it is. A [Writer] gives one ordered loop the
// speed of many, and a [Cursor] follows what is written to a tree.
//
// # Limits
//
// A tree, or a [Tenant] with trees of its own, can be given exact limits with
// [Tree.SetLimit] and [Tenant.SetLimit]. A call that would pass one gets a
// [QuotaExceededError]. Entries written with a [TTL] stop counting when they expire.
package lattice
