package commit

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/wal"
)

// A request is a write whose caller is in Submit.
type request struct {
	write  Write
	tree   *tree
	ticket admit.Ticket[*request]
	answer chan error // gets one value, unless the caller leaves first

	// Guarded by the pipeline's mutex.
	stage   stage
	arrived time.Duration
	slot    int // its place in the flight, once sequenced

	// Guarded by the pipeline's copying mutex.
	cursor    batch.Cursor
	firstPart uint64 // the id of its first fragment, if it has any
}

type stage uint8

const (
	queued    stage = iota // leaving now means that nothing is written
	sequenced              // it will land if the log ever works again
	answered
)

var requests = sync.Pool{New: func() any { return &request{answer: make(chan error, 1)} }}

// Len and At make a request the batch.Ops of its write.
func (r *request) Len() int {
	if r.write.Ops == nil {
		return 1
	}
	return r.write.Ops.Len()
}

func (r *request) At(i int) batch.Op {
	op := r.write.Op
	if r.write.Ops != nil {
		op = r.write.Ops.At(i)
	}
	op.Tree = r.tree.id
	return op
}

// Submit returns nil once the write is durable and visible. An error that
// matches ErrOutcomeUnknown means that it may yet land; any other, that it never
// will. Either way Submit has finished with the write's memory.
func (p *Pipeline) Submit(ctx context.Context, h *Handle, w *Write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Half is left for the append, and for error in the prediction.
	patience := p.cfg.CallBudget / 2
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, max(time.Until(deadline)/2, 1))
	}
	if w.NoWait || p.cfg.NoWait {
		patience = 0
	}

	r := requests.Get().(*request)
	r.write, r.ticket.Write, r.ticket.Cost = *w, r, w.Cost
	err := p.enqueue(r, h, patience)
	if err == nil {
		err = p.await(ctx, r)
	}
	*r = request{answer: r.answer}
	requests.Put(r)
	return err
}

func (p *Pipeline) enqueue(r *request, h *Handle, patience time.Duration) (err error) {
	now := p.now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fault.ErrClosed
	}
	if r.tree, err = p.trees.forWriteLocked(h); err != nil {
		return err
	}
	r.arrived = now
	if patience == 0 && p.gateShutLocked() {
		return p.refusalLocked(r, SourceGate, now)
	}
	evicted := func(victim *request) { p.answerQueuedLocked(victim, p.refusalLocked(victim, SourceQueue, now)) }
	if !p.queue.Offer(&r.ticket, &r.tree.lane, now, patience, evicted) {
		return p.refusalLocked(r, SourceQueue, now)
	}
	p.wakeLocked()
	return nil
}

func (p *Pipeline) await(ctx context.Context, r *request) (err error) {
	if done := ctx.Done(); done == nil {
		err = <-r.answer
	} else {
		select {
		case err = <-r.answer:
		case <-done:
			err = p.leave(r, ctx.Err())
		}
	}
	if err != nil {
		// Without success there is no telling whether the committer has
		// finished copying the write, or a fragment of it.
		p.copying.Lock()
		defer p.copying.Unlock()
	}
	return err
}

// leave is the one step that decides between cancelled and sequenced.
func (p *Pipeline) leave(r *request, cause error) error {
	p.mu.Lock()
	switch r.stage {
	case queued:
		p.queue.Remove(&r.ticket)
		p.answerQueuedLocked(r, cause)
	case sequenced:
		p.flight.abandon(r, cause)
	}
	p.mu.Unlock()
	return <-r.answer
}

// answerQueuedLocked fails a request that has been taken out of the queue.
func (p *Pipeline) answerQueuedLocked(r *request, err error) {
	delete(p.flight.fragmented, r)
	r.stage = answered
	r.answer <- err
}

// flight is what the committer has taken from the queue and not yet made durable.
type flight struct {
	callers []*request // those sequenced; nil where one has been answered
	// appending is set while the log has the group, which it was given at since.
	appending bool
	since     time.Duration
	// fragmented holds the requests that are partly in the log, and where they start.
	fragmented map[*request]wal.Position
}

// abandon tells the caller of a sequenced write that its outcome is unknown.
func (f *flight) abandon(r *request, cause error) {
	f.callers[r.slot], r.stage = nil, answered
	r.answer <- fmt.Errorf("%w: %w", fault.ErrOutcomeUnknown, cause)
}

func (f *flight) abandonAll(cause error) {
	for _, r := range f.callers {
		if r != nil {
			f.abandon(r, cause)
		}
	}
}

// Source is the limit that refused a write.
type Source int

// The sources.
const (
	SourceGate Source = iota + 1
	SourceQueue
	SourceCallBudget
)

func (s Source) String() string {
	switch s {
	case SourceGate:
		return "gate"
	case SourceQueue:
		return "queue"
	case SourceCallBudget:
		return "call budget"
	}
	return "unknown"
}

// A Refusal is a write turned away for pressure. It has the fields of
// lattice.SaturatedError, which documents them.
type Refusal struct {
	Tree       string
	Source     Source
	Cause      saturation.Cause
	Waited     time.Duration
	RetryAfter time.Duration
}

func (*Refusal) Error() string { return fault.ErrSaturated.Error() }

func (p *Pipeline) refusalLocked(r *request, source Source, now time.Duration) error {
	cause, hint := saturation.CauseAdmissionDepth, max(p.queue.Wait(&r.tree.lane, r.write.Cost, now), now-r.arrived)/2
	if v := p.signal.verdict; v.State == saturation.Saturated {
		cause, hint = v.Cause, max(now-v.Since, 100*time.Millisecond)
	}
	hint = min(max(hint, 5*time.Millisecond), 5*time.Second)
	return &Refusal{
		Tree: r.tree.name, Source: source, Cause: cause,
		Waited: max(now-r.arrived, 0), RetryAfter: hint/2 + rand.N(hint),
	}
}
