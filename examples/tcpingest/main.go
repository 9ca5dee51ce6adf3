// Tcpingest stores each line that it is sent over TCP, and answers with the number
// of that connection's lines that are durable so far. When the store pushes back it
// stops reading, and TCP passes that on to the sender.
//
//	go run ./examples/tcpingest -dir /tmp/events
//	seq 1000000 | nc -N 127.0.0.1 7430 | tail -1
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lattice-kv/lattice"
)

func main() {
	dir := flag.String("dir", "events", "the store's `directory`")
	addr := flag.String("addr", "127.0.0.1:7430", "the `address` to listen on")
	flag.Parse()
	if err := run(*dir, *addr); err != nil {
		log.Fatal(err)
	}
}

func run(dir, addr string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	db, err := lattice.Open(dir, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	db.Signal().Subscribe(func(c lattice.Change) { log.Printf("%s is %v (%v)", c.Tree, c.New, c.Cause) })

	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	log.Printf("listening on %v", listener.Addr())
	return serve(ctx, db, listener)
}

// serve takes connections until the context ends.
func serve(ctx context.Context, db *lattice.DB, listener net.Listener) error {
	tree, err := db.Tree("lines")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var connections sync.WaitGroup
	defer connections.Wait()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		connections.Go(func() {
			if err := ingest(ctx, db.Signal(), tree, conn); err != nil {
				log.Printf("%v: %v", conn.RemoteAddr(), err)
			}
		})
	}
}

func ingest(ctx context.Context, pressure *lattice.Signal, tree *lattice.Tree, conn net.Conn) error {
	w := tree.NewWriter()
	both, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	both.Go(func() error {
		prefix := fmt.Sprintf("%s/%v/", time.Now().UTC().Format(time.RFC3339), conn.RemoteAddr())
		lines := bufio.NewScanner(pacedReader{ctx, pressure, tree.Name(), conn})
		var err error
		for n := 1; err == nil && lines.Scan(); n++ {
			_, err = w.Set(ctx, fmt.Sprintf("%s%012d", prefix, n), lines.Bytes())
		}
		return errors.Join(err, lines.Err(), w.Close(ctx))
	})
	both.Go(func() error {
		for told := int64(0); ; {
			if err := w.Wait(ctx, told+1); errors.Is(err, lattice.ErrClosed) {
				return nil // There will be no such line.
			} else if err != nil {
				return err
			}
			told = w.Durable()
			if _, err := fmt.Fprintln(conn, told); err != nil {
				return err
			}
		}
	})
	return both.Wait()
}

// A pacedReader consults the signal before it takes more from the network.
type pacedReader struct {
	ctx    context.Context
	signal *lattice.Signal
	tree   string
	conn   net.Conn
}

func (r pacedReader) Read(p []byte) (int, error) {
	if err := r.signal.ApplyBackPressure(r.ctx, r.tree); err != nil {
		return 0, err
	}
	return r.conn.Read(p)
}
