package usage

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/store"
)

// Seal seals the store's active arena, and the accounts' layers with it.
func (b *Book) Seal(pin store.Pin) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cfg.Store.Seal(pin)
	b.arena, b.sealed, b.active, b.settler.lots = b.arena+1, b.active, nil, 0
	for _, a := range b.sealed {
		a.sealed, a.active, a.atSeal = a.active, layer{}, bound{a.figures.total, quota.Exact}
		if a.unknown {
			a.atSeal.certainty = quota.Unknown
		} else if a.counting() {
			a.atSeal.certainty = quota.AtMost
		}
	}
	b.unsaved.Store(false)
	b.crowded.Store(false)
	b.unblockLocked()
}

// Materialise has the store materialise the sealed arena, together with the accounts as
// they were at the end of it.
func (b *Book) Materialise(progress func(fraction float64)) (store.Pin, error) {
	b.mu.Lock()
	accounts := slices.Clone(b.sealed)
	b.mu.Unlock()
	slices.SortFunc(accounts, func(x, y *Account) int { return cmp.Compare(x.tree, y.tree) })
	for _, a := range accounts {
		b.writeOff(a)
		for more := true; more; {
			more = b.pay(a, true)
		}
	}
	b.openJobs()

	saving := b.collect(accounts)
	pin, err := b.cfg.Store.Materialise(saving.meta(), progress)
	if err == nil {
		b.saved(saving) // The sealed layers must be free before another arena can be sealed.
		b.cfg.Store.Retire()
	}
	return pin, err
}

// writeOff drops the sealed arena's debts, if a count some day is the cheaper way.
func (b *Book) writeOff(a *Account) {
	b.reading.Lock()
	defer b.reading.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	now, debts := b.clock.Now(), a.sealed.debts()
	a.worthPaying -= int64(debts)
	awaited := a.wanted || a.widest().progress != nil
	watched := awaited || now < a.watchedUntil && a.worthPaying >= 0
	if debts > 0 && (a.loose || debts > fewDebts && !watched && a.within(farShare, now)) {
		a.sealed.owed, a.sealed.paying, a.loose = nil, nil, true
		a.atSeal.certainty = min(a.atSeal.certainty, quota.AtMost)
		a.refresh()
	}
}

func (b *Book) openJobs() {
	b.reading.Lock()
	defer b.reading.Unlock()
	b.mu.Lock()
	b.shedJobsLocked()
	jobs := slices.Collect(maps.Keys(b.settler.jobs))
	b.mu.Unlock()
	for _, j := range jobs {
		j.open(b.cfg.Store)
	}
}

// shedJobsLocked makes the accounts with the most jobs loose, until few enough are left.
func (b *Book) shedJobsLocked() {
	if len(b.settler.jobs) <= maxScans {
		return
	}
	busiest := slices.SortedFunc(maps.Values(b.settler.jobs), func(x, y *Account) int { return len(y.jobs) - len(x.jobs) })
	for _, a := range busiest {
		if len(a.jobs) > 0 && len(b.settler.jobs) > maxScans {
			b.restartLocked(a)
			a.loose = true
			b.queueLocked(a)
			a.refresh()
		}
	}
}

// A saving is what is written with one arena.
type saving struct {
	arena    uint64
	accounts []savedAccount
	closed   int // how many of the book's closed accounts it removes
	deleted  []store.Span
}

type savedAccount struct {
	*Account
	record *record // nil if nothing is known
	lots   *btree.BTreeG[lot]
}

func (b *Book) collect(accounts []*Account) saving {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := saving{arena: b.arena - 1, closed: len(b.closed)}
	for _, tree := range b.closed {
		s.deleted = append(s.deleted, store.Span{Start: recordKey(tree), End: recordKey(tree + 1)})
	}
	for _, a := range accounts {
		if a.closed {
			continue
		}
		saved := savedAccount{Account: a}
		switch a.atSeal.certainty {
		case quota.Exact:
			saved.record = &record{a.base.tally.Plus(a.sealed.tally), a.time, a.savedHorizon(), true}
		case quota.AtMost:
			saved.record = &record{Total: a.atSeal.total}
		}
		if a.sealed.lots != nil {
			saved.lots = a.sealed.lots.Clone()
		}
		if a.onDisk && a.wipe {
			s.deleted = append(s.deleted, store.Span{Start: recordKey(a.tree), End: recordKey(a.tree + 1)})
		} else if a.trim {
			s.deleted = append(s.deleted, store.Span{Start: lotKey(a.tree, 0, 0), End: lotKey(a.tree, a.time+1, 0)})
		}
		a.onDisk, a.trim, s.accounts = true, false, append(s.accounts, saved)
	}
	return s
}

// savedHorizon returns the first deadline of the base and the sealed layer together.
func (a *Account) savedHorizon() int64 { return min(a.horizon, a.base.due(), a.sealed.due()) }

func (s *saving) meta() (m store.Meta) {
	// Two spans either are apart, or one that begins no later holds the other.
	slices.SortFunc(s.deleted, func(x, y store.Span) int { return bytes.Compare(x.Start, y.Start) })
	for _, span := range s.deleted {
		if n := len(m.Deleted); n == 0 || bytes.Compare(m.Deleted[n-1].End, span.Start) <= 0 {
			m.Deleted = append(m.Deleted, span)
		}
	}
	for _, a := range s.accounts {
		item := store.Item{Key: recordKey(a.tree)}
		if a.record != nil {
			item.Value = store.Encode(a.record)
		}
		if m.Items = append(m.Items, item); a.lots != nil {
			a.lots.Ascend(func(l lot) bool {
				m.Items = append(m.Items, store.Item{Key: lotKey(a.tree, l.deadline, s.arena), Value: encodeTally(l.Tally)})
				return true
			})
		}
	}
	return m
}

// saved folds the sealed layers into the base, whose deadlines are now on the disk.
func (b *Book) saved(s saving) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range s.accounts {
		a.horizon, a.saved, a.wipe = a.savedHorizon(), s.arena, a.wipe && a.first > s.arena
		a.base, a.sealed = layer{tally: a.base.tally.Plus(a.sealed.tally)}, layer{}
	}
	b.sealed, b.closed = nil, slices.Delete(b.closed, 0, s.closed)
}

// Rest waits until no job is running, so that what is saved next is exact.
func (b *Book) Rest(ctx context.Context) {
	for ctx.Err() == nil && !b.Crowded() {
		b.mu.Lock()
		n := len(b.settler.jobs)
		b.mu.Unlock()
		if n == 0 {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
