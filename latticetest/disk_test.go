package latticetest_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/latticetest"
)

const mib = 1 << 20

func create(t *testing.T, fs vfs.FS, name string) vfs.File {
	t.Helper()
	if err := fs.MkdirAll(fs.PathDir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	f, err := fs.Create(name, vfs.WriteCategoryUnspecified)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func write(t *testing.T, f vfs.File, n int) {
	t.Helper()
	if got, err := f.Write(make([]byte, n)); got != n || err != nil {
		t.Errorf("Write of %d bytes = %d, %v", n, got, err)
	}
}

// wantElapsed checks virtual time, to within a hundredth.
func wantElapsed(t *testing.T, start time.Time, want time.Duration) {
	t.Helper()
	if got := time.Since(start); (got - want).Abs() > want/100 {
		t.Errorf("took %v, want %v", got, want)
	}
}

func TestFilesShareTheBandwidth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := latticetest.NewDisk(vfs.NewMem())
		disk.SetBandwidth(mib)
		a, b := create(t, disk, "a"), create(t, disk, "b")
		start := time.Now()
		var writers sync.WaitGroup
		writers.Go(func() {
			write(t, a, 4*mib)
			wantElapsed(t, start, 8*time.Second)
		})
		writers.Go(func() {
			if _, err := b.WriteAt(make([]byte, 4*mib), 0); err != nil {
				t.Error(err)
			}
			wantElapsed(t, start, 8*time.Second)
		})
		writers.Wait()
	})
}

func TestSmallWritePassesALargeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := latticetest.NewDisk(vfs.NewMem())
		disk.SetBandwidth(32 << 10)
		large, small := create(t, disk, "large"), create(t, disk, "small")
		var writer sync.WaitGroup
		writer.Go(func() { write(t, large, mib) })
		synctest.Wait()

		start := time.Now()
		write(t, small, 1)
		wantElapsed(t, start, time.Second) // one slice of the large write
		writer.Wait()
	})
}

func TestBandwidthMakesUpForShortGapsButNotForIdleness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := latticetest.NewDisk(vfs.NewMem())
		disk.SetBandwidth(mib)
		f := create(t, disk, "f")
		time.Sleep(time.Hour)

		start := time.Now()
		for range 1024 {
			write(t, f, 4<<10)
			time.Sleep(time.Millisecond) // as if each wait had overshot
		}
		wantElapsed(t, start, 4*time.Second)
	})
}

func TestNewBandwidthAppliesToWaitingWrites(t *testing.T) {
	for name, c := range map[string]struct {
		bytesPerSecond int64
		want           time.Duration
	}{"raised": {mib, 2 * time.Second}, "lifted": {0, 0}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := latticetest.NewDisk(vfs.NewMem())
				disk.SetBandwidth(1)
				f := create(t, disk, "f")
				var writer sync.WaitGroup
				writer.Go(func() { write(t, f, 2*mib) })
				synctest.Wait()

				start := time.Now()
				disk.SetBandwidth(c.bytesPerSecond)
				writer.Wait()
				wantElapsed(t, start, c.want)
			})
		})
	}
}

func TestSyncDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := latticetest.NewDisk(vfs.NewMem())
		f := create(t, disk, "f")
		for _, delay := range []time.Duration{time.Second, 0} {
			disk.SetSyncDelay(delay)
			for _, syncFile := range []func() error{f.Sync, f.SyncData} {
				start := time.Now()
				if err := syncFile(); err != nil {
					t.Fatal(err)
				}
				wantElapsed(t, start, delay)
			}
		}
	})
}
