package backup

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/feed"
	"github.com/lattice-kv/lattice/internal/mergeable"
	"github.com/lattice-kv/lattice/internal/store"
)

// A Source is what a backup is taken from.
type Source struct {
	Header
	Snapshot *store.Snapshot
	// A page is PageEntries pairs, or a frame if that is less. TurnPage is called before each but the
	// first. It may wait, and its error ends the backup.
	PageEntries int
	TurnPage    func() error
}

// A taking is a backup that is being written.
type taking struct {
	Source
	courtesy courtesy

	out   *writer
	trees numbering
	paid  int  // how many more pairs the page has
	timed bool // some pair has had a deadline

	owner  string // the last in batch.Fields whose head is live
	failed error  // why a head could not be read
}

// Take writes a backup. It holds no lock while it waits for w.
func Take(from Source, w io.Writer) (err error) {
	if err := commit.RequireTenantIn(from.Snapshot, from.Tenant); err != nil {
		return err
	}
	t := &taking{Source: from, courtesy: courtesy{began: time.Now()}, paid: from.PageEntries}
	if t.out, err = newWriter(w, from.Header); err != nil {
		return err
	}
	for _, step := range []func() error{t.catalog, t.entries, t.fields, t.requests, t.settings, t.cursors, t.out.end} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// scan passes visit the pairs of a span. That may add one pair at most.
func (t *taking) scan(span store.Span, visit func(key, stored []byte)) error {
	scan, err := t.Snapshot.ScanStored(span)
	if err != nil {
		return err
	}
	defer scan.Close()
	for {
		more, err := scan.Stored(func(key, stored []byte) bool {
			visit(key, stored)
			t.paid--
			return t.paid > 0 && !t.out.full()
		})
		if !more {
			return err
		}
		if err := t.turnPage(); err != nil {
			return err
		}
	}
}

func (t *taking) turnPage() error {
	if err := t.out.flush(); err != nil {
		return err
	}
	t.courtesy.yield()
	t.paid = t.PageEntries
	return t.TurnPage()
}

func (t *taking) add(key, stored []byte) []byte {
	t.timed = t.timed || batch.HasDeadline(stored)
	return t.out.add(key, stored)
}

func (t *taking) addAsIs(key, stored []byte) { t.add(key, stored) }

// byTree copies the pairs whose keys are a prefix, the id of one of the backup's trees, and
// anything. Each value passes through edit, unless that is nil, which returns nil to leave it out.
func (t *taking) byTree(prefix []byte, edit func(key, stored []byte) []byte) error {
	for _, r := range t.trees {
		span := store.Span{Start: r.first.AppendKey(slices.Clip(prefix), ""), End: r.last.AppendEnd(slices.Clip(prefix), "")}
		err := t.scan(span, func(key, stored []byte) {
			if edit != nil {
				if stored = edit(key[len(prefix):], stored); stored == nil {
					return
				}
			}
			id := t.add(key, stored)[len(prefix):]
			binary.BigEndian.PutUint32(id, uint32(batch.TreeOf(id)-r.shift))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *taking) catalog() error {
	var ids []batch.TreeID
	span := commit.CatalogOf(t.Tenant)
	err := t.scan(span, func(_, stored []byte) {
		_, _, id := batch.ParseValue(stored)
		ids = append(ids, batch.TreeOf(id))
	})
	if err != nil {
		return err
	}
	t.trees = number(ids)
	return t.scan(span, func(key, stored []byte) {
		_, _, id := batch.ParseValue(stored)
		t.add(key, batch.WithValue(stored, t.trees.of(batch.TreeOf(id)).AppendKey(nil, "")))
	})
}

func (t *taking) entries() error { return t.byTree(nil, nil) }

// fields leaves out those of sets and maps that are gone. They are deleted data and, since a tree's
// id can be used again, may have been another tenant's.
func (t *taking) fields() error {
	err := t.byTree(batch.Fields.AppendKey(nil, ""), func(key, stored []byte) []byte {
		if len(key) == mergeable.OwnerKeySize && t.failed == nil {
			t.failed = t.meetOwner(string(key), stored)
		}
		if string(key[:mergeable.OwnerKeySize]) != t.owner {
			return nil
		}
		return stored
	})
	return cmp.Or(t.failed, err)
}

func (t *taking) meetOwner(key string, stored []byte) error {
	tree, id, _, _ := mergeable.SplitKey(key)
	_, _, name := batch.ParseValue(stored)
	head, err := t.Snapshot.Get(tree, string(name))
	if errors.Is(err, fault.ErrNotFound) {
		return nil
	}
	if err == nil && head.Type.Keyed() && mergeable.ParseHead(head.Value).ID == id {
		t.owner = key
	}
	return err
}

func (t *taking) requests() error {
	if err := t.byTree(commit.LoadsPrefix(), nil); err != nil {
		return err
	}
	return t.scan(commit.RequestsOf(t.Tenant), t.addAsIs)
}

// settings puts the backup's own stamp in place of the store's, so that deadlines carry on from it.
func (t *taking) settings() error {
	before, after := commit.SettingsOf(t.Tenant)
	if err := t.scan(before, t.addAsIs); err != nil {
		return err
	}
	if t.timed {
		t.add(commit.StampSetting(t.Stamp))
		if err := t.out.flush(); err != nil {
			return err
		}
	}
	for _, span := range after {
		if err := t.scan(span, t.addAsIs); err != nil {
			return err
		}
	}
	return nil
}

func (t *taking) cursors() error {
	return t.byTree(batch.Cursors.AppendKey(nil, ""), func(key, stored []byte) []byte {
		_, _, value := batch.ParseValue(stored)
		return batch.WithValue(stored, feed.Detach(key, value))
	})
}
