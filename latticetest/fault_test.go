package latticetest_test

import (
	"errors"
	"io"
	"io/fs"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/latticetest"
)

func errOf[T any](_ T, err error) error { return err }

func TestEveryCallBelongsToOneKind(t *testing.T) {
	const category = vfs.WriteCategoryUnspecified
	buf := make([]byte, 1)
	calls := map[string]struct {
		op   latticetest.Op
		call func(vfs.FS, vfs.File) error
	}{
		"Open":          {latticetest.OpRead, func(d vfs.FS, _ vfs.File) error { return errOf(d.Open("dir/f")) }},
		"OpenDir":       {latticetest.OpRead, func(d vfs.FS, _ vfs.File) error { return errOf(d.OpenDir("dir")) }},
		"List":          {latticetest.OpRead, func(d vfs.FS, _ vfs.File) error { return errOf(d.List("dir")) }},
		"Read":          {latticetest.OpRead, func(_ vfs.FS, f vfs.File) error { return errOf(f.Read(buf)) }},
		"ReadAt":        {latticetest.OpRead, func(_ vfs.FS, f vfs.File) error { return errOf(f.ReadAt(buf, 0)) }},
		"Write":         {latticetest.OpWrite, func(_ vfs.FS, f vfs.File) error { return errOf(f.Write(buf)) }},
		"WriteAt":       {latticetest.OpWrite, func(_ vfs.FS, f vfs.File) error { return errOf(f.WriteAt(buf, 0)) }},
		"Preallocate":   {latticetest.OpWrite, func(_ vfs.FS, f vfs.File) error { return f.Preallocate(0, 1) }},
		"Sync":          {latticetest.OpSync, func(_ vfs.FS, f vfs.File) error { return f.Sync() }},
		"SyncData":      {latticetest.OpSync, func(_ vfs.FS, f vfs.File) error { return f.SyncData() }},
		"SyncTo":        {latticetest.OpSync, func(_ vfs.FS, f vfs.File) error { return errOf(f.SyncTo(1)) }},
		"Create":        {latticetest.OpCreate, func(d vfs.FS, _ vfs.File) error { return errOf(d.Create("g", category)) }},
		"OpenReadWrite": {latticetest.OpCreate, func(d vfs.FS, _ vfs.File) error { return errOf(d.OpenReadWrite("g", category)) }},
		"Link":          {latticetest.OpCreate, func(d vfs.FS, _ vfs.File) error { return d.Link("dir/f", "g") }},
		"Lock":          {latticetest.OpCreate, func(d vfs.FS, _ vfs.File) error { return errOf(d.Lock("g")) }},
		"MkdirAll":      {latticetest.OpCreate, func(d vfs.FS, _ vfs.File) error { return d.MkdirAll("g", 0o755) }},
		"Rename":        {latticetest.OpRename, func(d vfs.FS, _ vfs.File) error { return d.Rename("dir/f", "g") }},
		"ReuseForWrite": {latticetest.OpRename, func(d vfs.FS, _ vfs.File) error { return errOf(d.ReuseForWrite("dir/f", "g", category)) }},
		"Remove":        {latticetest.OpRemove, func(d vfs.FS, _ vfs.File) error { return d.Remove("dir/f") }},
		"RemoveAll":     {latticetest.OpRemove, func(d vfs.FS, _ vfs.File) error { return d.RemoveAll("dir") }},
	}
	for name, c := range calls {
		t.Run(name, func(t *testing.T) {
			mem := vfs.NewMem()
			disk := latticetest.NewDisk(mem)
			f := create(t, disk, "dir/f")
			if _, err := f.WriteAt(buf, 0); err != nil {
				t.Fatal(err)
			}
			before := mem.String()

			fault := disk.Fail(nil, c.op)
			if err := c.call(disk, f); !errors.Is(err, latticetest.ErrInjected) {
				t.Errorf("with its kind failing: %v, want ErrInjected", err)
			}
			if after := mem.String(); after != before {
				t.Errorf("the failed call changed the disk from\n%sto\n%s", before, after)
			}
			fault.Heal()

			disk.Fail(nil, (latticetest.OpRead|latticetest.OpMutate)&^c.op)
			if err := c.call(disk, f); err != nil {
				t.Errorf("with the other kinds failing: %v", err)
			}
		})
	}
}

