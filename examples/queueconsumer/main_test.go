package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

func TestConsumerKeepsPollingThroughAHangAndResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		disk, q := latticetest.NewDisk(vfs.NewMem()), &queue{length: 20_000}
		db, err := lattice.Open("store", &lattice.Options{FS: disk})
		check(err)
		defer func() { check(db.Close()) }()
		tree, err := db.Tree("orders")
		check(err)

		time.AfterFunc(50*time.Millisecond, func() { time.AfterFunc(time.Minute, disk.Hang(latticetest.OpSync, "log/*").Heal) })
		interrupted, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if err := consume(interrupted, q, tree); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("the first run ended with %v", err)
		}
		check(consume(t.Context(), q, tree))

		stored := 0
		for _, err := range tree.Scan(t.Context(), lattice.Range{Prefix: "event/"}) {
			check(err)
			stored++
		}
		offset, err := storedOffset(t.Context(), tree)
		if check(err); stored != q.length || offset != q.length || q.longestGap > pollWithin {
			t.Errorf("%d events, offset %d, and %v of virtual time between polls", stored, offset, q.longestGap)
		}
	})
}
