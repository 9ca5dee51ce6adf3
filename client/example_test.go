package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/server"
)

func serveExample() (addr string, stop func()) {
	s, err := server.Start(server.Config{GRPC: "127.0.0.1:0", HTTP: "127.0.0.1:0", Store: lattice.Options{FS: vfs.NewMem()}})
	if err != nil {
		log.Panic(err)
	}
	return s.GRPCAddr(), func() { _ = s.Shutdown() }
}

func Example() {
	addr, stop := serveExample()
	defer stop()

	ctx := context.Background()
	db, err := client.Dial(ctx, addr, nil)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = db.Close() }()
	events, _ := db.Tree("events")
	_ = events.SetLimit(ctx, lattice.DimensionKeys, 1)

	fmt.Println(events.Set(ctx, "1", []byte("opened")))
	err = events.Set(ctx, "2", []byte("closed"))
	if e, ok := errors.AsType[*lattice.QuotaExceededError](err); ok {
		fmt.Println("at", e.Current, "of", e.Limit, e.Dimension)
	}
	// Output:
	// <nil>
	// at 1 of 1 keys
}

func ExampleTree_SetManyWhere() {
	addr, stop := serveExample()
	defer stop()

	ctx := context.Background()
	db, err := client.Dial(ctx, addr, nil)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = db.Close() }()
	jobs, _ := db.Tree("jobs")
	_ = jobs.Set(ctx, "a", []byte(`{"attempts": 3}`))

	fresh := []byte(`{"attempts": 0}`)
	fmt.Println(jobs.SetManyWhere(ctx, []lattice.Entry{{Key: "a", Value: fresh}, {Key: "b", Value: fresh}}, "!exists || json.attempts < 3"))
	// Output: [b] <nil>
}
