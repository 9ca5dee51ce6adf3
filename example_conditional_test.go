package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
)

// A lease goes to whoever asks first, and only its holder can renew it or give it up.
func ExampleTree_SetIfVersion() {
	ctx := context.Background()
	db, tree := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	held, err := tree.SetIfVersion(ctx, "leader", []byte("node-1"), lattice.Version{}, lattice.TTL(time.Minute))
	orPanic(err)
	_, err = tree.SetIfVersion(ctx, "leader", []byte("node-2"), lattice.Version{})
	fmt.Println("taken:", errors.Is(err, lattice.ErrVersionMismatch))

	held, err = tree.SetIfVersion(ctx, "leader", []byte("node-1"), held, lattice.TTL(time.Minute))
	orPanic(err)
	fmt.Println(tree.DeleteIfVersion(ctx, "leader", held))
	// Output:
	// taken: true
	// <nil>
}

func ExampleTree_GetOrSet() {
	ctx := context.Background()
	db, tree := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	for _, shard := range []string{"east", "west"} {
		home, found, err := tree.GetOrSet(ctx, "sensor-7/home", []byte(shard))
		orPanic(err)
		fmt.Println(string(home), found)
	}
	// Output:
	// east false
	// east true
}

// A message that is delivered twice is counted once.
func ExampleRequestID() {
	ctx := context.Background()
	db, tree := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	for _, message := range []string{"m-1", "m-2", "m-1"} {
		n, err := tree.Counter("seen").Add(ctx, 1, lattice.RequestID(message))
		orPanic(err)
		fmt.Println(message, n)
	}
	// Output:
	// m-1 1
	// m-2 2
	// m-1 1
}

// An order that has shipped is not cancelled.
func ExampleTree_SetManyWhere() {
	ctx := context.Background()
	db, orders := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()
	orPanic(orders.SetMany(ctx, []lattice.Entry{{Key: "1", Value: []byte("open")}, {Key: "2", Value: []byte("shipped")}}))

	cancel := []lattice.Entry{{Key: "1", Value: []byte("cancelled")}, {Key: "2", Value: []byte("cancelled")}}
	isOpen := func(_ string, current []byte) bool { return string(current) == "open" }
	err := orders.SetManyAtomicWhere(ctx, cancel, isOpen)
	fmt.Println("all of them:", err == nil)
	written, err := orders.SetManyWhere(ctx, cancel, isOpen)
	fmt.Println(written, err)
	// Output:
	// all of them: false
	// [1] <nil>
}

func ExampleTree_DeleteRangeWhere() {
	ctx := context.Background()
	db, jobs := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()
	orPanic(jobs.SetMany(ctx, []lattice.Entry{{Key: "job/1", Value: []byte("done")}, {Key: "job/2", Value: []byte("running")}}))

	fmt.Println(jobs.DeleteRangeWhere(ctx, lattice.Range{Prefix: "job/"}, func(_ string, state []byte) bool { return string(state) == "done" }))
	// Output: 1 <nil>
}

// A key is renamed, unless it has changed or the new name is taken.
func ExampleTree_SetManyAtomic() {
	ctx := context.Background()
	db, tree := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()
	orPanic(tree.Set(ctx, "draft", []byte("text")))

	draft, err := tree.GetEntry(ctx, "draft")
	orPanic(err)
	_, err = tree.SetManyAtomic(ctx, []lattice.Op{
		lattice.DeleteOp("draft").If(draft.Version),
		lattice.SetOp("final", draft.Value).If(lattice.Version{}),
	})
	orPanic(err)
	values, err := tree.GetMany(ctx, []string{"draft", "final"})
	fmt.Printf("%s %v\n", values, err)
	// Output: map[final:text] <nil>
}

// A record and its entry in an index land together, and only if the address is free.
func ExampleDB_SetManyAtomic() {
	ctx := context.Background()
	db, _ := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	for _, id := range []string{"1", "2"} {
		_, err := db.SetManyAtomic(ctx, []lattice.Op{
			lattice.SetOp(id, []byte("ops@example.com")).In("users"),
			lattice.SetOp("ops@example.com", []byte(id)).If(lattice.Version{}).In("users-by-email"),
		})
		if mismatch, ok := errors.AsType[*lattice.MismatchError](err); ok {
			fmt.Println(mismatch.Key, "is taken in", mismatch.Tree)
		} else {
			orPanic(err)
		}
	}
	// Output: ops@example.com is taken in users-by-email
}

// A load asks how far it got, and goes on from there.
func ExampleTree_BulkAppendChunk() {
	ctx := context.Background()
	db, tree := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()
	rows := []lattice.Entry{{Key: "a"}, {Key: "b"}, {Key: "c"}}
	_, err := tree.BulkAppendChunk(ctx, "january.csv", 0, rows[:2])
	orPanic(err)

	// After a crash:
	next, err := tree.BulkAppendChunk(ctx, "january.csv", 0, nil)
	orPanic(err)
	fmt.Println("resuming at", next)
	fmt.Println(tree.BulkAppendChunk(ctx, "january.csv", next, rows[next:]))
	// Output:
	// resuming at 2
	// 3 <nil>
}
