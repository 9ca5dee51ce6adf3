package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

func TestEveryLineIsStoredInOrderThroughAnOutage(t *testing.T) {
	const lines = 50_000
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	disk := latticetest.NewDisk(vfs.NewMem())
	db, err := lattice.Open("store", &lattice.Options{FS: disk})
	check(err)
	defer func() { check(db.Close()) }()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- serve(ctx, db, listener) }()
	defer func() { stop(); check(<-served) }()

	conn, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	check(err)
	defer func() { check(conn.Close()) }()
	disk.FailOnce(nil, latticetest.OpSync, "log/*")
	go func() {
		// Whatever fails here shows as lines that are not acknowledged.
		w := bufio.NewWriter(conn)
		for i := range lines {
			_, _ = fmt.Fprintln(w, i)
		}
		_, _ = w.Flush(), conn.CloseWrite()
	}()
	var last string
	for answers := bufio.NewScanner(conn); answers.Scan(); {
		last = answers.Text()
	}

	tree, err := db.Tree("lines")
	check(err)
	stored := 0
	for e, err := range tree.Scan(ctx, lattice.Range{}) {
		if check(err); string(e.Value) != fmt.Sprint(stored) {
			t.Fatalf("line %d is %q", stored, e.Value)
		}
		stored++
	}
	if stored != lines || last != fmt.Sprint(lines) {
		t.Errorf("%d lines are stored, and %s acknowledged", stored, last)
	}
}
