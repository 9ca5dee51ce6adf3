package lattice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/repair"
	"github.com/lattice-kv/lattice/wal"
)

// A Verification is what [Verify] read, and what it found.
type Verification struct {
	Files int
	Bytes int64
	// Recounted is how many trees have stored usage, which was compared with their entries.
	Recounted int
	Damage    []Damage
	// Remarks are flaws that a crash may leave, in bytes that the store does not need.
	Remarks []Damage
}

// Damage is what is wrong with a file or, if no one file is to blame, a directory.
type Damage struct {
	File, Reason string
	// Salvageable says that it is of a kind that [Salvage] deals with.
	Salvageable bool
}

func (d Damage) String() string { return d.File + ": " + d.Reason }

func appendDamage(to []Damage, found []fault.Damage, salvageable bool) []Damage {
	for _, d := range found {
		to = append(to, Damage{d.File, d.Reason, salvageable})
	}
	return to
}

// Verify reads every file of a store that is not open, and checks every checksum, that the files
// agree with one another, and that stored usage matches a recount. It changes nothing.
//
// If it finds damage it lists all of it, and returns [ErrCorrupt] too. After any other error, such as
// [ErrLocked], or [io/fs.ErrNotExist] if there is no store, it has found nothing.
//
// Of the options, which may be nil, it uses FS. It leaves out the log if they have a Log.
func Verify(ctx context.Context, dir string, opts *Options) (Verification, error) {
	v, err := verify(ctx, dir, cmp.Or(opts, &Options{}))
	if n := len(v.Damage); n == 1 {
		err = fmt.Errorf("%w: %v", ErrCorrupt, v.Damage[0])
	} else if n > 1 {
		err = fmt.Errorf("%w: %v; and %d more", ErrCorrupt, v.Damage[0], n-1)
	}
	if err != nil {
		return v, fmt.Errorf("verify %s: %w", dir, err)
	}
	return v, nil
}

func verify(ctx context.Context, dir string, opts *Options) (Verification, error) {
	p, err := admitPatient(ctx, dir, opts)
	if err != nil {
		return Verification{}, err
	}
	var f repair.Findings
	err = cmp.Or(f.Note(p.Dir, p.join(formatFile), nil), p.Verify(ctx, &f, opts.Log == nil))
	if err = errors.Join(err, p.locked.lock.Close()); err != nil {
		return Verification{}, err
	}
	damage := appendDamage(appendDamage(p.damage, f.Damage, false), f.InLog, true)
	if p.salvaging {
		damage = []Damage{{p.join(salvagingFile), "a salvage has not finished", true}} // The log may be half swapped.
	}
	return Verification{f.Files, f.Bytes, f.Recounted, damage, appendDamage(nil, f.Remarks, false)}, nil
}

// A patient is a store that is locked but not open.
type patient struct {
	repair.Dir
	locked    *directory
	damage    []Damage // to FORMAT
	salvaging bool
}

func (p *patient) join(name string) string { return p.FS.PathJoin(p.Path, name) }

func admitPatient(ctx context.Context, dir string, opts *Options) (*patient, error) {
	s, err := opts.settings()
	if err = cmp.Or(err, checkDirName(dir), ctx.Err()); err != nil {
		return nil, err
	}
	// A directory that does not look like a store may be anybody's, and does not even get a lock.
	_, err = readFormat(s.fs, dir)
	p, unreadable := &patient{Dir: repair.Dir{FS: s.fs, Path: dir}}, err != nil
	if unreadable && (!errors.Is(err, ErrCorrupt) || !p.sees("tables") || !p.sees(formatFile) && (!p.sees("log") || !p.sees(lockFile))) {
		return nil, err
	}
	if p.locked, err = lockDirectory(s.fs, dir); err != nil {
		return nil, err
	}
	if p.Path = p.locked.path; unreadable {
		p.damage = []Damage{{p.join(formatFile), "it is missing or malformed, or does not match its checksum", true}}
	}
	if p.salvaging, err = p.has(salvagingFile); err != nil {
		return nil, errors.Join(err, p.locked.lock.Close())
	}
	return p, nil
}

func (p *patient) has(name string) (bool, error) { return exists(p.FS, p.join(name)) }

func (p *patient) sees(name string) bool {
	found, _ := p.has(name)
	return found
}

func exists(disk vfs.FS, path string) (bool, error) {
	_, err := disk.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// adviseOnDamage says what to run, after an Open that has met damage.
func adviseOnDamage(err error) error {
	const advice = `run "lattice verify --dir" on the directory to list the damage`
	switch _, inLog := errors.AsType[*wal.CorruptError](err); {
	case inLog:
		return fmt.Errorf(`%w; %s, and "lattice salvage --dir" to see what a repair would lose`, err, advice)
	case errors.Is(err, ErrCorrupt) && !errors.Is(err, errSalvaging) && !errors.Is(err, errRestoring):
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}
