package commit

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/notify"
	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/internal/space"
)

// signal is what the classifier is told of the parts that trees share, and what
// has come of it. Apart from its atomics, it is guarded by the pipeline's mutex.
type signal struct {
	log, pin       saturation.Stopwatch
	logErr, pinErr error // of the last attempt
	disk           space.Level

	probing   bool                   // some tree needs a good append to recover
	census    [saturation.States]int // of the trees that are not Healthy
	aggregate atomic.Int32
	history   []notify.Change // the latest transitions
	totals    totals
}

const historyLength = 256

// A warning names those who hold a tree back.
type warning struct {
	tree    string
	lag     time.Duration
	holders []string
}

func (p *Pipeline) sharedLocked(now time.Duration) saturation.Shared {
	s := &p.signal
	return saturation.Shared{
		Log: s.log.Read(now), Batches: len(p.flight.callers), Pin: s.pin.Read(now),
		Disk: s.disk.State, DiskPressure: s.disk.Pressure,
	}
}

// judgeAllLocked calls judge for every tree whose verdict might change. While the
// unnamed tree is at rest that is only the busy ones: the rest cost nothing.
func (p *Pipeline) judgeAllLocked(judge func(*tree)) {
	g := &p.trees
	p.signal.probing = false
	judge(&g.unnamed)
	if !g.unnamed.verdict.AtRest() || g.unnamed.lane.Gate() != admit.Open {
		g.stirAllLocked()
	}
	for _, t := range g.busy {
		judge(t)
	}
	worst := saturation.Saturated
	for worst > saturation.Healthy && p.signal.census[worst] == 0 {
		worst--
	}
	p.signal.aggregate.Store(int32(worst))
}

// reactLocked judges an acute event at once. It reports whether the log has just
// timed out.
func (p *Pipeline) reactLocked(now time.Duration) (timedOut bool) {
	shared, v := p.sharedLocked(now), &p.trees.unnamed.verdict
	before := v.Has(saturation.CauseDispatchTimeouts)
	p.judgeAllLocked(func(t *tree) { p.judgeLocked(t, &shared, saturation.Own{}, now) })
	return !before && v.Has(saturation.CauseDispatchTimeouts)
}

// sampleLocked ends a window.
func (p *Pipeline) sampleLocked(now time.Duration) (warnings []warning) {
	shared := p.sharedLocked(now)
	shared.EndOfWindow = true
	p.signal.log.NextWindow()
	p.signal.pin.NextWindow()
	backlog := p.backlog()

	p.judgeAllLocked(func(t *tree) {
		var own saturation.Own
		own.Depth, own.AtCap = p.queue.Depth(&t.lane, t.policy.MaxPendingBatches, now)
		if _, over := p.queue.Share(&t.lane); over {
			own.Backlog = backlog
		}
		laggards := p.laggardsLocked(t, now)
		if t.lag = 0; len(laggards) > 0 {
			t.lag = laggards[0].Lag
		}
		own.Lag = t.lag
		if p.judgeLocked(t, &shared, own, now); t.verdict.WarnOfLag {
			warnings = p.warnLocked(warnings, t, laggards)
		}
		p.releaseLocked(t, now)
	})
	p.trees.busy = slices.DeleteFunc(p.trees.busy, p.restLocked)
	p.trees.shrinkLocked()
	return warnings
}

// backlog returns how near the materialiser or compaction is to stopping writes.
func (p *Pipeline) backlog() float64 {
	b := p.cfg.Store.Backlog()
	return max(b.Pressure, admit.Backlog(b.ActiveBytes, p.cfg.ArenaBytes, p.cfg.Store.Sealed(), p.materialiser.fraction()))
}

// judgeLocked gives a tree its next verdict, and moves its gate to suit.
func (p *Pipeline) judgeLocked(t *tree, shared *saturation.Shared, own saturation.Own, now time.Duration) {
	if p.cfg.SampleInterval != Never {
		state, since := t.verdict.State, t.verdict.Since
		if t.verdict = t.policy.Signal.Classify(shared, own, t.verdict, now); t.verdict.State != state {
			p.publishLocked(t, state, now-max(since, t.knownSince))
		}
		p.signal.probing = p.signal.probing || t.verdict.NeedsProbe()
	}

	if !t.waiting && t.hasWaiters() {
		t.waiting, p.trees.waiting = true, append(p.trees.waiting, t)
	}

	before := t.lane.Gate()
	gate := before.Next(&t.verdict, t.policy.Gate, t.policy.Signal.SaturateAtCap, shared.Disk == saturation.Saturated)
	if gate == before {
		return
	}
	if gate == admit.ShutToGrowth {
		// Deletes will pass it, and a tree's batches must not interleave in the log.
		for r := range p.flight.fragmented {
			if r.tree == t && !r.ticket.Shrinks {
				p.expelLocked(r, admit.SourceGate, now)
			}
		}
	}
	if p.queue.SetGate(&t.lane, gate, now); gate != admit.Open && !t.lane.Idle() {
		p.alarm.setLocked(now, now) // Those called back have new deadlines.
	}
	p.wakeLocked()
}

// publishLocked announces that a tree has left a state, after so long in it.
func (p *Pipeline) publishLocked(t *tree, previous saturation.State, lasted time.Duration) {
	v, s := &t.verdict, &p.signal
	t.state.Store(int32(v.State))
	s.census[previous]--
	s.census[v.State]++
	if t == &p.trees.unnamed || t.target.Load() != nil {
		return
	}
	c := notify.Change{Tree: t.name, Previous: previous, New: v.State, Cause: v.Cause, ObservedAt: time.Now()}
	t.countTransition(c, lasted)
	if len(s.history) == historyLength {
		s.history = s.history[1:]
	}
	s.history = append(s.history, c)
	p.announceLocked(t, c)
	for _, alias := range t.aliases {
		p.announceLocked(alias, c)
	}
}

// announceLocked tells observers and watchers of a change, under one name.
func (p *Pipeline) announceLocked(t *tree, c notify.Change) {
	c.Tree = t.name
	p.hub.Publish(c)
	for _, box := range t.watchers {
		box.Put(c)
	}
}

// appendFailed answers the group's callers. The committer will try it again.
func (p *Pipeline) appendFailed(err error) {
	p.mu.Lock()
	first := p.signal.logErr == nil
	p.signal.logErr = err
	p.signal.log.Fail(len(p.flight.callers))
	p.reactLocked(p.now())
	p.flight.abandonIf(func(r *request) error {
		if r.write.Patient {
			return nil
		}
		return err
	})
	p.mu.Unlock()
	if first {
		p.cfg.Logger.Error("cannot append to the log; retrying until it works", "error", err)
	}
}

// appendBeganLocked starts the clock on an attempt to append.
func (p *Pipeline) appendBeganLocked(now time.Duration) {
	p.signal.log.Begin(now)
	p.alarm.setLocked(now+p.cfg.Policy.Signal.DispatchTimeout, now)
}

// appendWorkedLocked returns how long the append took, and whether the log had
// been failing.
func (p *Pipeline) appendWorkedLocked(now time.Duration) (took time.Duration, recovered bool) {
	s := &p.signal
	took, recovered, s.logErr = s.log.Succeed(now), s.logErr != nil, nil
	s.totals.appends, s.totals.appendTime = s.totals.appends+1, s.totals.appendTime+took
	if recovered || s.probing {
		p.reactLocked(now)
	}
	p.trees.waiting = slices.DeleteFunc(p.trees.waiting, func(t *tree) bool {
		p.releaseLocked(t, now)
		t.waiting = t.hasWaiters()
		return !t.waiting
	})
	return took, recovered
}
