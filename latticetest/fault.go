package latticetest

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
)

// ErrInjected is the error of a failing operation when no other was chosen.
var ErrInjected = errors.New("injected disk failure")

// Op is a set of kinds of file-system operation. Combine kinds with |.
type Op uint

// The kinds of operation that can be made to hang or fail. Closing a file and
// asking for a file's or the disk's size always pass.
const (
	OpRead   Op = 1 << iota // opening a file or directory to read, reading, listing
	OpWrite                 // writing to a file or preallocating it
	OpSync                  // syncing a file or directory, in whole or in part
	OpCreate                // creating, linking or locking a file, opening one to write, making a directory
	OpRename                // renaming a file, also to reuse it
	OpRemove                // removing a file or directory

	// OpMutate is every operation that changes the disk.
	OpMutate = OpWrite | OpSync | OpCreate | OpRename | OpRemove
)

// Fault makes some of a disk's operations hang or fail until it is healed.
//
// It applies to an operation of one of its kinds whose path matches one of its
// patterns, or to any path if it has no patterns. A pattern has the syntax of
// [path.Match] and is matched against the last elements of the path, with /
// between them on every system: "*.sst" is any table, "log/*" any file in a
// directory named log, and "log" that directory itself. An open file goes by
// its current name, and a rename or link by both of its names.
//
// An operation meets the faults that apply to it in the order they were added,
// before it touches the underlying file system. One that fails has no effect.
type Fault struct {
	disk     *Disk
	ops      Op
	patterns []string
	err      error // nil for a hang
	once     bool

	hitOnce sync.Once
	hit     chan struct{}
	healed  chan struct{}
}

// Hang blocks matching operations until the fault is healed, and then lets
// them go on. It panics on a malformed pattern.
func (d *Disk) Hang(ops Op, patterns ...string) *Fault {
	return d.add(&Fault{ops: ops, patterns: patterns})
}

// Fail makes matching operations return an error that wraps err until the
// fault is healed. A nil err stands for [ErrInjected]. It panics on a
// malformed pattern.
func (d *Disk) Fail(err error, ops Op, patterns ...string) *Fault {
	return d.add(&Fault{ops: ops, patterns: patterns, err: orInjected(err)})
}

// FailOnce is like [Disk.Fail], but heals after failing one operation.
func (d *Disk) FailOnce(err error, ops Op, patterns ...string) *Fault {
	return d.add(&Fault{ops: ops, patterns: patterns, err: orInjected(err), once: true})
}

func orInjected(err error) error {
	if err == nil {
		return ErrInjected
	}
	return err
}

func (d *Disk) add(f *Fault) *Fault {
	for _, pattern := range f.patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			panic(fmt.Sprintf("latticetest: pattern %q: %v", pattern, err))
		}
	}
	f.disk = d
	f.patterns = slices.Clone(f.patterns)
	f.hit = make(chan struct{})
	f.healed = make(chan struct{})

	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults = append(d.faults, f)
	return f
}

// Hit returns a channel that is closed once the fault has held or failed an
// operation.
func (f *Fault) Hit() <-chan struct{} { return f.hit }

// Heal ends the fault and releases the operations it holds. Calling it again
// does nothing.
func (f *Fault) Heal() {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.healLocked()
}

func (f *Fault) healLocked() {
	if i := slices.Index(f.disk.faults, f); i >= 0 {
		f.disk.faults = slices.Delete(f.disk.faults, i, i+1)
		close(f.healed)
	}
}

func (f *Fault) matches(name string) bool {
	if len(f.patterns) == 0 {
		return true
	}
	elems := strings.Split(canonical(name), "/")
	return slices.ContainsFunc(f.patterns, func(pattern string) bool {
		tail := elems[max(0, len(elems)-strings.Count(pattern, "/")-1):]
		ok, _ := path.Match(pattern, strings.Join(tail, "/")) // add checked the pattern
		return ok
	})
}

// pass takes an operation through the faults that apply to it. It looks again
// after each hang, so that an operation can be held and then made to fail.
func (d *Disk) pass(op Op, verb string, names ...string) error {
	for {
		f := d.firstFault(op, names)
		if f == nil {
			return nil
		}
		f.hitOnce.Do(func() { close(f.hit) })
		if f.err != nil {
			return &fs.PathError{Op: verb, Path: names[0], Err: f.err}
		}
		<-f.healed
	}
}

func (d *Disk) firstFault(op Op, names []string) *Fault {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.faults {
		if f.ops&op != 0 && slices.ContainsFunc(names, f.matches) {
			if f.once {
				f.healLocked()
			}
			return f
		}
	}
	return nil
}
