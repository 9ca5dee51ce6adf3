package lattice

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/durable"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/repair"
)

// A Loss is what a salvage gives up.
type Loss struct {
	// Damage is what it deals with. If there is none it changes nothing.
	Damage []Damage
	// LosesWrites says that every write after KeptUntil is given up. That is zero if none is kept.
	// Otherwise the damage held nothing that the tables lack.
	LosesWrites bool
	KeptUntil   time.Time
	// Trees and Settings count those writes, as far as they can be read. What was in the damaged
	// bytes is unknown. Settings are limits, tenants, pauses, aliases and default TTLs.
	Trees    []TreeLoss
	Settings int
	// Cursors are those that get [ErrCursorGap].
	Cursors []CursorID
	// NewOrigin says that no earlier [Version] or [Batch] is accepted.
	NewOrigin bool
	// Aside is the name, in the store's directory, under which the old log is kept, if it is replaced.
	Aside string
}

// A TreeLoss is the writes of one tree that a salvage gives up.
type TreeLoss struct {
	// Tree is its id. That is empty for the trees whose creation cannot be read.
	Tree                        string
	Sets, Deletes, RangeDeletes int64
	// Created and Dropped say that its creation, or its drop, is undone.
	Created, Dropped bool
}

// A CursorID is the id of a tree and the name of one of its cursors.
type CursorID struct{ Tree, Name string }

// A LostWrite is a change that a salvage would give up. Its Mutation has no TTL or Version, and
// that of a CRDT no Value.
type LostWrite struct {
	Tree string // as in TreeLoss
	Time time.Time
	Mutation
}

// PlanSalvage returns what [Salvage] would give up, and changes nothing. Unless each is nil, it is
// passed those of the writes that can be read, in order, and may end the call with an error.
func PlanSalvage(ctx context.Context, dir string, opts *Options, each func(LostWrite) error) (Loss, error) {
	return salvage(ctx, dir, opts, each, false)
}

// Salvage replaces a damaged log, or FORMAT file, with a sound one, in a store that is not open. If
// the damage may have held a write that is not in the tables, it gives up that one and all later
// ones, so the store is as it was at one moment. The store is then a new origin, and every cursor
// gets [ErrCursorGap]. The old log stays in the directory, under another name.
//
// It does not repair tables, and fails with [ErrCorrupt] if they cannot say what they need of the log.
// If it is cut short, either nothing has changed, or [Open] refuses until Salvage has been run again.
//
// Of the options, which may be nil, it uses FS. They may not have a Log.
func Salvage(ctx context.Context, dir string, opts *Options) (Loss, error) {
	return salvage(ctx, dir, opts, nil, true)
}

func salvage(ctx context.Context, dir string, opts *Options, each func(LostWrite) error, apply bool) (loss Loss, err error) {
	defer func() {
		if err != nil {
			loss, err = Loss{}, fmt.Errorf("salvage %s: %w", dir, err)
		}
	}()
	if opts = cmp.Or(opts, &Options{}); opts.Log != nil {
		return loss, fmt.Errorf("%w: only the store's own log can be salvaged", ErrInvalid)
	}
	p, err := admitPatient(ctx, dir, opts)
	if err != nil {
		return loss, err
	}
	defer func() { err = errors.Join(err, p.locked.lock.Close()) }()

	var plan *repair.Plan
	if p.salvaging {
		loss, err = p.readLoss()
	} else {
		plan, loss, err = p.plan(ctx, each)
	}
	if err != nil || !apply || len(loss.Damage) == 0 {
		return loss, err
	}
	if plan != nil {
		if err := p.prepare(ctx, plan, loss); err != nil {
			return loss, err
		}
	}
	return loss, p.finish(loss)
}

