// Package demo floods one tree of a scratch store beside a quiet one, and
// prints what happens while it serves the status page. Only the disk's speed is
// staged: the store is real, and every figure is measured.
package demo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

const (
	diskRate  = 16e6 // bytes a second, as are the next two
	calmRate  = diskRate / 8
	floodRate = diskRate * 10
	quietRate = 50 // keys a second
	deadline  = time.Second

	// memoryBudget is small enough for the flood to fill it within seconds,
	// so that the run shows where memory levels off.
	memoryBudget = 32 << 20
)

// AnyPort is a port of loopback that is free.
const AnyPort = "127.0.0.1:0"

// phase is a stretch of the run with one load on the busy tree.
type phase struct {
	name  string
	lines int // of the table; each covers the same time
	rate  float64
}

var (
	calm     = phase{"calm", 4, calmRate}
	flood    = phase{"flood", 10, floodRate}
	recovery = phase{"recovery", 6, calmRate}
)

// Options shapes a run.
type Options struct {
	Duration time.Duration
	Colour   bool
	// HTTP is the loopback address of the status page. The default is a port that is free.
	HTTP string
	// Repeat plays it again and again, until the context ends.
	Repeat bool
}

// Run plays the demo to out. It removes its store however it ends.
func Run(ctx context.Context, out io.Writer, opts Options) error {
	dir, err := os.MkdirTemp("", "lattice-demo-")
	if err != nil {
		return err
	}
	return errors.Join(runIn(ctx, dir, &screen{out: out, colour: opts.Colour}, opts), os.RemoveAll(dir))
}

func runIn(ctx context.Context, dir string, s *screen, opts Options) (err error) {
	disk := latticetest.NewDisk(vfs.Default)
	served, err := server.Start(server.Config{
		Dir: dir, GRPC: AnyPort, HTTP: cmp.Or(opts.HTTP, AnyPort),
		Store: lattice.Options{FS: disk, MemoryBudget: memoryBudget},
	})
	if err != nil {
		return err
	}
	defer func() {
		disk.SetBandwidth(0) // nobody needs to watch a slow Close
		err = errors.Join(err, served.Shutdown())
	}()
	busy, err := served.DB().Tree("busy")
	if err != nil {
		return err
	}
	quiet, err := served.DB().Tree("quiet")
	if err != nil {
		return err
	}

	disk.SetBandwidth(diskRate)
	s.intro(served.HTTPAddr(), served.GRPCAddr())
	for {
		r := &run{screen: s, busy: &busyWriter{tree: busy}, quiet: &quietWriter{tree: quiet}}
		err := r.show(ctx, opts.Duration)
		if !opts.Repeat {
			return err
		}
		if err == nil {
			err = empty(ctx, busy)
		}
		if ctx.Err() != nil {
			return s.err // That is the only way for it to end.
		} else if err != nil {
			return err
		}
	}
}

// empty gives the next run the same start, and keeps the store from growing.
func empty(ctx context.Context, tree *lattice.Tree) error {
	for {
		err := tree.DeleteRange(ctx, lattice.Range{})
		pause, retry := lattice.RetryAfter(err)
		if !retry {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// run is one playing of the phases.
type run struct {
	screen *screen
	busy   *busyWriter
	quiet  *quietWriter
	calls  sync.WaitGroup

	start     time.Time
	intervals []interval
	floodEnd  time.Time
	healthyAt time.Time // since when the busy tree has read Healthy; zero if it does not
}

// show prints a table of the phases, and then its summary.
func (r *run) show(ctx context.Context, duration time.Duration) error {
	r.screen.heading()
	if err := r.play(ctx, duration); err != nil {
		return err
	}
	result := r.result()
	for _, err := range r.busy.tree.Scan(ctx, lattice.Range{}) {
		if err != nil {
			return err
		}
		result.storedKeys++
	}
	r.screen.summary(result)
	return r.screen.err
}

// play returns once every call that it started has.
func (r *run) play(ctx context.Context, duration time.Duration) error {
	defer r.calls.Wait()
	step := duration / time.Duration(calm.lines+flood.lines+recovery.lines)
	r.start = time.Now()
	from, due := r.start, r.start
	for _, p := range []phase{calm, flood, recovery} {
		for range p.lines {
			due = due.Add(step)
			in, err := r.offer(ctx, p, from, due)
			if err != nil {
				return err
			}
			from = from.Add(in.length)
			r.intervals = append(r.intervals, in)
			if r.screen.line(in); r.screen.err != nil {
				return r.screen.err
			}
		}
		if p == flood {
			r.floodEnd = from
		}
	}
	return nil
}

// offer keeps up the load of p between two times. The load is an open loop:
// each call starts on schedule, in a goroutine of its own, whether or not the
// earlier ones have returned.
func (r *run) offer(ctx context.Context, p phase, from, until time.Time) (interval, error) {
	// A tick's calls are capped, so that a suspended process does not wake up
	// to a second's worth at once.
	const maxCatchUp = 100 * time.Millisecond
	ticker := time.NewTicker(2 * time.Millisecond)
	defer ticker.Stop()

	in := interval{phase: p}
	last := from
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return in, ctx.Err()
		}
		now := time.Now()
		elapsed := min(now.Sub(last), maxCatchUp).Seconds()
		last = now
		for range r.busy.pace.due(elapsed * p.rate / batchSize) {
			r.calls.Go(func() { r.busy.write(ctx) })
		}
		for range r.quiet.pace.due(elapsed * quietRate) {
			r.calls.Go(func() { r.quiet.write(ctx, now) })
		}

		state := r.busy.tree.State()
		in.busyState, in.quietState = max(in.busyState, state), max(in.quietState, r.quiet.tree.State())
		if state != lattice.Healthy {
			r.healthyAt = time.Time{}
		} else if r.healthyAt.IsZero() {
			r.healthyAt = now
		}
		if !now.Before(until) {
			break
		}
	}
	in.at, in.length = last.Sub(r.start), last.Sub(from)
	in.busy, in.quiet, in.memory = r.busy.take(), r.quiet.take(), processMemory()
	return in, nil
}
