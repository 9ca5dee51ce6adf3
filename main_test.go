package lattice_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// storeDir is where a store lives on an in-memory file system.
	storeDir = "data/store"

	// patience bounds every wait. It is only ever used up by a failing test.
	patience = time.Minute
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(holdStoreEnv); dir != "" {
		os.Exit(holdStore(dir))
	}
	goleak.VerifyTestMain(m)
}

// effort picks how much a long test does by default. The race detector makes
// copying files twenty times slower, and is after other faults than these tests.
func effort[T any](usual, withRaceDetector T) T {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return withRaceDetector
	}
	return usual
}

// small returns options under which a few hundred KiB are enough to make tables.
func small(fs vfs.FS) *lattice.Options {
	return &lattice.Options{FS: fs, MemoryBudget: lattice.MinMemoryBudget}
}

func newDisk() *latticetest.Disk { return latticetest.NewDisk(vfs.NewMem()) }

func open(t *testing.T, opts *lattice.Options) *lattice.DB {
	t.Helper()
	return openDir(t, storeDir, opts)
}

// openDir opens a store that is closed when the test ends, if not before.
func openDir(t *testing.T, dir string, opts *lattice.Options) *lattice.DB {
	t.Helper()
	db, err := lattice.Open(dir, opts)
	if err != nil {
		t.Fatalf("Open: %v", err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil && !errors.Is(err, lattice.ErrClosed) {
			t.Errorf("Close: %v", err)
		}
	})
	return db
}

func reopen(t *testing.T, db *lattice.DB, opts *lattice.Options) *lattice.DB {
	t.Helper()
	must(t, db.Close())
	return open(t, opts)
}

func treeOf(t *testing.T, db *lattice.DB, name string) *lattice.Tree {
	t.Helper()
	tree, err := db.Tree(name)
	must(t, err)
	return tree
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func set(t *testing.T, tree *lattice.Tree, key, value string) {
	t.Helper()
	must(t, tree.Set(t.Context(), key, []byte(value)))
}

func wantValue(t *testing.T, tree *lattice.Tree, key, want string) {
	t.Helper()
	if got, err := tree.Get(t.Context(), key); err != nil || string(got) != want {
		t.Errorf("Get(%s) = %s, %v; want %s", brief(key), brief(string(got)), err, brief(want))
	}
}

func wantAbsent(t *testing.T, tree *lattice.Tree, key string) {
	t.Helper()
	wantError(t, "Get of "+brief(key), errOf(tree.Get(t.Context(), key)), lattice.ErrNotFound)
}

// brief quotes s, leaving out the middle if it is long.
func brief(s string) string {
	if len(s) <= 32 {
		return fmt.Sprintf("%q", s)
	}
	return fmt.Sprintf("%q..%q (%d bytes)", s[:12], s[len(s)-12:], len(s))
}

// noise returns n bytes that do not compress and depend only on the seed.
func noise(seed uint64, n int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	b := make([]byte, n)
	// The repeats are too far apart for a block of a table to hold two.
	filled, _ := rand.NewChaCha8(key).Read(b[:min(n, 40*kib+1)]) // It cannot fail.
	for filled < n {
		filled += copy(b[filled:], b[:filled])
	}
	return b
}

// numbered returns n entries in key order, whose values depend on the seed.
func numbered(prefix string, n, valueBytes int, seed uint64) []lattice.Entry {
	values := noise(seed, n*valueBytes)
	entries := make([]lattice.Entry, n)
	for i := range entries {
		entries[i] = lattice.Entry{Key: fmt.Sprintf("%s%05d", prefix, i), Value: values[i*valueBytes:][:valueBytes]}
	}
	return entries
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func awaitState(t *testing.T, tree *lattice.Tree, want lattice.State) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s reads %v", tree.Name(), want), func() bool { return tree.State() == want })
}

func await[T any](t *testing.T, what string, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

// start runs a call in the background and delivers its result.
func start(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

// hangLog holds every sync of the log, until the test ends at the latest.
func hangLog(t *testing.T, disk *latticetest.Disk) *latticetest.Fault {
	t.Helper()
	hang := disk.Hang(latticetest.OpSync, "log/*")
	t.Cleanup(hang.Heal)
	return hang
}

// hangBackground holds the writing of tables and leaves the log alone.
func hangBackground(t *testing.T, disk *latticetest.Disk) *latticetest.Fault {
	t.Helper()
	hang := disk.Hang(latticetest.OpWrite, "scratch/*", "tables/*")
	t.Cleanup(hang.Heal)
	return hang
}

// occupyLog leaves a write stuck in its sync, so that later ones queue. The
// store must not have been written to since Open, or the log's idle marker
// could be caught instead.
func occupyLog(t *testing.T, disk *latticetest.Disk, write func() error) (*latticetest.Fault, <-chan error) {
	t.Helper()
	hang := hangLog(t, disk)
	result := start(write)
	await(t, "a write to reach its sync", hang.Hit())
	return hang, result
}

// enqueue starts a write behind an occupied log and returns once it is queued.
func enqueue(t *testing.T, db *lattice.DB, write func() error) <-chan error {
	t.Helper()
	before := db.Stats().QueuedBytes
	result := start(write)
	eventually(t, "a write is queued", func() bool { return db.Stats().QueuedBytes > before || len(result) > 0 })
	if len(result) > 0 {
		t.Fatalf("a write that should have queued returned %v", <-result)
	}
	return result
}

// setter returns a call of Set, for start, occupyLog and enqueue.
func setter(ctx context.Context, tree *lattice.Tree, key, value string) func() error {
	return func() error { return tree.Set(ctx, key, []byte(value)) }
}

// A flood is many writers that offer a tree all they can, ignoring its state.
type flood struct {
	accepted, refused atomic.Int64
	stop              func()
}

const floodValueBytes = 16 * kib

func startFlood(t *testing.T, tree *lattice.Tree, writers int) *flood {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	f := &flood{stop: func() { cancel(); running.Wait() }}
	t.Cleanup(f.stop)
	value := noise(0, floodValueBytes)
	for writer := range writers {
		running.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				switch err := tree.Set(ctx, fmt.Sprintf("flood/%d/%d", writer, i), value); {
				case err == nil:
					f.accepted.Add(1)
				case lattice.IsRefusal(err):
					f.refused.Add(1)
					time.Sleep(5 * time.Millisecond) // leave the store some processor time
				case !errors.Is(err, context.Canceled):
					t.Errorf("a flooding write: %v", err)
					return
				}
			}
		})
	}
	return f
}
