package lattice_test

import (
	"context"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

func ExampleTree_ApplyDeltaMany() {
	ctx := context.Background()
	db, stats := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	for _, sensor := range []string{"7", "9", "7"} {
		orPanic(stats.ApplyDeltaMany(ctx, []lattice.KeyDelta{
			{Key: "readings", Delta: crdt.Increment(1)},
			{Key: "sensors", Delta: crdt.Add(sensor)},
			{Key: "state", Delta: crdt.Put(sensor, []byte("up"))},
			{Key: "last", Delta: crdt.Assign([]byte(sensor))},
		}))
	}
	fmt.Println(stats.Counter("readings").Value(ctx))
	fmt.Println(stats.ORSet("sensors").Members(ctx))
	state, err := stats.Map("state").All(ctx)
	orPanic(err)
	last, err := stats.Register("last").Get(ctx)
	fmt.Printf("%s %s %v\n", state, last, err)
	fmt.Println(stats.ORSet("readings").Add(ctx, "7"))
	// Output:
	// 3 <nil>
	// [7 9] <nil>
	// map[7:up 9:up] 7 <nil>
	// lattice: wrong type: it holds a counter, not a set (key "readings")
}

func ExampleTree_Merge() {
	ctx := context.Background()
	db, east := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()
	west, err := db.Tree("west")
	orPanic(err)

	for tree, name := range map[*lattice.Tree]string{east: "east", west: "west"} {
		_, err = tree.Counter("visits").Add(ctx, 5)
		orPanic(err)
		orPanic(tree.MultiRegister("owner").Set(ctx, []byte(name)))
	}
	orPanic(west.Set(ctx, "motto", []byte("older")))
	orPanic(east.Set(ctx, "motto", []byte("newer")))

	fmt.Println(east.Merge(ctx, west))
	fmt.Println(east.Merge(ctx, west))
	visits, _ := east.Counter("visits").Value(ctx)
	owners, _ := east.MultiRegister("owner").Values(ctx)
	motto, _ := east.Get(ctx, "motto")
	fmt.Printf("%d visits, %d owners, the %s motto\n", visits, len(owners), motto)
	// Output:
	// 2 <nil>
	// 0 <nil>
	// 10 visits, 2 owners, the newer motto
}
