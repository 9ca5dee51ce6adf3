package commit

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/internal/space"
	"github.com/lattice-kv/lattice/wal"
)

// diskInterval is the longest time between two looks at the disk.
const diskInterval = 200 * time.Millisecond

// disk is how the goroutines that use disk space meet.
type disk struct {
	reading space.Reading // guarded by the pipeline's mutex
	slack   atomic.Int64  // that of the last space.Level

	trimming sync.Mutex
	trimmed  wal.Position // the floor of the last trim, or zero if that failed
	failing  bool
}

// tendDisk is the goroutine that notices what others do to the disk, keeps the
// ballast, and trims the log as cursors move.
func (p *Pipeline) tendDisk(ctx context.Context) {
	tick := time.NewTicker(min(diskInterval, p.cfg.SampleInterval))
	defer tick.Stop()
	var size peak
	for {
		reading, level := p.measureDisk()
		b := p.cfg.Store.Backlog()
		if err := p.cfg.Disk.Tend(reading, level, size.observe(b.TableBytes+b.ActiveBytes+b.SealedBytes, p.now())); err != nil {
			p.cfg.Logger.Warn("cannot set space aside for a full disk", "error", err)
		}
		p.trim()
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// peakTime is how long the store must stay smaller for the ballast to follow it down.
const peakTime = 10 * time.Second

// A peak is the store's greatest size of late. Its size swings with each arena.
type peak struct {
	bytes int64
	at    time.Duration
}

func (k *peak) observe(bytes int64, now time.Duration) int64 {
	if bytes >= k.bytes || now-k.at >= peakTime {
		*k = peak{bytes, now}
	}
	return k.bytes
}

func (p *Pipeline) measureDisk() (space.Reading, space.Level) {
	b := p.cfg.Store.Backlog()
	pending := b.ActiveBytes + int64(float64(b.SealedBytes)*(1-p.materialiser.fraction()))
	reading := p.cfg.Disk.Measure()

	p.mu.Lock()
	before := p.signal.disk.State
	level := reading.Judge(pending, p.signal.disk)
	p.disk.reading, p.signal.disk = reading, level
	p.disk.slack.Store(level.Slack)
	if level.State != before {
		p.reactLocked(p.now())
	}
	p.mu.Unlock()

	if level.State == saturation.Saturated && before != level.State {
		p.cfg.Logger.Error("the disk is at its reserve; only deletes are let through", "free", reading.Free, "reserve", reading.Reserve)
	}
	return reading, level
}

// groupSize returns the size for the next group, which must not outrun what is
// known of the disk.
func (p *Pipeline) groupSize() int64 {
	size := p.committer.sizer.Size()
	if slack := p.disk.slack.Load(); slack > 0 {
		return min(size, slack)
	}
	return size
}

// checkDisk has the committer measure the disk before it takes a group, if it has
// used up the slack or the ballast has gone.
func (p *Pipeline) checkDisk() {
	c := &p.committer
	if slack := p.disk.slack.Load(); p.cfg.Disk.FoundFull() || slack > 0 && c.unmeasured >= slack {
		c.unmeasured = 0
		p.measureDisk()
	}
}

// trim frees the log that neither replay nor a cursor within the retention needs.
func (p *Pipeline) trim() {
	d, log := &p.disk, p.cfg.Log
	d.trimming.Lock()
	defer d.trimming.Unlock()
	keep, limit := wal.Position(p.materialiser.keep.Load()), log.Oldest(p.cfg.RetentionBytes)
	p.mu.Lock()
	floor := p.feeds.Floor(keep, limit)
	p.mu.Unlock()

	// The log frees only what is behind its newest segment, so the same floor may
	// free more now than it did.
	oldest := log.Oldest(math.MaxInt64)
	if floor == d.trimmed && floor <= oldest && !p.cfg.Disk.Short() {
		return
	}
	err := log.Trim(context.Background(), floor)
	if d.trimmed = floor; err != nil {
		if d.trimmed = 0; !d.failing {
			p.cfg.Logger.Warn("cannot trim the log", "error", err)
		}
	}
	d.failing, oldest = err != nil, log.Oldest(math.MaxInt64)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.feeds.Trimmed(oldest)
}
