package lattice_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A machine is a file system that can lose power, and that treats a failed
// sync as Linux does: the bytes stay readable in the page cache, but no later
// sync brings them to the disk.
//
// Every change is made to both cache and disk, and reads see only the cache.
type machine struct {
	vfs.FS // the cache

	// mu keeps changes apart from power cuts. MemFS has a lock for that, but
	// takes it twice in some calls and would deadlock.
	mu   sync.Mutex
	disk *vfs.MemFS

	hook      atomic.Pointer[func(call) error]
	bytesRead atomic.Int64
}

// A call is a change that is about to be made to a machine.
type call struct {
	verb, path string
	isDir      bool
}

func (c call) String() string { return c.verb + " " + c.path }

func newMachine() *machine { return &machine{FS: vfs.NewMem(), disk: vfs.NewCrashableMem()} }

// before has hook run ahead of every change, which fails if hook does.
func (m *machine) before(hook func(call) error) { m.hook.Store(&hook) }

// cutPower returns the machine as it would start up if it lost power now, with
// about the given percentage of unsynced blocks and directory entries on its
// disk. The original runs on unharmed.
func (m *machine) cutPower(unsyncedPercent int, seed uint64) *machine {
	m.mu.Lock()
	defer m.mu.Unlock()
	disk := m.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: rand.New(rand.NewPCG(seed, 0))})
	return &machine{FS: disk.CrashClone(vfs.CrashCloneCfg{}), disk: disk}
}

func (m *machine) runHook(c call) error {
	if hook := m.hook.Load(); hook != nil {
		return (*hook)(c)
	}
	return nil
}

func (m *machine) change(verb, name string, do func(vfs.FS) error) error {
	if err := m.runHook(call{verb: verb, path: name}); err != nil {
		return err
	}
	return m.mirror(do)
}

func (m *machine) mirror(do func(vfs.FS) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := do(m.FS); err != nil {
		return err
	}
	return do(m.disk)
}

func (m *machine) Link(from, to string) error {
	return m.change("link", to, func(fs vfs.FS) error { return fs.Link(from, to) })
}

func (m *machine) Rename(from, to string) error {
	return m.change("rename", to, func(fs vfs.FS) error { return fs.Rename(from, to) })
}

func (m *machine) Remove(name string) error {
	return m.change("remove", name, func(fs vfs.FS) error { return fs.Remove(name) })
}

func (m *machine) RemoveAll(name string) error {
	return m.change("remove", name, func(fs vfs.FS) error { return fs.RemoveAll(name) })
}

func (m *machine) MkdirAll(name string, perm os.FileMode) error {
	return m.change("mkdir", name, func(fs vfs.FS) error { return fs.MkdirAll(name, perm) })
}

func (m *machine) Lock(name string) (io.Closer, error) {
	if err := m.runHook(call{verb: "lock", path: name}); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	lock, err := m.FS.Lock(name)
	if err != nil {
		return nil, err
	}
	f, err := m.disk.Create(name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	return lock, f.Close()
}

func (m *machine) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := m.runHook(call{verb: "create", path: name}); err != nil {
		return nil, err
	}
	return m.open(name, func(fs vfs.FS) (vfs.File, error) { return fs.Create(name, category) })
}

func (m *machine) OpenReadWrite(name string, category vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	if err := m.runHook(call{verb: "create", path: name}); err != nil {
		return nil, err
	}
	return m.open(name, func(fs vfs.FS) (vfs.File, error) { return fs.OpenReadWrite(name, category) })
}

func (m *machine) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := m.Rename(from, to); err != nil {
		return nil, err
	}
	return m.OpenReadWrite(to, category)
}

func (m *machine) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	return m.open(name, func(fs vfs.FS) (vfs.File, error) { return fs.Open(name) })
}

func (m *machine) OpenDir(name string) (vfs.File, error) { return m.Open(name) }

func (m *machine) open(name string, open func(vfs.FS) (vfs.File, error)) (vfs.File, error) {
	var copies []vfs.File
	err := m.mirror(func(fs vfs.FS) error {
		f, err := open(fs)
		copies = append(copies, f)
		return err
	})
	if err != nil {
		return nil, err
	}
	info, err := copies[0].Stat()
	if err != nil {
		return nil, err
	}
	return &machineFile{File: copies[0], onDisk: copies[1], machine: m, name: name, isDir: info.IsDir()}, nil
}

