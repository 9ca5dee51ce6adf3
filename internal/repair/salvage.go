package repair

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/feed"
	"github.com/lattice-kv/lattice/internal/table"
	"github.com/lattice-kv/lattice/wal"
)

// A Plan is how a sound log is made from a damaged one, and what that loses.
type Plan struct {
	Damage []fault.Damage // none if the log needs nothing
	// Cuts says that the log's end is given up. Kept is the clock of the last batch before that.
	Cuts bool
	Kept uint64
	// Of what can still be read of that end:
	Trees    []TreeLoss
	Settings int
	// Stranded is the cursors that get a gap.
	Stranded []Cursor

	dir      Dir
	gaps     []wal.Gap
	from, to wal.Position // the records that are kept
	last     []byte       // and one to follow them
}

// A TreeLoss is the ops of one tree that are given up.
type TreeLoss struct {
	Tree                        string
	Sets, Deletes, RangeDeletes int64
	Created, Dropped            bool
}

// A Cursor is one of a tree's.
type Cursor struct{ Tree, Name string }

// A planner counts the ops that are given up.
type planner struct {
	Plan
	log   *logSurvey
	trees map[string]*TreeLoss
	each  func(tree string, op *batch.Op, clock uint64) error
}

// Plan changes nothing. It passes each op of a user's tree that would be given up to each, which
// may be nil. It fails if the tables cannot say which records they need.
func (d Dir) Plan(ctx context.Context, each func(tree string, op *batch.Op, clock uint64) error) (_ *Plan, err error) {
	s := d.newSurvey()
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.openTables(func([]table.File) {}); err != nil {
		return nil, err
	}
	l := &s.log
	p := planner{log: l, trees: map[string]*TreeLoss{}, each: each}
	l.lost = p.lose
	if _, err := s.readLog(ctx); err != nil {
		return nil, err
	}
	if p.Damage, _ = l.findings(); len(p.Damage) == 0 {
		return &p.Plan, nil
	}
	p.dir, p.gaps, p.from, p.to = d, l.gaps, l.whole, l.end
	if p.Cuts = l.cut != 0; p.Cuts {
		p.from, p.to, p.Kept = l.pin.Keep, l.cut, max(l.pin.Clock, l.keptClock)
	}
	for _, name := range slices.Sorted(maps.Keys(p.trees)) {
		p.Trees = append(p.Trees, *p.trees[name])
	}
	p.strand(max(l.clock+1, uint64(max(time.Now().UnixNano(), 0))))
	return &p.Plan, nil
}

func (p *planner) tree(name string) *TreeLoss {
	if p.trees[name] == nil {
		name = strings.Clone(name)
		p.trees[name] = &TreeLoss{Tree: name}
	}
	return p.trees[name]
}

func (p *planner) lose(op *batch.Op, clock uint64) error {
	switch op.Tree {
	case batch.Catalog:
		t := p.tree(op.Key)
		t.Created, t.Dropped = t.Created || op.Kind == batch.Set, t.Dropped || op.Kind == batch.Delete
	case batch.Settings:
		if !commit.IsStamp(op.Key) {
			p.Settings++
		}
	case batch.Cursors:
		// If its creation were just undone, its consumer would make it again and see no gap.
		c, _, ok := feed.ParseNote(strings.Clone(op.Key), nil)
		if ok && op.Kind == batch.Set && p.log.trees[p.log.names[c.Tree]] == c.Tree {
			p.log.cursors[c] = feed.Place{}
		}
	case batch.Fields, batch.Requests:
	default:
		return p.loseWrite(p.log.names[op.Tree], op, clock)
	}
	return nil
}

func (p *planner) loseWrite(name string, op *batch.Op, clock uint64) error {
	switch t := p.tree(name); op.Kind {
	case batch.Set:
		t.Sets++
	case batch.Delete:
		t.Deletes++
	default:
		t.RangeDeletes++
	}
	if p.each == nil {
		return nil
	}
	return p.each(name, op, clock)
}

// strand finds the cursors that get a gap. After a cut that is all of them, since any consumer may
// have read what is lost. The record that says so also takes the clock past every version.
func (p *planner) strand(clock uint64) {
	names := make(map[batch.TreeID]string, len(p.log.trees))
	for name, id := range p.log.trees {
		names[id] = name
	}
	record, notes := batch.BeginPart(nil, clock, 0)
	for c, place := range p.log.cursors {
		if p.Cuts || place.From >= p.log.first && place.From < p.from {
			p.Stranded = append(p.Stranded, Cursor{names[c.Tree], c.Name})
			record = batch.AppendOp(record, new(c.Stranded(clock)))
		}
	}
	notes.End(record, true)
	p.last = record
	slices.SortFunc(p.Stranded, func(a, b Cursor) int { return cmp.Or(cmp.Compare(a.Tree, b.Tree), cmp.Compare(a.Name, b.Name)) })
}

// Build writes the sound log in a new directory. Each record keeps its position. Those that are kept but
// cannot be read had nothing that is still needed, and are left empty.
func (p *Plan) Build(ctx context.Context, dir string) error {
	b, err := wal.NewBuilder(p.dir.FS, dir, p.from)
	if err != nil {
		return err
	}
	addAt := func(at wal.Position, record []byte) error {
		for b.Next() < at {
			if err := b.Add(nil); err != nil {
				return err
			}
		}
		return b.Add(record)
	}
	_, err = wal.Inspect(ctx, p.dir.FS, p.dir.logDir(), func(at wal.Position, record []byte) error {
		if at < p.from || at >= p.to {
			return nil
		}
		return addAt(at, record)
	}, func(g wal.Gap) error {
		if !slices.Contains(p.gaps, g) {
			return new(describe(g)) // It could be read a moment ago.
		}
		return nil
	})
	if err == nil {
		err = addAt(p.to, p.last)
	}
	if err != nil {
		return err
	}
	return b.Finish()
}
