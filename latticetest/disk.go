// Package latticetest puts a store on a slow, hung, full or failing disk, so
// that a program can test what it does when writes are held back or refused.
//
// Wrap a file system in a [Disk], give it to the store, and change how it
// behaves while the store runs:
//
//	disk := latticetest.NewDisk(vfs.NewMem())
//	db, err := lattice.Open("store", &lattice.Options{FS: disk})
//	...
//	hang := disk.Hang(latticetest.OpSync, "log/*")
//	go produce(db)
//	<-hang.Hit() // a write is now stuck in its sync
//	...
//	hang.Heal()
//	disk.SetFreeSpace(0) // files can no longer grow
//
// A Disk waits only on channels and timers, so it works in a testing/synctest
// bubble as long as it is created there.
package latticetest

import (
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// sliceBytes is how much of a write is served before other writes get
	// their turn.
	sliceBytes = 32 << 10

	// catchUp is how much unused time the disk may make up for. Sleeps
	// overshoot, and without it every slice would lose its overshoot for good.
	catchUp = 10 * time.Millisecond
)

// Disk is a [vfs.FS] whose speed, size and faults can be changed at any time,
// from any goroutine. A new Disk passes every call straight through.
type Disk struct {
	fs    vfs.FS
	space space

	mu             sync.Mutex
	faults         []*Fault           // oldest first
	files          map[*file]struct{} // open files, whose paths follow renames
	syncDelay      time.Duration
	bytesPerSecond int64
	busyUntil      time.Time     // when the slices queued so far will have been served
	rateChanged    chan struct{} // closed and replaced by SetBandwidth
}

var _ vfs.FS = (*Disk)(nil)

// NewDisk returns a Disk that keeps its files in fs: [vfs.Default] for real
// files, or [vfs.NewMem] for none.
func NewDisk(fs vfs.FS) *Disk {
	return &Disk{
		fs:          fs,
		space:       space{byName: make(map[string]*allocation)},
		files:       make(map[*file]struct{}),
		rateChanged: make(chan struct{}),
	}
}

// SetBandwidth limits the writes to all files together to bytesPerSecond, or
// lifts the limit if that is zero or less. Writes take turns in slices of
// 32 KiB, so a small one does not wait for the whole of a large one. Writes
// already waiting go on at the new rate. Reads are never limited.
func (d *Disk) SetBandwidth(bytesPerSecond int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if bytesPerSecond == d.bytesPerSecond {
		return
	}
	d.bytesPerSecond = bytesPerSecond
	d.busyUntil = time.Now()
	close(d.rateChanged)
	d.rateChanged = make(chan struct{})
}

// SetSyncDelay makes every later sync of a file or directory take delay
// longer. Syncs of different files wait side by side.
func (d *Disk) SetSyncDelay(delay time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.syncDelay = delay
}

func (d *Disk) awaitSyncDelay() {
	d.mu.Lock()
	delay := d.syncDelay
	d.mu.Unlock()
	time.Sleep(delay)
}

// awaitBandwidth returns once the disk has had the time to write n bytes.
func (d *Disk) awaitBandwidth(n int) {
	for n > 0 {
		slice := min(n, sliceBytes)
		if wait, rateChanged := d.reserve(slice); wait > 0 {
			select {
			case <-time.After(wait):
			case <-rateChanged:
				continue // the reservation was made at the old rate
			}
		}
		n -= slice
	}
}

// reserve queues n bytes behind those already queued, and returns how long it
// will be until they are served.
func (d *Disk) reserve(n int) (wait time.Duration, rateChanged <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bytesPerSecond <= 0 {
		return 0, nil
	}
	now := time.Now()
	if earliest := now.Add(-catchUp); d.busyUntil.Before(earliest) {
		d.busyUntil = earliest
	}
	d.busyUntil = d.busyUntil.Add(time.Duration(int64(n) * int64(time.Second) / d.bytesPerSecond))
	return d.busyUntil.Sub(now), d.rateChanged
}
