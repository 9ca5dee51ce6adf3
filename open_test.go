package lattice_test

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/wal"
)

func wantNothingCreated(t *testing.T, disk vfs.FS) {
	t.Helper()
	if names, err := disk.List("/"); err != nil || len(names) > 0 {
		t.Errorf("the disk holds %q (%v), want nothing", names, err)
	}
}

func TestInvalidOptionIsNamed(t *testing.T) {
	t.Parallel()
	const negative = -time.Second
	for _, c := range []struct {
		field string
		opts  lattice.Options
	}{
		{"MemoryBudget", lattice.Options{MemoryBudget: -1}},
		{"MemoryBudget", lattice.Options{MemoryBudget: lattice.MinMemoryBudget - 1}},
		{"SampleInterval", lattice.Options{Saturation: lattice.SaturationOptions{SampleInterval: negative}}},
		{"ThrottledRatio", lattice.Options{Saturation: lattice.SaturationOptions{ThrottledRatio: -0.1}}},
		{"ThrottledRatio", lattice.Options{Saturation: lattice.SaturationOptions{ThrottledRatio: 1.1}}},
		{"ThrottledRatio", lattice.Options{Saturation: lattice.SaturationOptions{ThrottledRatio: math.NaN()}}},
		{"RecoveryWindow", lattice.Options{Saturation: lattice.SaturationOptions{RecoveryWindow: negative}}},
		{"MaxPendingBatches", lattice.Options{Admission: lattice.AdmissionOptions{MaxPendingBatches: -2}}},
		{"DispatchTimeout", lattice.Options{Admission: lattice.AdmissionOptions{DispatchTimeout: negative}}},
		{"WaitBudget", lattice.Options{Admission: lattice.AdmissionOptions{WaitBudget: negative}}},
		{"DiskReserve", lattice.Options{DiskReserve: -1}},
		{"SnapshotIdleTime", lattice.Options{SnapshotIdleTime: lattice.Off}},
		{"FeedRetention", lattice.Options{FeedRetention: lattice.Off}},
		{"DispatchTimeoutThreshold", lattice.Options{Saturation: lattice.SaturationOptions{DispatchTimeoutThreshold: lattice.Off}}},
		{"FlushLatencyWindows", lattice.Options{Saturation: lattice.SaturationOptions{FlushLatencyWindows: -1}}},
		{"ConsumerFreshness", lattice.Options{Saturation: lattice.SaturationOptions{ConsumerFreshness: negative}}},
		{"ThrottledPace", lattice.Options{Admission: lattice.AdmissionOptions{ThrottledPace: negative}}},
		{"FanOutBudget", lattice.Options{Admission: lattice.AdmissionOptions{FanOutBudget: lattice.Off}}},
		{"EnvelopeBudget", lattice.Options{Admission: lattice.AdmissionOptions{EnvelopeBudget: lattice.Off}}},
		{"CallBudget", lattice.Options{Admission: lattice.AdmissionOptions{CallBudget: negative}}},
	} {
		t.Run(c.field, func(t *testing.T) {
			c.opts.FS = vfs.NewMem()
			_, err := lattice.Open(storeDir, &c.opts)
			if !errors.Is(err, lattice.ErrInvalid) || !strings.Contains(err.Error(), c.field) {
				t.Errorf("Open = %v, want ErrInvalid naming the field", err)
			}
			wantNothingCreated(t, c.opts.FS)
		})
	}
}

func TestOpenLeavesTheCallersOptionsAlone(t *testing.T) {
	t.Parallel()
	opts := lattice.Options{FS: vfs.NewMem()}
	given := opts
	open(t, &given)
	if given != opts {
		t.Errorf("the options became %+v", given)
	}
}

func TestMustExistCreatesNothing(t *testing.T) {
	t.Parallel()
	disk := newDisk()
	opts := small(disk)
	opts.MustExist = true
	wantError(t, "Open", errOf(lattice.Open(storeDir, opts)), fs.ErrNotExist)
	wantNothingCreated(t, disk)

	must(t, disk.MkdirAll(storeDir, 0o700))
	wantError(t, "Open of an empty directory", errOf(lattice.Open(storeDir, opts)), fs.ErrNotExist)
	if files := readFiles(t, disk, storeDir); len(files) != 1 {
		t.Errorf("%d files were created", len(files)-1)
	}

	db := open(t, small(disk))
	set(t, treeOf(t, db, "a"), "key", "value")
	wantValue(t, treeOf(t, reopen(t, db, opts), "a"), "key", "value")
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openDir(t, dir, nil)
	set(t, treeOf(t, db, "a"), "key", "value")
	must(t, db.Close())
	format := filepath.Join(dir, "FORMAT")
	text, err := os.ReadFile(format)
	must(t, err)
	rest, ok := strings.CutPrefix(string(text), "lattice format 1\n")
	if !ok {
		t.Fatalf("FORMAT holds %q", text)
	}
	must(t, os.WriteFile(format, []byte("lattice format 2\n"+rest+"and something new\n"), 0o600))
	// A newer version may lock in another way, and keep what this one clears away.
	must(t, os.Remove(filepath.Join(dir, "LOCK")))
	must(t, os.WriteFile(filepath.Join(dir, "scratch", "kept"), []byte("data"), 0o600))

	before := readFiles(t, vfs.Default, dir)
	wantError(t, "Open", errOf(lattice.Open(dir, nil)), lattice.ErrNewerFormat)
	if !maps.EqualFunc(before, readFiles(t, vfs.Default, dir), bytes.Equal) {
		t.Error("the directory was changed")
	}
}

func TestLogCanLiveElsewhere(t *testing.T) {
	t.Parallel()
	openOn := func(store, log *machine) *lattice.DB {
		fileLog, err := wal.OpenFile("elsewhere", wal.FileOptions{FS: log})
		must(t, err)
		opts := small(store)
		opts.Log = fileLog
		return open(t, opts)
	}
	store, log, want := newMachine(), newMachine(), make(contents)
	want.write(t, openOn(store, log), setOne("a", "key", []byte("value")))
	store, log = store.cutPower(0, 0), log.cutPower(0, 0)
	for name := range readFiles(t, store, storeDir) {
		if strings.HasSuffix(name, ".log") && strings.Contains(name, "/log/") {
			t.Errorf("the store keeps a log of its own in %s", name)
		}
	}
	wantContents(t, openOn(store, log), want)
}
