package latticetest_test

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/latticetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func closed(f vfs.File, err error) error {
	if err != nil {
		return err
	}
	return f.Close()
}

func wantUsed(t *testing.T, disk *latticetest.Disk, want int64) {
	t.Helper()
	if got := disk.Used(); got != want {
		t.Errorf("Used = %d, want %d", got, want)
	}
}

func wantUsage(t *testing.T, disk *latticetest.Disk, free, total uint64) {
	t.Helper()
	want := vfs.DiskUsage{AvailBytes: free, TotalBytes: total, UsedBytes: total - free}
	if got, err := disk.GetDiskUsage(""); got != want || err != nil {
		t.Errorf("GetDiskUsage = %+v, %v; want %+v", got, err, want)
	}
}

func wantSize(t *testing.T, f vfs.File, want int64) {
	t.Helper()
	info, err := f.Stat()
	must(t, err)
	if info.Size() != want {
		t.Errorf("the file has %d bytes, want %d", info.Size(), want)
	}
}

func TestGrowthThatDoesNotFitHasNoEffect(t *testing.T) {
	for name, grow := range map[string]func(f vfs.File, by int64) error{
		"Write":       func(f vfs.File, by int64) error { return errOf(f.Write(make([]byte, by))) },
		"WriteAt":     func(f vfs.File, by int64) error { return errOf(f.WriteAt(make([]byte, 10+by), 50)) },
		"Preallocate": func(f vfs.File, by int64) error { return f.Preallocate(50, 10+by) },
	} {
		t.Run(name, func(t *testing.T) {
			disk := latticetest.NewDisk(vfs.NewMem())
			f := create(t, disk, "f")
			write(t, f, 60)
			disk.SetCapacity(100)

			err := grow(f, 41)
			if pathErr, ok := errors.AsType[*fs.PathError](err); !ok || pathErr.Path != "f" || !errors.Is(err, syscall.ENOSPC) {
				t.Errorf("one byte too many: %v, want ENOSPC for f", err)
			}
			wantSize(t, f, 60)
			wantUsed(t, disk, 60)

			must(t, grow(f, 40))
			wantUsage(t, disk, 0, 100)
		})
	}
}

func TestPreallocatedAndWrittenBytesNeedNoMoreSpace(t *testing.T) {
	disk := latticetest.NewDisk(vfs.NewMem())
	f := create(t, disk, "f")
	must(t, f.Preallocate(0, 100))
	wantSize(t, f, 0)
	disk.SetCapacity(1)
	wantUsage(t, disk, 0, 1)

	write(t, f, 100)
	must(t, errOf(f.WriteAt(make([]byte, 50), 50)))
	must(t, errOf(f.WriteAt(nil, 100)))
	reused, err := disk.ReuseForWrite("f", "g", vfs.WriteCategoryUnspecified)
	must(t, err)
	write(t, reused, 100)
	must(t, reused.Close())
	wantUsed(t, disk, 100)
}

func TestWriteGoesOnFromWhereReadStopped(t *testing.T) {
	disk := latticetest.NewDisk(vfs.NewMem())
	f := create(t, disk, "f")
	must(t, errOf(f.WriteAt(make([]byte, 10), 0)))
	must(t, errOf(f.Read(make([]byte, 8))))
	write(t, f, 5)
	wantUsed(t, disk, 13)
}

func TestWriteThatFailsUnderneathTakesNoSpace(t *testing.T) {
	under := latticetest.NewDisk(vfs.NewMem())
	disk := latticetest.NewDisk(under)
	f := create(t, disk, "f")
	write(t, f, 10)
	under.Fail(nil, latticetest.OpWrite)
	for _, err := range []error{errOf(f.Write(make([]byte, 5))), errOf(f.WriteAt(make([]byte, 5), 50)), f.Preallocate(0, 50)} {
		if !errors.Is(err, latticetest.ErrInjected) {
			t.Errorf("got %v, want ErrInjected", err)
		}
	}
	wantUsed(t, disk, 10)
}