func TestPatternsMatchTheEndOfThePath(t *testing.T) {
	for pattern, want := range map[string]bool{
		"*":                 true,
		"*.log":             true,
		"log/*":             true,
		"store/*/1.log":     true,
		"*.sst":             false,
		"log":               false,
		"og/*":              false,
		"store/*":           false,
		"above/store/log/*": false,
	} {
		disk := latticetest.NewDisk(vfs.NewMem())
		f := create(t, disk, "store/log/1.log")
		disk.Fail(nil, latticetest.OpSync, "unrelated", pattern)
		if got := f.Sync() != nil; got != want {
			t.Errorf("%q matches store/log/1.log: %v, want %v", pattern, got, want)
		}
	}
}

func TestMalformedPatternPanics(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("a pattern that can never match was accepted")
		}
	}()
	latticetest.NewDisk(vfs.NewMem()).Hang(latticetest.OpSync, "[")
}

func TestFaultsFollowRenamedAndReusedFiles(t *testing.T) {
	disk := latticetest.NewDisk(vfs.NewMem())
	renamed := create(t, disk, "1.tmp")
	create(t, disk, "2.spare")
	if err := disk.Rename("1.tmp", "1.log"); err != nil {
		t.Fatal(err)
	}
	reused, err := disk.ReuseForWrite("2.spare", "2.log", vfs.WriteCategoryUnspecified)
	if err != nil {
		t.Fatal(err)
	}

	disk.Fail(nil, latticetest.OpSync, "*.log")
	for want, f := range map[string]vfs.File{"1.log": renamed, "2.log": reused} {
		var pathErr *fs.PathError
		if err := f.Sync(); !errors.As(err, &pathErr) || pathErr.Path != want {
			t.Errorf("Sync = %v, want a failure of %s", err, want)
		}
	}
}

func TestFailLastsUntilHealedAndFailOnceDoesNot(t *testing.T) {
	disk := latticetest.NewDisk(vfs.NewMem())
	f := create(t, disk, "f")
	wantSync := func(want error) {
		t.Helper()
		if err := f.Sync(); !errors.Is(err, want) {
			t.Errorf("Sync = %v, want %v", err, want)
		}
	}

	fault := disk.Fail(io.ErrShortWrite, latticetest.OpSync)
	wantSync(io.ErrShortWrite)
	wantSync(io.ErrShortWrite)
	fault.Heal()
	fault.Heal()
	wantSync(nil)

	disk.FailOnce(io.ErrShortWrite, latticetest.OpSync)
	wantSync(io.ErrShortWrite)
	wantSync(nil)
}

func TestHangHoldsOperationsUntilHealed(t *testing.T) {
	for name, want := range map[string]error{"then they succeed": nil, "then they fail": io.ErrShortWrite} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk := latticetest.NewDisk(vfs.NewMem())
				held, other := create(t, disk, "held"), create(t, disk, "other")
				hang := disk.Hang(latticetest.OpSync, "held")
				if err := other.Sync(); err != nil {
					t.Fatal(err)
				}
				select {
				case <-hang.Hit():
					t.Fatal("hit by another file's sync")
				default:
				}

				result := make(chan error, 1)
				go func() { result <- held.Sync() }()
				<-hang.Hit()
				if want != nil {
					disk.Fail(want, latticetest.OpSync)
				}
				synctest.Wait()
				if len(result) > 0 {
					t.Fatal("the sync returned during the hang")
				}

				hang.Heal()
				if err := <-result; !errors.Is(err, want) {
					t.Errorf("Sync = %v, want %v", err, want)
				}
			})
		})
	}
}