type machineFile struct {
	vfs.File // in the cache

	onDisk  vfs.File
	machine *machine
	name    string
	isDir   bool
	offset  int64    // of the next Read or Write
	undo    []extent // what the writes since the last sync replaced on the disk
}

type extent struct {
	offset int64
	data   []byte
}

func (f *machineFile) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	if f.offset += int64(n); n > 0 {
		return n, nil
	}
	return 0, err
}

func (f *machineFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	f.machine.bytesRead.Add(int64(n))
	return n, err
}

func (f *machineFile) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *machineFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.machine.runHook(call{verb: "write", path: f.name}); err != nil {
		return 0, err
	}
	f.machine.mu.Lock()
	defer f.machine.mu.Unlock()
	old := make([]byte, len(p))
	if _, err := f.onDisk.ReadAt(old, offset); err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	f.undo = append(f.undo, extent{offset, old})
	return len(p), errors.Join(writeMem(f.onDisk, p, offset), writeMem(f.File, p, offset))
}

// writeMem is WriteAt for a file of a MemFS, which would grow the file a byte
// at a time. Under the race detector that is most of a test's time.
func writeMem(f vfs.File, p []byte, offset int64) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if growth := offset + int64(len(p)) - info.Size(); growth > 0 {
		// Reading is the only way to move to the end.
		if _, err := io.Copy(io.Discard, f); err != nil {
			return err
		}
		if _, err := f.Write(make([]byte, growth)); err != nil {
			return err
		}
	}
	return errOf(f.WriteAt(p, offset))
}

func (f *machineFile) Sync() error {
	err := f.machine.runHook(call{verb: "sync", path: f.name, isDir: f.isDir})
	f.machine.mu.Lock()
	defer f.machine.mu.Unlock()
	undo := f.undo
	f.undo = nil
	if err == nil {
		return f.onDisk.Sync()
	}
	for _, e := range slices.Backward(undo) {
		if _, err := f.onDisk.WriteAt(e.data, e.offset); err != nil {
			return err
		}
	}
	return err
}

func (f *machineFile) SyncData() error { return f.Sync() }

func (f *machineFile) Close() error { return errors.Join(f.File.Close(), f.onDisk.Close()) }

// readFiles returns the contents of every file under dir, by path. A directory
// is listed with a slash at the end and no contents.
func readFiles(t *testing.T, fs vfs.FS, dir string) map[string][]byte {
	t.Helper()
	files := make(map[string][]byte)
	for pending := []string{dir}; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		info, err := fs.Stat(name)
		must(t, err)
		if !info.IsDir() {
			f, err := fs.Open(name)
			must(t, err)
			files[name], err = io.ReadAll(f)
			must(t, errors.Join(err, f.Close()))
			continue
		}
		files[name+"/"] = nil
		children, err := fs.List(name)
		must(t, err)
		for _, child := range children {
			pending = append(pending, path.Join(name, child))
		}
	}
	return files
}

func writeAt(t *testing.T, fs vfs.FS, name string, offset int, data []byte) {
	t.Helper()
	f, err := fs.OpenReadWrite(name, vfs.WriteCategoryUnspecified)
	must(t, err)
	must(t, errors.Join(errOf(f.WriteAt(data, int64(offset))), f.Sync(), f.Close()))
}

// The sync tests mean nothing unless the machine really loses the bytes.
func TestMachineLosesTheBytesOfAFailedSync(t *testing.T) {
	m := newMachine()
	f, err := m.Create("f", vfs.WriteCategoryUnspecified)
	must(t, err)
	root, err := m.OpenDir("/")
	must(t, err)
	must(t, root.Sync())
	for _, step := range []struct {
		text string
		err  error
	}{{"a", nil}, {"b", errDisk}, {"c", nil}} {
		must(t, errOf(f.Write([]byte(step.text))))
		m.before(func(call) error { return step.err })
		wantError(t, "Sync", f.Sync(), step.err)
		m.before(func(call) error { return nil })
	}
	must(t, errOf(f.Write([]byte("d"))))

	for want, fs := range map[string]vfs.FS{"abcd": m, "a\x00c": m.cutPower(0, 0), "a\x00cd": m.cutPower(100, 0)} {
		if got := readFiles(t, fs, "f")["f"]; string(got) != want {
			t.Errorf("read %q, want %q", got, want)
		}
	}
}
