package table

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/durable"
)

// rewrites follows the rewriting of blob files, which Pebble does one at a time.
type rewrites struct {
	mu       sync.Mutex
	input    string // the name of the file being rewritten
	verified bool
	pause    time.Duration
	resume   time.Time

	// While Compact is waiting for them:
	demanded bool
	done     uint64
	failure  error
}

// The share of blob files that may be garbage: as a rule, and once Compact has run.
const usualGarbage, demandedGarbage = 0.3, 0.02

func (r *rewrites) begin(input string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.input = input
}

// end backs off a long way, since Pebble leaks a goroutine with each rewrite that
// fails part-way.
func (r *rewrites) end(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.input, r.verified = "", false; err == nil {
		r.pause, r.done = 0, r.done+1
		return
	}
	if !errors.Is(err, pebble.ErrCancelledCompaction) {
		r.failure = err
	}
	r.pause = min(max(4*r.pause, time.Second), time.Hour)
	r.resume = time.Now().Add(r.pause)
}

// tolerance returns the share of garbage past which a file is to be rewritten.
func (r *rewrites) tolerance() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.demanded && r.failure == nil:
		return demandedGarbage
	case time.Now().Before(r.resume):
		return 1 // which is never passed
	}
	return usualGarbage
}

func (r *rewrites) demand(on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.demanded, r.done, r.failure = on, 0, nil
}

// sinceDemand returns how many have ended well, and the failure of any that has not.
func (r *rewrites) sinceDemand() (uint64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.done, r.failure
}

// reading reports whether a file has been verified, and is being rewritten.
func (r *rewrites) reading(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.verified && r.input == name
}

// createRewrite creates the file that will replace a blob file. A rewrite can
// report no failure of either, so this is its last chance to be called off.
func (d *disk) createRewrite(path string) (vfs.File, error) {
	r := &d.rewrites
	r.mu.Lock()
	input := d.PathJoin(d.PathDir(path), r.input)
	r.mu.Unlock()
	info, err := d.Stat(input)
	if err == nil {
		err = d.claim(int(info.Size()))
	}
	if err == nil {
		err = d.checkBlob(input, readBlocks)
	}
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verified = true
	return d.createSteady(path), nil
}

func (d *disk) openBlob(path string, opts []vfs.OpenOption) (vfs.File, error) {
	if err := d.checkBlob(path, readNothing); err != nil {
		return nil, err
	}
	f, err := d.FS.Open(path, opts...)
	if err != nil {
		return nil, err
	}
	return blobInput{File: f, disk: d, name: d.PathBase(path)}, nil
}

// A blobInput is a blob file being read. While it is being rewritten, a read that
// fails is repeated until it works, as if the disk had hung.
type blobInput struct {
	vfs.File
	disk *disk
	name string
}

func (f blobInput) ReadAt(p []byte, offset int64) (int, error) {
	for pause := durable.Backoff(0); ; pause = durable.Backoff(pause) {
		n, err := f.File.ReadAt(p, offset)
		if err == nil || errors.Is(err, io.EOF) || !f.disk.rewrites.reading(f.name) {
			return n, err
		}
		f.disk.logger.Warn("cannot read a blob file that is being rewritten", "file", f.name, "error", err)
		time.Sleep(pause)
	}
}
