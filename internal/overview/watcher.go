// Package overview explains a store to its operator: what is wrong, since when, who is causing it
// and what to run. The status page and the command line both show its words.
package overview

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

const (
	sampleInterval = time.Second
	maxSamples     = 300

	// A survey serves all who ask for thrift times as long as it took, up to rateSpan.
	thrift = 25
	// Rates are taken from a survey of at least rateSpan ago. If the last is older than staleAfter,
	// two new ones are made, a moment apart.
	rateSpan   = 500 * time.Millisecond
	staleAfter = 5 * time.Second
	aMoment    = 200 * time.Millisecond
)

// A Watcher keeps what an overview needs of the past. It surveys the trees only when it is asked.
type Watcher struct {
	db         *lattice.DB
	turnedAway atomic.Int64

	surveying  sync.Mutex
	last       *scene
	freshUntil time.Time
	base, next *scene // of rates, now and once that is old enough

	mu      sync.Mutex
	samples []*pb.Sample
	full    streak // of calls turned away
}

// New returns a watcher of a store.
func New(db *lattice.DB) *Watcher { return &Watcher{db: db} }

// TurnedAway counts a call that the server refused before the store saw it.
func (w *Watcher) TurnedAway() {
	w.turnedAway.Add(1)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.full = w.full.extended(time.Now())
}

// A streak is a run of refusals. It ends half a minute after the last, as that of a limit does.
type streak struct{ since, until time.Time }

func (s streak) extended(now time.Time) streak {
	if !now.Before(s.until) {
		s.since = now
	}
	return streak{s.since, now.Add(30 * time.Second)}
}

// A reading is the store's totals at one time.
type reading struct {
	at time.Time
	lattice.Totals
}

func (w *Watcher) read() reading {
	r, turnedAway := reading{time.Now(), w.db.Totals()}, w.turnedAway.Load()
	r.Offered, r.Refused = r.Offered+turnedAway, r.Refused+turnedAway
	return r
}

// Record takes samples until a context ends.
func (w *Watcher) Record(ctx context.Context) {
	ticks := time.NewTicker(sampleInterval)
	defer ticks.Stop()
	for before := w.read(); ; {
		select {
		case <-ticks.C:
		case <-ctx.Done():
			return
		}
		now := w.read()
		s := sample(before, now, w.db.Signal().Aggregate())
		w.mu.Lock()
		w.samples, before = append(w.samples[max(len(w.samples)+1-maxSamples, 0):], s), now
		w.mu.Unlock()
	}
}

func sample(before, now reading, state lattice.State) *pb.Sample {
	span := now.at.Sub(before.at)
	s := &pb.Sample{
		At: timestamppb.New(now.at), State: pb.State(state),
		Offered: rate(before.Offered, now.Offered, span), Accepted: rate(before.Accepted, now.Accepted, span), Refused: rate(before.Refused, now.Refused, span),
		QueueWait: mean(now.QueueWait-before.QueueWait, now.Turns-before.Turns), FlushLatency: mean(now.AppendTime-before.AppendTime, now.Appends-before.Appends),
	}
	if now.Appending > span/2 {
		s.FlushLatency = durationpb.New(now.Appending)
	}
	return s
}

// rate takes a count that has fallen to have begun again, as a dropped tree's does.
func rate(before, now int64, span time.Duration) float64 {
	if now < before {
		before = 0
	}
	return float64(now-before) / max(span, time.Millisecond).Seconds()
}

func mean(sum time.Duration, n int64) *durationpb.Duration {
	if n == 0 {
		return nil
	}
	return durationpb.New(sum / time.Duration(n))
}

// Overview returns that of a tenant or, given none, of the whole store.
func (w *Watcher) Overview(tenant string, r *pb.OverviewRequest) *pb.Overview {
	s := w.scene()
	if tenant != "" {
		return s.of(tenant).overview(r)
	}
	o := s.overview(r)
	w.mu.Lock()
	defer w.mu.Unlock()
	o.Samples = slices.DeleteFunc(slices.Clone(w.samples), func(s *pb.Sample) bool { return known(r, s.At.AsTime()) || s.At.AsTime().After(o.At.AsTime()) })
	return o
}

func (w *Watcher) scene() *scene {
	w.surveying.Lock()
	defer w.surveying.Unlock()
	switch now := time.Now(); {
	case now.Before(w.freshUntil):
		return w.last
	case w.last == nil || now.Sub(w.last.at) > staleAfter:
		w.base, w.next = newScene(w.db.Survey(), time.Now(), &scene{}), nil
		time.Sleep(aMoment)
	case now.Sub(w.next.at) >= rateSpan:
		w.base, w.next = w.next, nil
	}
	began := time.Now()
	w.last = newScene(w.db.Survey(), time.Now(), w.base)
	w.mu.Lock()
	w.last.full = w.full
	w.mu.Unlock()
	w.next, w.freshUntil = cmp.Or(w.next, w.last), began.Add(min(thrift*time.Since(began), rateSpan))
	return w.last
}
