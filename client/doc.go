// Package client talks to a Lattice server with the methods, values and errors of package lattice.
//
//	db, err := client.Dial(ctx, "127.0.0.1:7420", nil)
//	...
//	events, err := db.Tree("events")
//	...
//	err = events.Set(ctx, "2027-01-02/sensor-7", reading)
//
// A [DB] may be used from any number of goroutines, and is fastest that way: their calls share one
// stream, though each has its own deadline and outcome. It reconnects by itself, retries within
// [Options.RetryBudget], and slows a tree's writes while the server says that the tree is under pressure.
//
// There are two differences from the library. Predicates are CEL, and what the library answers from
// memory takes a context and returns an error, unless it is a tree's state.
package client
