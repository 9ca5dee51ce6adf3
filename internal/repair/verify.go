package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/table"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/usage"
)

// Findings are what Verify has read, and what it found wrong.
type Findings struct {
	Files     int
	Bytes     int64
	Recounted int // trees
	// InLog is the damage that a salvage deals with.
	Damage, InLog, Remarks []fault.Damage
}

// Note counts a file, if it is there, and notes a failure to read it. It returns an error that is not damage.
func (f *Findings) Note(d Dir, path string, err error) error {
	if info, err := d.FS.Stat(path); err == nil {
		f.Files, f.Bytes = f.Files+1, f.Bytes+info.Size()
	}
	return f.note(path, err)
}

// note blames a file for damage that does not name one.
func (f *Findings) note(path string, err error) error {
	if damage, ok := errors.AsType[*fault.Damage](err); ok {
		f.Damage = append(f.Damage, *damage)
	} else if errors.Is(err, fault.ErrCorrupt) {
		f.Damage = append(f.Damage, fault.Damage{File: path, Reason: err.Error()})
	} else {
		return err
	}
	return nil
}

// Verify adds what it finds in the tokens, the tables and, unless that is kept elsewhere, the log.
func (d Dir) Verify(ctx context.Context, f *Findings, withLog bool) (err error) {
	_, err = token.Open(d.FS, d.Path)
	if err := f.Note(d, d.FS.PathJoin(d.Path, token.File), err); err != nil {
		return err
	}
	s := d.newSurvey()
	defer func() { err = errors.Join(err, s.close()) }()

	// Without a list, any file may be wanted.
	files, err := table.FilesIn(d.FS, d.tables())
	if err != nil {
		return err
	}
	opening := s.openTables(func(listed []table.File) { files = listed })
	before := len(f.Damage)
	for _, file := range files {
		if err := cmp.Or(f.Note(d, file.Path, file.Check(d.FS)), ctx.Err()); err != nil {
			return err
		}
	}
	// If a file is damaged, that says why the tables could not be read.
	if _, named := errors.AsType[*fault.Damage](opening); len(f.Damage) == before || named && !f.names(opening) {
		if err := f.note(d.tables(), opening); err != nil {
			return err
		}
	}
	if opening == nil && s.store != nil {
		if err := f.Note(d, s.listing.Manifest(), nil); err != nil {
			return err
		}
		if len(f.Damage) == before {
			err = f.note(d.tables(), s.recount(ctx, f))
		}
	}
	if err != nil || !withLog {
		return err
	}
	return s.verifyLog(ctx, f, opening == nil)
}

func (f *Findings) names(err error) bool {
	damage, _ := errors.AsType[*fault.Damage](err)
	return slices.ContainsFunc(f.Damage, func(d fault.Damage) bool { return d.File == damage.File })
}

func (s *survey) recount(ctx context.Context, f *Findings) error {
	var wrong []fault.Damage
	err := usage.Audit(ctx, s.store, func(tree batch.TreeID, how string) {
		name, exists := s.log.names[tree]
		if !exists {
			return // Open closes its account.
		}
		if f.Recounted++; how != "" {
			wrong = append(wrong, fault.Damage{File: s.tables(), Reason: fmt.Sprintf("tree %q: %s", name, how)})
		}
	})
	slices.SortFunc(wrong, func(a, b fault.Damage) int { return cmp.Compare(a.Reason, b.Reason) })
	f.Damage = append(f.Damage, wrong...)
	return err
}

// verifyLog checks only checksums unless it has the pin.
func (s *survey) verifyLog(ctx context.Context, f *Findings, pinned bool) error {
	segments, err := s.readLog(ctx)
	if !pinned || err != nil {
		s.log.faults = nil
	}
	for _, path := range segments {
		err = cmp.Or(err, f.Note(s.Dir, path, nil))
	}
	damage, remarks := s.log.findings()
	f.InLog, f.Remarks = append(f.InLog, damage...), append(f.Remarks, remarks...)
	return f.note(s.tables(), err)
}
