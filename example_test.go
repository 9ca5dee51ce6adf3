package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lattice-example")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	db, err := lattice.Open(dir, nil)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = db.Close() }()
	users, err := db.Tree("users")
	if err != nil {
		log.Panic(err)
	}

	// When Set returns nil, the value has been synced to the disk.
	if err := users.Set(ctx, "ada", []byte("London")); err != nil {
		log.Panic(err)
	}
	city, err := users.Get(ctx, "ada")
	fmt.Println(string(city), err)

	_, err = users.Get(ctx, "grace")
	fmt.Println(errors.Is(err, lattice.ErrNotFound))
	// Output:
	// London <nil>
	// true
}

func ExampleTree_Scan() {
	ctx := context.Background()
	db, err := lattice.Open("store", &lattice.Options{FS: vfs.NewMem()})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = db.Close() }()
	readings, err := db.Tree("readings")
	if err != nil {
		log.Panic(err)
	}
	err = readings.SetMany(ctx, []lattice.Entry{
		{Key: "cellar/09:00", Value: []byte("11.5")},
		{Key: "roof/08:00", Value: []byte("14.0")},
		{Key: "roof/09:00", Value: []byte("16.5")},
		{Key: "roof/10:00", Value: []byte("19.0")},
	})
	if err != nil {
		log.Panic(err)
	}

	// The roof's readings since nine, newest first.
	for entry, err := range readings.Scan(ctx, lattice.Range{Prefix: "roof/", From: "roof/09:00", Reverse: true}) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(entry.Key, string(entry.Value))
	}
	// Output:
	// roof/10:00 19.0
	// roof/09:00 16.5
}

// A refused write has written nothing, so it is always safe to send again.
func ExampleRetryAfter() {
	ctx := context.Background()
	disk := latticetest.NewDisk(vfs.NewMem())
	db, err := lattice.Open("store", &lattice.Options{
		FS:         disk,
		Saturation: lattice.SaturationOptions{RecoveryWindow: 10 * time.Millisecond},
	})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = db.Close() }()
	events, err := db.Tree("events")
	if err != nil {
		log.Panic(err)
	}

	// The disk fails under one write, and the store stops taking more.
	fault := disk.Fail(nil, latticetest.OpSync, "log/*")
	err = events.Set(ctx, "1", []byte("opened"))
	fmt.Println("outcome unknown:", errors.Is(err, lattice.ErrOutcomeUnknown))
	fmt.Println("state:", events.State())

	refused := false
	for {
		err = events.Set(ctx, "2", []byte("paid"), lattice.NoWait())
		wait, retry := lattice.RetryAfter(err)
		if !retry {
			break
		}
		refused = true
		fault.Heal() // Meanwhile, the disk recovers.
		time.Sleep(wait)
	}
	fmt.Println("refused at first:", refused)
	fmt.Println("in the end:", err)
	// Output:
	// outcome unknown: true
	// state: saturated
	// refused at first: true
	// in the end: <nil>
}
