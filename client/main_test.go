package client_test

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const anyPort = "127.0.0.1:0"

var noRetries = &client.Options{RetryBudget: lattice.Off}

// A site is a server on a disk of its own.
type site struct {
	*server.Server
	t    *testing.T
	cfg  server.Config
	disk *latticetest.Disk
}

func serve(t *testing.T, edits ...func(*server.Config)) *site {
	t.Helper()
	s := &site{t: t, disk: latticetest.NewDisk(vfs.NewMem())}
	s.cfg = server.Config{Dir: "store", GRPC: anyPort, HTTP: anyPort, Version: "v-test", Store: lattice.Options{
		FS: s.disk, MemoryBudget: 64 << 20,
		Saturation: lattice.SaturationOptions{SampleInterval: 5 * time.Millisecond, RecoveryWindow: 10 * time.Millisecond, FlushLatencyThreshold: lattice.Off},
	}}
	for _, edit := range edits {
		edit(&s.cfg)
	}
	s.Server = must(server.Start(s.cfg))
	t.Cleanup(func() { _ = s.Shutdown() })
	return s
}

// hang holds up the log's syncs until it is healed.
func (s *site) hang(t *testing.T) *latticetest.Fault {
	t.Helper()
	fault := s.disk.Hang(latticetest.OpSync, "log/*")
	t.Cleanup(fault.Heal)
	return fault
}

// saturate shuts the gate of every tree until it is healed.
func (s *site) saturate(t *testing.T) *latticetest.Fault {
	t.Helper()
	fault := s.disk.Fail(nil, latticetest.OpSync, "log/*")
	t.Cleanup(fault.Heal)
	is(t, must(s.DB().Tree("canary")).Set(t.Context(), "k", nil), lattice.ErrOutcomeUnknown)
	eventually(func() bool { return s.DB().Signal().State("a") == lattice.Saturated })
	return fault
}

func dial(t *testing.T, addr string, opts *client.Options) *client.DB {
	t.Helper()
	db, err := client.Dial(t.Context(), addr, opts)
	is(t, err, nil)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func as[E error](t *testing.T, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got error %v, want a %T", err, e)
	}
	return e
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// eventually leaves failure to the test's timeout.
func eventually(done func() bool) {
	for !done() {
		time.Sleep(time.Millisecond)
	}
}

func later(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}

func collect[T any](seq iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range seq {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

// contents returns key=value for each entry.
func contents(seq iter.Seq2[lattice.Entry, error]) (text string) {
	for _, e := range must(collect(seq)) {
		text += fmt.Sprintf("%s=%s ", e.Key, e.Value)
	}
	return text
}

// entries returns one for each key, which is its value too.
func entries(keys ...string) (list []lattice.Entry) {
	for _, key := range keys {
		list = append(list, lattice.Entry{Key: key, Value: []byte(key)})
	}
	return list
}

// numbered yields n entries, and calls before with the number of each.
func numbered(n int, before func(i int) error) iter.Seq2[lattice.Entry, error] {
	return func(yield func(lattice.Entry, error) bool) {
		value := make([]byte, 100)
		for i := 0; i < n && yield(lattice.Entry{Key: fmt.Sprintf("%06d", i), Value: value}, before(i)); {
			i++
		}
	}
}

func never(int) error { return nil }