func (p *patient) plan(ctx context.Context, each func(LostWrite) error) (*repair.Plan, Loss, error) {
	var tell func(string, *batch.Op, uint64) error
	if each != nil {
		tell = func(tree string, op *batch.Op, clock uint64) error { return each(lostWrite(tree, op, clock)) }
	}
	plan, err := p.Plan(ctx, tell)
	if errors.Is(err, ErrCorrupt) {
		err = fmt.Errorf("%w; a salvage cannot repair tables, so restore a backup", err)
	}
	if err != nil {
		return nil, Loss{}, err
	}
	loss := Loss{
		Damage: appendDamage(slices.Clone(p.damage), plan.Damage, true), Settings: plan.Settings,
		LosesWrites: plan.Cuts, NewOrigin: plan.Cuts || p.damage != nil,
	}
	if plan.Kept != 0 {
		loss.KeptUntil = clockTime(plan.Kept)
	}
	for _, t := range plan.Trees {
		loss.Trees = append(loss.Trees, TreeLoss(t))
	}
	for _, c := range plan.Stranded {
		loss.Cursors = append(loss.Cursors, CursorID(c))
	}
	for n, taken := 1, len(plan.Damage) > 0; taken && err == nil; n++ {
		loss.Aside = fmt.Sprintf("damaged-log-%d", n)
		taken, err = p.has(loss.Aside)
	}
	return plan, loss, err
}

func clockTime(clock uint64) time.Time { return time.Unix(0, int64(clock)).UTC() }

func lostWrite(tree string, op *batch.Op, clock uint64) LostWrite {
	m := Mutation{Kind: MutationKind(op.Kind), Type: op.Type}
	if op.Kind == batch.DeleteRange {
		m.Range = Range{From: strings.Clone(op.Key), To: string(op.Value)}
	} else if m.Key = strings.Clone(op.Key); op.Kind == batch.Set && op.Type == crdt.Bytes {
		m.Value = bytes.Clone(op.Value)
	}
	return LostWrite{tree, clockTime(clock), m}
}

// A salvage builds the new log beside the old, and commits by writing its Loss to salvagingFile. All
// that follows can be done again.
const (
	salvagingFile = "SALVAGING"
	newLogDir     = "log.new"
)

var errSalvaging = fmt.Errorf(`%w: a salvage has not finished; run "lattice salvage --apply --dir" on the directory`, ErrCorrupt)

func (d *directory) checkNotSalvaging(disk vfs.FS) error {
	salvaging, err := exists(disk, disk.PathJoin(d.path, salvagingFile))
	if salvaging {
		return errSalvaging
	}
	return err
}

func (p *patient) prepare(ctx context.Context, plan *repair.Plan, loss Loss) error {
	temp := p.join(salvagingFile + ".tmp")
	text, err := json.MarshalIndent(loss, "", "  ")
	if err = cmp.Or(err, p.FS.RemoveAll(temp), p.FS.RemoveAll(p.join(newLogDir))); err != nil {
		return err
	}
	if loss.Aside != "" {
		if err := cmp.Or(plan.Build(ctx, p.join(newLogDir)), durable.Mkdir(p.FS, p.join("log"))); err != nil {
			return errors.Join(err, p.FS.RemoveAll(p.join(newLogDir)))
		}
	}
	return durable.Install(p.FS, temp, p.join(salvagingFile), append(text, '\n'))
}

func (p *patient) readLoss() (loss Loss, _ error) {
	f, err := p.FS.Open(p.join(salvagingFile))
	if err != nil {
		return loss, err
	}
	text, err := io.ReadAll(f)
	if err = errors.Join(err, f.Close()); err != nil {
		return loss, err
	}
	err = json.Unmarshal(text, &loss)
	return loss, fault.DamageTo(p.join(salvagingFile), err)
}

func (p *patient) finish(loss Loss) error {
	// The last try may have stopped short of a sync.
	if err := durable.SyncDir(p.FS, p.Path); err != nil {
		return err
	}
	if loss.NewOrigin {
		if err := p.locked.writeFormat(p.FS, formatFile); err != nil {
			return err
		}
	}
	if loss.Aside == "" {
		return p.sync(p.FS.Remove(p.join(salvagingFile)))
	}
	if err := p.swapLogs(loss.Aside); err != nil {
		return err
	}
	return p.rename(salvagingFile, loss.Aside+".json")
}

func (p *patient) swapLogs(aside string) error {
	if waiting, err := p.has(newLogDir); !waiting {
		return err
	}
	moved, err := p.has(aside)
	if err == nil && !moved {
		err = p.rename("log", aside)
	}
	if err != nil {
		return err
	}
	return p.rename(newLogDir, "log")
}

func (p *patient) rename(from, to string) error { return p.sync(p.FS.Rename(p.join(from), p.join(to))) }

// sync makes a change to the directory durable, unless that has failed.
func (p *patient) sync(changing error) error {
	if changing != nil {
		return changing
	}
	return durable.SyncDir(p.FS, p.Path)
}
