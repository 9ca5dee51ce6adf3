package lattice_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

// openExample opens a store on a file system, and a tree in it.
func openExample(fs vfs.FS) (*lattice.DB, *lattice.Tree) {
	db, err := lattice.Open("store", &lattice.Options{FS: fs})
	if err != nil {
		log.Panic(err)
	}
	events, err := db.Tree("events")
	if err != nil {
		log.Panic(err)
	}
	return db, events
}

func ExampleSignal_Watch() {
	ctx, disk := context.Background(), latticetest.NewDisk(vfs.NewMem())
	db, events := openExample(disk)
	defer func() { _ = db.Close() }()

	// The disk fails under a write.
	fault := disk.Fail(nil, latticetest.OpSync, "log/*")
	_ = events.Set(ctx, "1", []byte("opened"))

	for change, err := range db.Signal().Watch(ctx, "events") {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(change.New, change.Cause)
		if fault.Heal(); change.New == lattice.Healthy {
			break
		}
	}
	// Output:
	// saturated provider_failures
	// throttled none
	// healthy none
}

func ExampleWriter() {
	ctx := context.Background()
	db, events := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	w := events.NewWriter()
	for i := range 1000 {
		// This waits only if the tree is pushing back.
		if _, err := w.Set(ctx, fmt.Sprintf("%04d", i), []byte("reading")); err != nil {
			log.Panic(err)
		}
	}
	if err := w.Close(ctx); err != nil {
		log.Panic(err)
	}
	fmt.Println(w.Durable(), "are durable")
	// Output: 1000 are durable
}

func ExampleCursor() {
	ctx := context.Background()
	db, events := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	cursor, err := events.Cursor(ctx, "indexer")
	if err != nil {
		log.Panic(err)
	}
	_ = events.Set(ctx, "ada", []byte("London"))
	_ = events.Delete(ctx, "grace")

	// Follow would go on waiting for more.
	for batch, err := range cursor.Read(ctx) {
		if err != nil {
			log.Panic(err)
		}
		for _, m := range batch.Mutations {
			fmt.Printf("%v %s %q\n", m.Kind, m.Key, m.Value)
		}
		if err := cursor.Commit(ctx, batch); err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// set ada "London"
	// delete grace ""
}
