package latticetest

import (
	"cmp"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// defaultCapacity is the size of a disk that was given only its free space.
const defaultCapacity = 1 << 40

// SetCapacity makes the disk hold so many bytes in all, or lifts the limit if
// that is zero or less. Either way it undoes [Disk.SetFreeSpace].
//
// A write or preallocation that would grow a file by more than is free fails
// with [syscall.ENOSPC] and has no effect. Overwriting always fits.
//
// A store suits itself to the size of its disk at Open, so call this first.
func (d *Disk) SetCapacity(bytes int64) {
	d.space.mu.Lock()
	defer d.space.mu.Unlock()
	d.space.capacity, d.space.foreign = max(bytes, 0), 0
}

// SetFreeSpace acts as if another program had filled or freed the disk, so that
// exactly so many bytes are free now. A disk without a capacity is taken to
// hold 1 TiB, and one that is too small to have that much free is enlarged.
func (d *Disk) SetFreeSpace(bytes int64) {
	s := &d.space
	s.mu.Lock()
	defer s.mu.Unlock()
	needed := s.used + max(bytes, 0)
	s.capacity = max(cmp.Or(s.capacity, defaultCapacity), needed)
	s.foreign = s.capacity - needed
}

// Used returns the bytes in the Disk's files, with or without a limit.
//
// A file takes every byte up to the last one written or preallocated, once
// however many links it has. It gives them back with its last name, even if it
// is still open. A file that is older than the Disk counts from when it is
// first opened, linked or renamed.
func (d *Disk) Used() int64 {
	d.space.mu.Lock()
	defer d.space.mu.Unlock()
	return d.space.used
}

// GetDiskUsage implements [vfs.FS]. While the Disk has a limit, the figures are
// its own rather than those of the file system under it.
func (d *Disk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	if usage, limited := d.space.usage(); limited {
		return usage, nil
	}
	return d.fs.GetDiskUsage(path)
}

// meet returns the allocation of the named file, sizing it if the Disk has not
// seen it before. It returns nil if there is no such file.
func (d *Disk) meet(name string) *allocation {
	if a := d.space.find(name); a != nil {
		return a
	}
	info, err := d.fs.Stat(name)
	if err != nil || info.IsDir() {
		return nil
	}
	return d.space.adopt(name, info.Size())
}

// meetAll meets a file, or every file under a directory.
func (d *Disk) meetAll(name string) {
	if d.meet(name) != nil {
		return
	}
	children, _ := d.fs.List(name) // what cannot be listed stays uncounted
	for _, child := range children {
		d.meetAll(d.fs.PathJoin(name, child))
	}
}

// space is the account of what a Disk's files take up.
type space struct {
	mu       sync.Mutex
	capacity int64 // zero for no limit
	foreign  int64 // taken by other programs, and by files not yet met
	used     int64 // the sum of the allocations that have a name
	byName   map[string]*allocation
}

// allocation is the space of one file. It is guarded by space.mu.
type allocation struct {
	bytes int64
	links int
}

func canonical(name string) string { return filepath.ToSlash(filepath.Clean(name)) }

func (s *space) freeLocked() int64 { return max(s.capacity-s.foreign-s.used, 0) }

func (s *space) usage() (usage vfs.DiskUsage, limited bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	total, free := uint64(s.capacity), uint64(s.freeLocked())
	return vfs.DiskUsage{AvailBytes: free, TotalBytes: total, UsedBytes: total - free}, s.capacity > 0
}

// grow extends a to end bytes if there is room, and returns its earlier size.
func (s *space) grow(a *allocation, end int64) (before int64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before = a.bytes
	if end > before && a.links > 0 {
		if s.capacity > 0 && end-before > s.freeLocked() {
			return before, false
		}
		s.used += end - before
		a.bytes = end
	}
	return before, true
}

// shrink takes back a growth to end, unless a has since grown further.
func (s *space) shrink(a *allocation, end, to int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.bytes == end && a.links > 0 {
		s.used -= end - to
		a.bytes = to
	}
}

func (s *space) find(name string) *allocation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[canonical(name)]
}

// adopt counts a file that was there all along. Its bytes come out of the
// foreign ones, so that meeting it does not change what SetFreeSpace left free.
func (s *space) adopt(name string, bytes int64) *allocation {
	s.mu.Lock()
	defer s.mu.Unlock()
	name = canonical(name)
	if s.byName[name] == nil {
		s.byName[name] = &allocation{bytes: bytes, links: 1}
		s.used += bytes
		s.foreign = max(s.foreign-bytes, 0)
	}
	return s.byName[name]
}

func (s *space) link(oldname, newname string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.byName[canonical(oldname)]; a != nil {
		a.links++
		s.unlinkLocked(canonical(newname))
		s.byName[canonical(newname)] = a
	}
}

// rename moves a file, or every file under a directory.
func (s *space) rename(oldname, newname string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	oldname, newname = canonical(oldname), canonical(newname)
	for _, from := range s.namesLocked(oldname) {
		a, to := s.byName[from], newname+strings.TrimPrefix(from, oldname)
		delete(s.byName, from)
		s.unlinkLocked(to)
		s.byName[to] = a
	}
}

// remove forgets a file, or every file under a directory.
func (s *space) remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range s.namesLocked(canonical(name)) {
		s.unlinkLocked(name)
	}
}

// namesLocked returns name if that is a file, and otherwise the files under it.
func (s *space) namesLocked(name string) (names []string) {
	if s.byName[name] != nil {
		return []string{name}
	}
	prefix := strings.TrimSuffix(name, "/") + "/"
	for other := range s.byName {
		if strings.HasPrefix(other, prefix) {
			names = append(names, other)
		}
	}
	return names
}

func (s *space) unlinkLocked(name string) {
	a := s.byName[name]
	if a == nil {
		return
	}
	delete(s.byName, name)
	if a.links--; a.links == 0 {
		s.used -= a.bytes
	}
}
