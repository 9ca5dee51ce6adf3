package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
)

func key(i int) []byte { return batch.TreeID(1).AppendKey(nil, fmt.Sprintf("%06d", i)) }

func largeValue(i int) []byte {
	value := make([]byte, 16<<10)
	_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(value)
	return value
}

// warnings is a log handler that passes on the errors that it is given.
type warnings struct {
	slog.Handler
	errs chan error
}

func (warnings) Enabled(context.Context, slog.Level) bool { return true }

func (w warnings) Handle(_ context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		if err, ok := a.Value.Any().(error); ok {
			select {
			case w.errs <- err:
			default:
			}
		}
		return true
	})
	return nil
}

type roomy struct{}

func (roomy) Claim(int) error { return nil }
func (roomy) Short() bool     { return false }

// A blobs is a DB with 100 large values in one blob file.
type blobs struct {
	*DB
	t      *testing.T
	fs     *vfs.MemFS
	faulty *errorfs.Toggle // fails every other read that a rewrite makes
	path   string
	errs   chan error
}

func newBlobs(t *testing.T) *blobs {
	t.Helper()
	b := &blobs{t: t, fs: vfs.NewMem(), errs: make(chan error, 1)}
	var reads atomic.Int64
	b.faulty = &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt && strings.HasSuffix(op.Path, blobSuffix) && b.disk.rewrites.reading(path.Base(op.Path)) && reads.Add(1)%2 == 1 {
			return errorfs.ErrInjected
		}
		return nil
	})}
	b.check(b.fs.MkdirAll("scratch", 0o700))
	var err error
	b.DB, err = Open(Config{
		FS: errorfs.Wrap(b.fs, b.faulty), Dir: "tables", Scratch: "scratch", CacheBytes: 1 << 20, LoadBytes: 8 << 20,
		Space:  roomy{},
		Logger: slog.New(warnings{slog.DiscardHandler, b.errs}),
	})
	b.check(err)
	b.Start()
	t.Cleanup(func() { b.check(b.Close()) })
	b.load(true, func(i int) ([]byte, bool) { return largeValue(i), true })
	files := b.files()
	if len(files) != 1 {
		t.Fatalf("blob files = %q", files)
	}
	b.path = "tables/" + files[0]
	return b
}

func (b *blobs) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *blobs) files() []string {
	names, err := b.fs.List("tables")
	b.check(err)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, blobSuffix) })
}

func (b *blobs) load(large bool, valueOf func(int) ([]byte, bool)) {
	i := -1
	b.check(b.Load(Load{MostlyLarge: large, Entries: 100, Progress: func(float64) {}, Next: func() (k, v []byte) {
		for i++; i < 100; i++ {
			if value, ok := valueOf(i); ok {
				return key(i), value
			}
		}
		return nil, nil
	}}))
}

// deleteMost leaves every tenth key, and the blob file nearly all garbage.
func (b *blobs) deleteMost() { b.load(false, func(i int) ([]byte, bool) { return nil, i%10 != 0 }) }

func TestTheSpaceOfDeletedLargeValuesComesBackDespiteFailedReads(t *testing.T) {
	b := newBlobs(t)
	b.faulty.On()
	b.deleteMost()
	for deadline := time.Now().Add(time.Minute); slices.Contains(b.files(), b.fs.PathBase(b.path)); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the blob file was never rewritten")
		}
	}
	for i := range 100 {
		var got, want []byte
		if i%10 == 0 {
			want = largeValue(i)
		}
		if b.check(b.Get(key(i), func(v []byte) { got = bytes.Clone(v) })); !bytes.Equal(got, want) {
			t.Errorf("key %d has %d bytes, want %d", i, len(got), len(want))
		}
	}
}

func TestRewritingADamagedBlobFileIsAnErrorAndNotAPanic(t *testing.T) {
	b := newBlobs(t)
	data, err := b.fs.UnsafeGetFileDataBuffer(b.path)
	b.check(err)
	data[bytes.Index(data, largeValue(90))] ^= 1
	b.deleteMost()
	select {
	case err := <-b.errs:
		if !errors.Is(err, fault.ErrCorrupt) || !strings.Contains(err.Error(), b.path) {
			t.Errorf("logged %v", err)
		}
	case <-time.After(time.Minute):
		t.Error("nothing was logged")
	}
}

func TestAReaderThatHoldsALargeValueIsNotKept(t *testing.T) {
	b := newBlobs(t)
	b.load(true, func(i int) ([]byte, bool) { return make([]byte, 2*maxIdleValue), i == 1 })
	r, err := b.NewReader()
	b.check(err)
	_, err = r.Get(key(1))
	b.check(err)
	r.Close()
	again, err := b.NewReader()
	b.check(err)
	defer again.Close()
	if again == r {
		t.Error("it was kept")
	}
}

func TestLoadsOfRandomKeysAreCutAtTheSameKeys(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var first [][]byte
	for load := range 5 {
		c, ids := cutter{target: 1000, old: first}, rng.Perm(500_000)[:8500]
		slices.Sort(ids)
		for _, i := range ids {
			c.cutBefore(key(i), 1)
		}
		if load == 0 {
			first = c.made
		}
		if len(c.made) != 8 || !slices.EqualFunc(c.made, first, bytes.Equal) {
			t.Fatalf("load %d was cut at %q, and the first at %q", load, c.made, first)
		}
	}
}

func TestALoadWaitsForCompactionOnlyOnceItIsBehind(t *testing.T) {
	var b backlog
	b.init()
	b.gear(true)
	b.running(1)
	b.measured(easySublevels, 0, 0)
	b.loaded(1 << 30)

	b.measured(easySublevels+4, 0, 0)
	done := make(chan struct{})
	go func() { b.loaded(1000); close(done) }()
	for owed := 0.0; owed == 0; time.Sleep(time.Millisecond) {
		b.update(func() { owed = b.owed })
	}
	b.compacted(1999)
	select {
	case <-done:
		t.Fatal("the load went on before its toll was paid")
	case <-time.After(10 * time.Millisecond):
	}
	b.compacted(1)
	<-done
}
