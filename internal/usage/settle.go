package usage

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/recent"
)

const (
	// tendInterval is how often the accounts that nobody is waiting for are looked at.
	tendInterval = time.Second
	// fewDebts is how many are paid without anybody needing that, and in one slice.
	fewDebts = 2048

	// Debts are written off only up to farShare of a limit, and a loose account is
	// counted from nearShare on, so that the count is done before any write needs it.
	farShare, nearShare = 0.5, 0.75
)

// Run is the settler. It takes the accounts that have work in turn, a slice at a time,
// so that no count holds up another.
func (b *Book) Run(ctx context.Context) {
	tick := time.NewTicker(tendInterval)
	defer tick.Stop()
	for ctx.Err() == nil {
		if work := b.nextWork(); work != nil {
			if work(); b.Crowded() {
				b.cfg.Crowded()
			}
			runtime.Gosched()
		}
		select {
		case <-b.wake:
		case <-tick.C:
			b.tend()
		case <-ctx.Done():
		}
	}
}

func (b *Book) rouse() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *Book) queueLocked(a *Account) {
	if a.queued == nil {
		a.queued = b.settler.queue.PushBack(a)
	}
	b.rouse()
}

func (b *Book) unblockLocked() {
	for _, a := range b.settler.blocked {
		a.blocked = false
		b.queueLocked(a)
	}
	b.settler.blocked = nil
}

// tend keeps the figures close to the truth where that is cheap.
func (b *Book) tend() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.clock.Now()
	for _, a := range b.accounts {
		if a.advance(now); a.trim && a.due() == never && a.touched != b.arena {
			b.touchLocked(a)
			b.unsaved.Store(true)
		}
		if a.loose || a.horizon <= now || a.debts() > 0 && a.debts() <= fewDebts {
			b.queueLocked(a)
		}
	}
}

// nextWork returns a slice of work, or nil if there is none.
func (b *Book) nextWork() func() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if litter := b.settler.litter; litter != nil {
		b.settler.litter = nil
		b.rouse()
		return func() {
			b.reading.Lock()
			defer b.reading.Unlock()
			for _, j := range litter {
				j.close()
			}
		}
	}
	for queue := &b.settler.queue; queue.Len() > 0; {
		a := queue.Remove(queue.Front()).(*Account)
		a.queued = nil
		if work := b.workForLocked(a, b.clock.Now()); work != nil {
			if a.wanted || len(a.jobs) > 0 || a.horizon <= b.clock.Now() {
				b.queueLocked(a)
			}
			b.rouse()
			return work
		}
	}
	return nil
}

func (b *Book) workForLocked(a *Account, now int64) func() {
	if a.closed {
		return nil
	}
	blocked := len(a.jobs) > 0 && b.Crowded()
	if a.needsCount(now) {
		if blocked = b.Crowded() || b.settler.counts >= maxCounts && len(a.jobs) == 0; !blocked {
			b.beginCountLocked(a)
		}
	}
	resets, time := a.resets, a.time
	switch debts := a.debts(); {
	case a.horizon <= now:
		return b.readLots(a, now)
	case blocked:
		if !a.blocked {
			a.blocked, b.settler.blocked = true, append(b.settler.blocked, a)
		}
		return nil
	case len(a.jobs) > 0:
		// The oldest and the newest take turns, so that a long job and a stream of short
		// ones do not starve each other.
		a.turns++
		j := a.jobs[a.turns%2*(len(a.jobs)-1)]
		return func() { b.work(a, j, resets, time) }
	case debts > 0 && (a.wanted || debts <= fewDebts && !a.loose):
		return func() { b.pay(a, false) }
	}
	if a.wanted {
		a.wanted = false
		a.wake(nil)
	}
	return nil
}

func (a *Account) needsCount(now int64) bool {
	return a.loose && (a.wanted || len(a.jobs) == 0 && (now >= a.countAfter || !a.failed && !a.within(nearShare, now)))
}

// pay pays a slice of an account's oldest debts, and reports whether there were any.
func (b *Book) pay(a *Account, sealedOnly bool) bool {
	b.reading.Lock()
	defer b.reading.Unlock()
	arena, refs, resets := b.nextDebts(a, sealedOnly)
	if len(refs) == 0 {
		return false
	}
	found := change{now: b.clock.Now()}
	err := b.cfg.Store.Beneath(arena, refs, func(f batch.Footprint) { found.count(f, -1) })

	b.mu.Lock()
	defer b.mu.Unlock()
	if a.resets == resets {
		l := b.layerLocked(a, arena)
		l.add(&found, a.time, b.nodes)
		if l.paying = l.paying[len(refs):]; len(l.paying) == 0 {
			l.paying = nil
		}
		if err != nil {
			l.owed, l.paying = nil, nil
			a.atSeal.certainty = min(a.atSeal.certainty, quota.AtMost)
			b.failLocked(a, err)
		}
		a.refresh()
	}
	return true
}

// nextDebts returns the debts to pay next, in key order. The caller holds reading.
func (b *Book) nextDebts(a *Account, sealedOnly bool) (arena uint64, refs []recent.Ref, resets int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if arena, resets = b.arena, a.resets; a.sealed.debts() > 0 || sealedOnly {
		arena--
	}
	if l := b.layerLocked(a, arena); len(l.paying) == 0 && len(l.owed) > 0 {
		l.paying, l.owed = l.owed, nil
		unsorted, moment := l.paying, b.cfg.Store.Published()
		b.mu.Unlock()
		sorted := moment.Sort(arena, unsorted)
		if b.mu.Lock(); a.resets != resets {
			return arena, nil, resets
		}
		b.layerLocked(a, arena).paying = sorted
	}
	refs = b.layerLocked(a, arena).paying
	return arena, refs[:min(len(refs), fewDebts)], resets
}

func (b *Book) layerLocked(a *Account, arena uint64) *layer {
	if arena == b.arena {
		return &a.active
	}
	return &a.sealed
}

// failPause is how long after a failure an account is left, unless a caller needs it.
const failPause = int64(time.Minute)

// failLocked gives up on an account that cannot be read. It stays a bound, and its
// limits apply from now on.
func (b *Book) failLocked(a *Account, err error) {
	a.loose, a.wanted, a.failed, a.countAfter = true, false, true, b.clock.Now()+failPause
	if a.own.grace = false; a.tenant != nil {
		a.tenant.grace = false
	}
	a.wake(fmt.Errorf("counting usage: %w", err))
}
