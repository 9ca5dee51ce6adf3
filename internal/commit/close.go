package commit

import (
	"context"
	"time"

	"github.com/lattice-kv/lattice/internal/fault"
)

// CloseGrace is how long Close lets the materialiser work. What it has not
// finished by then stays in the log for the next Open.
const CloseGrace = 2 * time.Second

// Stop refuses the queued writes and all later ones, without waiting for I/O.
// It is called once, before Close.
func (p *Pipeline) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	close(p.stopping)
	for _, t := range p.queue.Tickets(nil) {
		p.queue.Remove(t)
		p.answerQueuedLocked(t.Write, fault.ErrClosed)
	}
	p.wakeLocked()
}

// Stopping returns a channel that Stop closes.
func (p *Pipeline) Stopping() <-chan struct{} { return p.stopping }

func (p *Pipeline) isStopping() bool {
	select {
	case <-p.stopping:
		return true
	default:
		return false
	}
}

// Abandon tells the callers whose append is stuck that its outcome is unknown.
func (p *Pipeline) Abandon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flight.abandonIf(func(*request) error { return fault.ErrClosed })
}

// Close waits for the pipeline's goroutines, however long their I/O takes. It
// leaves the log and the store open.
func (p *Pipeline) Close() error {
	<-p.done
	p.Abandon() // The patient may still be waiting on a log that was failing.
	close(p.materialiser.quit)
	p.cfg.Store.Stop()
	p.stopChores()
	p.background.Wait()
	p.trim()
	return p.closeErr
}

// finish is the committer's last act. It leaves a log that is quick to replay
// and ends in a marker.
func (p *Pipeline) finish() error {
	grace, cancel := context.WithTimeout(context.Background(), CloseGrace)
	defer cancel()
	counting, cancel := context.WithTimeout(grace, CloseGrace/2)
	defer cancel()
	p.usage.Rest(counting)
	p.logLastStamp()
	sealed := p.rest(grace) && p.worthSealingAtClose()
	if sealed {
		p.seal()
		p.rest(grace)
	}
	// After a trim of everything the marker begins a new segment, and the next
	// trim frees the old one.
	if c := &p.committer; sealed || c.unmarked {
		return p.cfg.Log.Append(context.Background(), c.next, nil)
	}
	return nil
}

// logLastStamp keeps what has expired from coming back, should the wall clock be set
// back before the next Open. Nothing else rests on it, so a failure is no error.
func (p *Pipeline) logLastStamp() {
	c := &p.committer
	if !p.cfg.Store.Clock().InUse() {
		return
	}
	c.begin(p.now())
	p.noteStamp()
	c.notesID = c.tick()
	if p.buildRecord(0); p.cfg.Log.Append(context.Background(), c.next, c.record) == nil {
		c.logged(c.record)
		c.draft.Publish()
	}
}

// rest waits until the materialiser is at rest, and reports whether it is.
func (p *Pipeline) rest(ctx context.Context) bool {
	for p.materialiser.pending.Load() > 0 {
		select {
		case <-p.materialiser.finished:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
