package client_test

import (
	"bytes"
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

var all lattice.Range

func TestKeys(t *testing.T) {
	both(t, func(s *site, _ store, a tree) {
		t := s.t
		ctx := t.Context()
		for key, value := range map[string][]byte{"": []byte("empty"), "\xff\x00/": {}, "big": bytes.Repeat([]byte("x"), 5<<20)} {
			is(t, a.Set(ctx, key, value), nil)
			equal(t, must(a.Get(ctx, key)), value)
			is(t, a.Delete(ctx, key), nil)
			is(t, failure(a.Get(ctx, key)), lattice.ErrNotFound)
		}
		is(t, a.SetMany(ctx, nil), nil)
		is(t, a.SetMany(ctx, entries("a", "b", "c", "d"), lattice.TTL(time.Hour)), nil)
		e := must(a.GetEntry(ctx, "b"))
		equal(t, e.Key == "b" && string(e.Value) == "b" && e.TTL > 0 && e.TTL <= time.Hour && !e.Version.IsZero(), true)
		equal(t, must(a.GetMany(ctx, []string{"a", "x"})), map[string][]byte{"a": []byte("a")})
		equal(t, contents(a.Scan(ctx, lattice.Range{From: "b", To: "d", Reverse: true})), "c=c b=b ")
		page := must(a.Page(ctx, all, 3))
		equal(t, len(page.Entries) == 3 && page.More, true)
		page = must(a.Page(ctx, page.Rest, 0))
		equal(t, page.Entries[0].Key == "d" && !page.More, true)
		is(t, a.DeleteRange(ctx, lattice.Range{From: "b"}), nil)
		equal(t, contents(a.Scan(ctx, all)), "a=a ")

		is(t, a.SetDefaultTTL(ctx, time.Minute), nil)
		equal(t, must(via[time.Duration](a, "DefaultTTL")), time.Minute)
		is(t, a.Set(ctx, "a", nil, lattice.TTL(lattice.Forever)), nil)
		equal(t, must(a.GetEntry(ctx, "a")).TTL, 0)
	})
}

func TestViews(t *testing.T) {
	both(t, func(s *site, _ store, a tree) {
		t := s.t
		ctx, view := t.Context(), lattice.NewView[[]int](a.(lattice.Viewable), nil)
		is(t, view.Set(ctx, "k", []int{1, 2}), nil)
		equal(t, must(view.Get(ctx, "k")), []int{1, 2})
		equal(t, string(must(a.Get(ctx, "k"))), "[1,2]")

		deleted, err := view.DeleteRangeWhere(ctx, all, func(string, *[]int) bool { return true })
		if _, local := a.(*lattice.Tree); local {
			equal(t, deleted == 1 && err == nil, true)
		} else {
			is(t, err, lattice.ErrInvalid)
		}
	})
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	both(t, func(s *site, _ store, a tree) {
		t := s.t
		var callers sync.WaitGroup
		for i := range 64 {
			callers.Go(func() {
				key, value := strconv.Itoa(i), make([]byte, 1+i*100)
				for round := range 20 {
					value[0] = byte(round)
					if err := a.Set(t.Context(), key, value); err != nil || !bytes.Equal(must(a.Get(t.Context(), key)), value) {
						t.Errorf("key %s, round %d: %v", key, round, err)
					}
				}
			})
		}
		callers.Wait()
	})
}

func TestConditions(t *testing.T) {
	both(t, func(s *site, db store, a tree) {
		t := s.t
		ctx := t.Context()
		first := must(a.SetIfVersion(ctx, "k", []byte("1"), lattice.Version{}, lattice.RequestID("mine")))
		equal(t, must(a.SetIfVersion(ctx, "k", []byte("1"), lattice.Version{}, lattice.RequestID("mine"))), first)
		mismatch := lattice.MismatchError{Tree: "a", Key: "k", Current: first}
		equal(t, *as[*lattice.MismatchError](t, failure(a.SetIfVersion(ctx, "k", nil, lattice.Version{}))), mismatch)
		is(t, a.DeleteIfVersion(ctx, "k", lattice.Version{Clock: 1}), lattice.ErrVersionMismatch)
		_, err := a.SetManyAtomic(ctx, []lattice.Op{lattice.SetOp("x", nil), lattice.CheckOp("k", lattice.Version{})})
		equal(t, *as[*lattice.MismatchError](t, err), mismatch)
		second := must(db.SetManyAtomic(ctx, []lattice.Op{lattice.SetOp("k", nil).If(first).In("a"), lattice.SetOp("k", nil).In("b")}))
		equal(t, must(treeOf(db, "b").GetEntry(ctx, "k")).Version, second)
		is(t, a.DeleteIfVersion(ctx, "k", second), nil)

		for i, value := range []string{"one", "two"} {
			actual, found, err := a.GetOrSet(ctx, "k", []byte(value))
			equal(t, []any{string(actual), found, err}, []any{"one", i > 0, nil})
		}
		absent := where{"!exists", func(_ string, current []byte) bool { return current == nil }}
		equal(t, must(via[[]string](a, "SetManyWhere", entries("k", "l"), absent)), []string{"l"})
		equal(t, as[*lattice.MismatchError](t, act(a, "SetManyAtomicWhere", entries("m", "l"), absent)).Key, "l")
		is(t, act(a, "SetManyAtomicWhere", entries("m"), absent), nil)
		one := where{`text == "one"`, func(_ string, current []byte) bool { return string(current) == "one" }}
		equal(t, must(via[int64](a, "DeleteRangeWhere", all, one)), 1)
		equal(t, contents(a.Scan(ctx, all)), "l=l m=m ")
		is(t, act(a, "DeleteRangeWhere", all, where{cel: "("}), lattice.ErrInvalid)
	})
}

func TestCRDTs(t *testing.T) {
	both(t, func(s *site, db store, a tree) {
		t := s.t
		ctx, of := t.Context(), func(typ string) any { return must(via[any](a, typ, typ)) }
		counter, set, fields, register, multi := of("Counter"), of("ORSet"), of("Map"), of("Register"), of("MultiRegister")
		equal(t, must(via[int64](counter, "Value")), 0)
		equal(t, must(via[int64](counter, "Add", int64(5))), 5)
		is(t, a.ApplyDelta(ctx, "Counter", crdt.Increment(-2)), nil)
		equal(t, must(via[int64](counter, "Value")), 3)

		is(t, a.ApplyDeltaMany(ctx, []lattice.KeyDelta{{Key: "ORSet", Delta: crdt.Add("x")}, {Key: "ORSet", Delta: crdt.Add("y")}}), nil)
		is(t, act(set, "Add", ""), nil)
		is(t, act(set, "Remove", "x"), nil)
		equal(t, must(via[bool](set, "Contains", "")) && !must(via[bool](set, "Contains", "x")), true)
		equal(t, must(via[[]string](set, "Members")), []string{"", "y"})
		equal(t, must(via[int](set, "Len")), 2)

		is(t, act(fields, "Put", "f", []byte("1")), nil)
		is(t, act(fields, "Put", "g", []byte("2")), nil)
		is(t, act(fields, "Delete", "g"), nil)
		is(t, act(fields, "Get", "g"), lattice.ErrNotFound)
		equal(t, must(via[[]byte](fields, "Get", "f")), []byte("1"))
		equal(t, must(via[map[string][]byte](fields, "All")), map[string][]byte{"f": []byte("1")})
		equal(t, must(via[int](fields, "Len")), 1)

		is(t, act(register, "Get"), lattice.ErrNotFound)
		is(t, act(register, "Set", []byte("r")), nil)
		equal(t, must(via[[]byte](register, "Get")), []byte("r"))
		is(t, act(multi, "Set", []byte("m")), nil)
		equal(t, must(via[[][]byte](multi, "Values")), [][]byte{[]byte("m")})
		equal(t, must(via[crdt.State](multi, "State")).Type, crdt.MultiRegister)

		is(t, failure(a.Get(ctx, "Counter")), lattice.ErrWrongType)
		is(t, act(must(via[any](a, "Counter", "Map")), "Value"), lattice.ErrWrongType)
		b := treeOf(db, "b")
		equal(t, must(via[int64](b, "MergeRange", a, lattice.Range{Prefix: "M"})), 2)
		equal(t, must(via[int64](b, "Merge", a)), 3)
	})
}

func TestNames(t *testing.T) {
	both(t, func(s *site, db store, _ tree) {
		t := s.t
		ctx, acme := t.Context(), must(via[tenant](db, "Tenant", "acme"))
		is(t, acme.Create(ctx), nil)
		for prefix, n := range map[string]names{"": db, "t/acme/": acme} {
			x := treeOf(n, "x")
			equal(t, x.Name(), prefix+"x")
			is(t, x.Create(ctx), nil)
			equal(t, must(n.Trees(ctx)), []string{"x"})
			is(t, n.SetAlias(ctx, "y", "x"), nil)
			equal(t, must(n.Aliases(ctx)), map[string]string{"y": "x"})
			must(n.SetManyAtomic(ctx, []lattice.Op{lattice.SetOp("k", []byte(prefix)).In("y")}))
			equal(t, string(must(must(via[tree](db, "TreeByID", x.Name())).Get(ctx, "k"))), prefix)
			is(t, n.DropAlias(ctx, "y"), nil)
			is(t, n.DropTree(ctx, "x"), nil)
			equal(t, len(must(n.Trees(ctx)))+len(must(n.Aliases(ctx))), 0)
		}
		equal(t, must(db.Tenants(ctx)), []string{acme.Name()})
		is(t, db.DropTenant(ctx, "acme"), nil)
		equal(t, len(must(db.Tenants(ctx))), 0)
	})
}

func TestSnapshots(t *testing.T) {
	both(t, func(s *site, db store, _ tree) {
		t := s.t
		for _, n := range []names{db, must(via[tenant](db, "Tenant", "acme"))} {
			ctx, x := t.Context(), treeOf(n, "x")
			is(t, x.SetMany(ctx, entries("k")), nil)
			whole, part := must(via[snapshot](n, "Snapshot")), must(via[reader](x, "Snapshot"))
			is(t, x.Delete(ctx, "k"), nil)
			then := must(via[reader](must(via[snapshot](n, "SnapshotByID", whole.ID())), "Tree", "x"))
			equal(t, contents(then.Scan(ctx, all))+contents(part.Scan(ctx, all)), "k=k k=k ")
			whole.Close()
			is(t, act(part, "Close"), nil)
			is(t, failure(then.Get(ctx, "k")), lattice.ErrSnapshotExpired)
			is(t, failure(collect(part.Scan(ctx, all))), lattice.ErrSnapshotExpired)
			is(t, act(n, "SnapshotByID", whole.ID()), lattice.ErrSnapshotExpired)
			is(t, act(n, "SnapshotByID", ""), lattice.ErrSnapshotExpired)
		}
	})
}

func TestFeed(t *testing.T) {
	both(t, func(s *site, db store, a tree) {
		t := s.t
		ctx := t.Context()
		is(t, db.SetAlias(ctx, "now", "a"), nil)
		c := must(via[cursor](treeOf(db, "now"), "Cursor", "c"))
		v := must(a.SetIfVersion(ctx, "k", []byte("v"), lattice.Version{}))
		is(t, a.DeleteRange(ctx, lattice.Range{From: "a", To: "b"}), nil)
		batches := must(collect(c.Read(ctx)))
		equal(t, batches[0].Mutations, []lattice.Mutation{{Kind: lattice.MutationSet, Key: "k", Value: []byte("v"), Version: v}})
		equal(t, batches[1].Mutations[0].Range, lattice.Range{From: "a", To: "b"})
		is(t, c.Commit(ctx, batches[0]), nil)
		for b, err := range c.Follow(ctx) {
			if is(t, err, nil); b.Version != batches[1].Version {
				equal(t, b.Mutations[0].Kind, lattice.MutationDelete)
				break
			}
			is(t, a.Delete(ctx, "k"), nil)
		}
		equal(t, must(via[lattice.TreeStatus](a, "Status")).Cursors[0].Name, c.Name())
		is(t, db.SetAlias(ctx, "now", "b"), nil)
		is(t, failure(collect(c.Read(ctx))), lattice.ErrCursorGap)
		is(t, c.Reset(ctx), nil)
		equal(t, len(must(collect(c.Read(ctx)))), 0)
		is(t, a.DropCursor(ctx, "c"), nil)
		is(t, failure(collect(must(via[cursor](a, "CursorNamed", "c")).Read(ctx))), lattice.ErrNotFound)
	})
}

func TestWriter(t *testing.T) {
	both(t, func(s *site, _ store, a tree) {
		t := s.t
		ctx, w, value := t.Context(), must(via[writer](a, "NewWriter")), make([]byte, 1000)
		for i := range int64(3000) {
			copy(value, strconv.FormatInt(i, 10))
			equal(t, must(w.Set(ctx, "", value)), i+1)
		}
		clear(value)
		is(t, w.Wait(ctx, 3000), nil)
		equal(t, string(must(a.Get(ctx, ""))[:4]), "2999")
		is(t, failure(w.Set(ctx, "k", nil, lattice.TTL(-1))), lattice.ErrInvalid)
		must(w.Delete(ctx, ""))
		must(w.SetMany(ctx, nil))
		last := must(w.SetMany(ctx, entries("a", "b"), lattice.TTL(time.Hour)))
		is(t, w.Close(ctx), nil)
		equal(t, w.Durable(), last)
		equal(t, contents(a.Scan(ctx, all)), "a=a b=b ")
		equal(t, must(a.GetEntry(ctx, "a")).TTL > 0, true)
		is(t, failure(w.Delete(ctx, "a")), lattice.ErrClosed)

		is(t, a.SetLimit(ctx, lattice.DimensionKeys, 5), nil)
		w = must(via[writer](a, "NewWriter"))
		for i := range 10 {
			_, _ = w.Set(ctx, strconv.Itoa(i), nil) // It may have been refused already.
		}
		equal(t, as[*lattice.QuotaExceededError](t, w.Flush(ctx)).Limit, 5)
		equal(t, w.Durable(), 3)
		is(t, w.Close(ctx), lattice.ErrQuotaExceeded)
	})
}

func TestBulk(t *testing.T) {
	both(t, func(s *site, db store, a tree) {
		t := s.t
		ctx := t.Context()
		equal(t, must(a.BulkLoad(ctx, numbered(0, never))), 0)
		equal(t, must(a.BulkLoad(ctx, numbered(20000, never))), 20000)
		equal(t, len(must(collect(a.Scan(ctx, all)))), 20000)
		for _, err := range a.Scan(ctx, all) {
			is(t, err, nil)
			break
		}

		stops := func(ctx context.Context, in tree, before func(int) error, want error) int64 {
			loaded, err := in.BulkLoad(ctx, numbered(20000, before))
			is(t, err, want)
			partial := as[*lattice.PartialError](t, err)
			equal(t, partial.Done == loaded && !lattice.IsRefusal(err), true)
			return loaded
		}
		equal(t, stops(ctx, treeOf(db, "b"), func(i int) error { return map[int]error{777: strconv.ErrSyntax}[i] }, strconv.ErrSyntax), 777)
		capped := treeOf(db, "c")
		is(t, capped.SetLimit(ctx, lattice.DimensionKeys, 1234), nil)
		equal(t, stops(ctx, capped, never, lattice.ErrQuotaExceeded), 1234)

		equal(t, must(a.BulkAppendChunk(ctx, "load", 0, entries("x", "y"))), 2)
		equal(t, must(a.BulkAppendChunk(ctx, "load", 1, entries("y", "z"))), 3)
		equal(t, must(a.BulkAppendChunk(ctx, "load", 0, nil)), 3)
	})
}
