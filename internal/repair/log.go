package repair

import (
	"fmt"
	"strings"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/feed"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/wal"
)

// A logSurvey is told a log's records and gaps, in order, and works out what can be kept. It does no I/O.
//
// Nothing is kept from after a gap that may have held a write which the tables lack. Later
// writes may rest on it, so the store that they left would be one that never was.
type logSurvey struct {
	dir string
	pin store.Pin

	gaps   []wal.Gap
	faults []fault.Damage // that are not gaps within a segment
	// The log has the positions from first up to end, and has lost none of those from whole on.
	first, whole, end wal.Position
	cut               wal.Position // the first record that cannot be kept; zero if all can
	endsInGap         bool
	beginsLate        bool // it does not reach back to the pin

	decoder   batch.Decoder
	ops       []stampedOp // of one record
	clock     uint64      // the highest in the tables or the log
	keptClock uint64

	// As of the last record that is kept:
	trees   map[string]batch.TreeID
	cursors map[feed.Cursor]feed.Place

	names map[batch.TreeID]string // of those that have been dropped or lost too
	lost  func(op *batch.Op, clock uint64) error
}

type stampedOp struct {
	batch.Op
	clock uint64
}

func (l *logSurvey) init(dir string) {
	l.dir, l.pin = dir, store.Pin{Next: wal.First, Keep: wal.First}
	l.trees, l.cursors, l.names = map[string]batch.TreeID{}, map[feed.Cursor]feed.Place{}, map[batch.TreeID]string{}
}

// reach notes that the log has some positions.
func (l *logSurvey) reach(from, to wal.Position) {
	if l.first == 0 {
		l.first, l.whole = from, from
		if l.beginsLate = from > l.pin.Keep; l.beginsLate {
			l.fail(l.dir, l.pin.Keep, fmt.Sprintf("no segment holds record %d, and the first begins at %d", l.pin.Keep, from))
		}
	}
	l.end = to
}

func (l *logSurvey) fail(file string, at wal.Position, reason string) {
	l.faults = append(l.faults, fault.Damage{File: file, Reason: reason})
	l.cutAt(at)
}

// cutAt gives up what follows a position. One from before the pin may have had a part of any later batch.
func (l *logSurvey) cutAt(at wal.Position) {
	if l.decoder = (batch.Decoder{}); l.cut == 0 {
		l.cut = max(at, l.pin.Next)
	}
}

func (l *logSurvey) gap(g wal.Gap) error {
	if l.gaps = append(l.gaps, g); g.Torn {
		return nil
	}
	if l.reach(g.From, g.To); g.Empty {
		return nil
	}
	if l.whole, l.endsInGap = g.To, true; g.To > l.pin.Keep {
		l.cutAt(g.From)
	}
	return nil
}

func (l *logSurvey) record(at wal.Position, record []byte) error {
	l.reach(at, at+1)
	if l.endsInGap = false; at < l.pin.Keep {
		return nil
	}
	// A record is all or nothing, and the name of a new tree comes after its first writes.
	l.ops = l.ops[:0]
	var collect func(*batch.Op, uint64)
	if at >= l.pin.Next {
		collect = func(op *batch.Op, clock uint64) { l.ops = append(l.ops, stampedOp{*op, clock}) }
	}
	err := l.decoder.Decode(record, collect)
	if l.clock = max(l.clock, l.decoder.Clock()); err != nil && l.cut == 0 {
		l.fail(l.dir, at, fmt.Sprintf("record %d: %v", at, err))
	}
	if l.cut == 0 {
		for i := range l.ops {
			l.keptClock = l.ops[i].clock
			l.keep(&l.ops[i].Op)
		}
		return nil
	}
	for i := range l.ops {
		l.learnName(&l.ops[i].Op)
	}
	for i := 0; i < len(l.ops) && l.lost != nil; i++ {
		if err := l.lost(&l.ops[i].Op, l.ops[i].clock); err != nil {
			return err
		}
	}
	return nil
}

func (l *logSurvey) learnName(op *batch.Op) {
	if op.Tree == batch.Catalog && op.Kind == batch.Set {
		l.names[batch.TreeOf(op.Value)] = strings.Clone(op.Key)
	}
}

// keep takes in an op that is in the tables, or that will stay in the log.
func (l *logSurvey) keep(op *batch.Op) {
	switch l.learnName(op); op.Tree {
	case batch.Catalog:
		if delete(l.trees, op.Key); op.Kind == batch.Set {
			l.trees[strings.Clone(op.Key)] = batch.TreeOf(op.Value)
		}
	case batch.Cursors:
		c, place, ok := feed.ParseNote(strings.Clone(op.Key), op.Value)
		if delete(l.cursors, c); ok && op.Kind == batch.Set {
			l.cursors[c] = place
		}
	}
}

// finish follows the last record.
func (l *logSurvey) finish(segments []string) {
	switch {
	case len(segments) == 0 && l.pin.Next > wal.First:
		l.fail(l.dir, l.pin.Next, fmt.Sprintf("it has no segments, but the tables hold record %d", l.pin.Next-1))
	case len(segments) == 0:
	case l.endsInGap:
		l.cutAt(l.end) // There is no telling what followed.
	case l.end < l.pin.Next:
		l.fail(segments[len(segments)-1], l.end, fmt.Sprintf("the log ends at record %d, but the tables hold record %d", l.end-1, l.pin.Next-1))
	}
}

// findings returns the damage, and remarks on what neither replay nor any cursor will read. A crash
// can leave that in any state.
func (l *logSurvey) findings() (damage, remarks []fault.Damage) {
	needed := l.pin.Keep
	for _, p := range l.cursors {
		if p.From >= l.first {
			needed = min(needed, p.From)
		}
	}
	for _, g := range l.gaps {
		switch d := describe(g); {
		case g.Torn:
			remarks = append(remarks, d)
		case g.SegmentEnd <= needed:
			d.Reason += ", in a segment that is no longer needed"
			remarks = append(remarks, d)
		default:
			damage = append(damage, d)
		}
	}
	return append(damage, l.faults...), remarks
}
