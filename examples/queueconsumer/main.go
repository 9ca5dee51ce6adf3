// Queueconsumer copies events from a queue into a tree, exactly once. It stores its
// offset in the same batch as the events, so the two agree after any crash. And it
// never stops polling, since a broker would take that for its death: when the store
// pushes back, it polls for nothing.
//
// The queue is made up, and the disk fails for a second part-way. Interrupt the
// program and run it again to see it resume.
//
//	go run ./examples/queueconsumer -dir /tmp/orders
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

func main() {
	dir := flag.String("dir", "orders", "the store's `directory`")
	events := flag.Int("events", 200_000, "how many events the queue has")
	flag.Parse()
	if err := run(*dir, &queue{length: *events}); err != nil {
		log.Fatal(err)
	}
}

func run(dir string, q *queue) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	disk := latticetest.NewDisk(vfs.Default)
	db, err := lattice.Open(dir, &lattice.Options{FS: disk})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	db.Signal().Subscribe(func(c lattice.Change) { log.Printf("%s is %v (%v)", c.Tree, c.New, c.Cause) })
	time.AfterFunc(time.Second, func() {
		time.AfterFunc(time.Second, disk.Fail(nil, latticetest.OpSync, "log/*").Heal)
	})

	tree, err := db.Tree("orders")
	if err != nil {
		return err
	}
	if err := consume(ctx, q, tree); err != nil {
		return err
	}
	log.Printf("caught up at offset %d; the longest gap between polls was %v", q.length, q.longestGap.Round(time.Millisecond))
	return nil
}

const (
	offsetKey = "offset"
	pollSize  = 500
	// pollWithin is well inside the time that the broker allows between polls.
	pollWithin = 250 * time.Millisecond
)

func consume(ctx context.Context, q *queue, tree *lattice.Tree) error {
	offset, err := storedOffset(ctx, tree)
	if err != nil {
		return err
	}
	log.Printf("starting at offset %d", offset)
	for resumeAt := time.Now(); offset < q.length && ctx.Err() == nil; {
		if tree.State() == lattice.Saturated || time.Now().Before(resumeAt) {
			q.poll(offset, 0)
			continue
		}
		events := q.poll(offset, pollSize)
		err := store(ctx, tree, offset, events)
		pause, refused := lattice.RetryAfter(err)
		switch {
		case err == nil:
			offset += len(events)
		case refused:
			resumeAt = time.Now().Add(pause)
		case errors.Is(err, lattice.ErrOutcomeUnknown), errors.Is(err, context.DeadlineExceeded):
			// The batch may have landed. Writing it again changes nothing.
		default:
			return err
		}
	}
	return ctx.Err()
}

func store(ctx context.Context, tree *lattice.Tree, offset int, events []string) error {
	batch := []lattice.Entry{{Key: offsetKey, Value: []byte(strconv.Itoa(offset + len(events)))}}
	for i, event := range events {
		batch = append(batch, lattice.Entry{Key: fmt.Sprintf("event/%012d", offset+i), Value: []byte(event)})
	}
	ctx, cancel := context.WithTimeout(ctx, pollWithin)
	defer cancel()
	return tree.SetMany(ctx, batch, lattice.NoWait())
}

func storedOffset(ctx context.Context, tree *lattice.Tree) (int, error) {
	value, err := tree.Get(ctx, offsetKey)
	if errors.Is(err, lattice.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(value))
}