func TestSpaceComesBack(t *testing.T) {
	const category = vfs.WriteCategoryUnspecified
	for name, c := range map[string]struct {
		call  func(vfs.FS) error
		freed uint64
	}{
		"Remove":                {func(d vfs.FS) error { return d.Remove("dir/a") }, 1},
		"RemoveAll":             {func(d vfs.FS) error { return d.RemoveAll("dir") }, 11},
		"Create over":           {func(d vfs.FS) error { return closed(d.Create("dir2/c", category)) }, 100},
		"Rename over":           {func(d vfs.FS) error { return d.Rename("dir/a", "dir2/c") }, 100},
		"ReuseForWrite over":    {func(d vfs.FS) error { return closed(d.ReuseForWrite("dir/a", "dir2/c", category)) }, 100},
		"Rename to itself":      {func(d vfs.FS) error { return d.Rename("dir/a", "dir/a") }, 0},
		"Open":                  {func(d vfs.FS) error { return closed(d.Open("dir/a")) }, 0},
		"renamed directory":     {func(d vfs.FS) error { return errors.Join(d.Rename("dir", "new"), d.Remove("new/sub/b")) }, 10},
		"one of two links":      {func(d vfs.FS) error { return errors.Join(d.Link("dir/a", "l"), d.Remove("dir/a")) }, 0},
		"the last of the links": {func(d vfs.FS) error { return errors.Join(d.Link("dir/a", "l"), d.Remove("dir/a"), d.Remove("l")) }, 1},
	} {
		for age, older := range map[string]bool{"new files": false, "files older than the Disk": true} {
			t.Run(name+", "+age, func(t *testing.T) {
				var maker vfs.FS = vfs.NewMem()
				disk := latticetest.NewDisk(maker)
				if !older {
					maker = disk
				}
				for file, size := range map[string]int{"dir/a": 1, "dir/sub/b": 10, "dir2/c": 100} {
					write(t, create(t, maker, file), size)
				}
				disk.SetFreeSpace(1000)
				must(t, c.call(disk))
				wantUsage(t, disk, 1000+c.freed, 1<<40)
			})
		}
	}
}

func TestOlderFileIsSizedOnce(t *testing.T) {
	mem := vfs.NewMem()
	write(t, create(t, mem, "f"), 100)
	disk := latticetest.NewDisk(mem)
	must(t, closed(disk.Open("f")))
	must(t, closed(disk.OpenReadWrite("f", vfs.WriteCategoryUnspecified)))
	wantUsed(t, disk, 100)
}

func TestRemovedFileTakesNoSpaceWhileOpen(t *testing.T) {
	disk := latticetest.NewDisk(vfs.NewMem())
	f := create(t, disk, "f")
	write(t, f, 10)
	must(t, disk.Remove("f"))
	write(t, f, 10)
	wantUsed(t, disk, 0)
}

func TestFreeSpaceAndCapacity(t *testing.T) {
	disk := latticetest.NewDisk(vfs.NewMem())
	f := create(t, disk, "f")
	write(t, f, 10)
	disk.SetCapacity(100)
	disk.SetFreeSpace(5)
	wantUsage(t, disk, 5, 100)
	write(t, f, 5)
	wantUsage(t, disk, 0, 100)
	wantUsed(t, disk, 15)

	disk.SetFreeSpace(200)
	wantUsage(t, disk, 200, 215)
	disk.SetFreeSpace(0)
	disk.SetCapacity(50)
	wantUsage(t, disk, 35, 50)
	disk.SetCapacity(0)
	write(t, f, 1000)
}

func TestSpaceOfRealFiles(t *testing.T) {
	disk, dir := latticetest.NewDisk(vfs.Default), t.TempDir()
	if usage, err := disk.GetDiskUsage(dir); err != nil || usage.TotalBytes == 0 {
		t.Errorf("GetDiskUsage without a limit = %+v, %v; want the real disk's", usage, err)
	}
	f, err := disk.Create(disk.PathJoin(dir, "f"), vfs.WriteCategoryUnspecified)
	must(t, err)
	write(t, f, 10)
	must(t, f.Close())
	wantUsed(t, disk, 10)
	must(t, disk.RemoveAll(dir))
	wantUsed(t, disk, 0)
}

func TestSlowWriteHoldsItsSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := latticetest.NewDisk(vfs.NewMem())
		disk.SetBandwidth(1)
		disk.SetCapacity(100)
		slow, other := create(t, disk, "slow"), create(t, disk, "other")
		result := make(chan error)
		go func() { result <- errOf(slow.Write(make([]byte, 100))) }()
		synctest.Wait()
		if err := other.Preallocate(0, 1); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("Preallocate = %v, want ENOSPC", err)
		}
		must(t, <-result)
	})
}
