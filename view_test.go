package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/keys"
)

// decimal is a codec of the user's own.
type decimal struct{}

func (decimal) Encode(n int) ([]byte, error)    { return []byte(strconv.Itoa(n)), nil }
func (decimal) Decode(data []byte) (int, error) { return strconv.Atoi(string(data)) }

func wantCodecError(t *testing.T, err error, key string) {
	t.Helper()
	if e, ok := errors.AsType[*lattice.CodecError](err); !ok || e.Key != key || e.Unwrap() == nil {
		t.Errorf("got %v, want a CodecError for %q", err, key)
	}
}

func TestAViewCarriesValuesTTLsAndVersions(t *testing.T) {
	t.Parallel()
	tree := treeOf(t, open(t, small(newDisk())), "a")
	ctx, view := t.Context(), lattice.NewView[int](tree, decimal{})
	must(t, view.Set(ctx, "a", 1, lattice.TTL(time.Hour)))
	must(t, view.SetMany(ctx, []lattice.Item[int]{{Key: "b", Value: 2, TTL: time.Hour}, {Key: "c", Value: 3}}))
	wantValue(t, tree, "c", "3")
	for key, want := range map[string]int{"a": 1, "b": 2} {
		if item, err := view.GetEntry(ctx, key); err != nil || item.Key != key || item.Value != want || item.TTL == 0 || item.Version.IsZero() {
			t.Errorf("GetEntry(%q) = %+v, %v", key, item, err)
		}
	}
	if got, err := view.GetMany(ctx, []string{"a", "c", "d"}); err != nil || !maps.Equal(got, map[string]int{"a": 1, "c": 3}) {
		t.Errorf("GetMany = %v, %v", got, err)
	}
	wantError(t, "Get", errOf(view.Get(ctx, "d")), lattice.ErrNotFound)
}

func TestAViewNamesTheKeyThatItsCodecRejects(t *testing.T) {
	t.Parallel()
	ctx, tree := t.Context(), treeOf(t, open(t, small(newDisk())), "a")
	view := lattice.NewView[float64](tree, nil)
	wantCodecError(t, view.Set(ctx, "nan", math.NaN()), "nan")
	wantCodecError(t, view.SetMany(ctx, []lattice.Item[float64]{{Key: "a"}, {Key: "b", Value: math.NaN()}}), "b")
	wantUsage(t, tree, nil)

	set(t, tree, "a", "1")
	set(t, tree, "b", "not JSON")
	set(t, tree, "c", "3")
	wantCodecError(t, errOf(view.Get(ctx, "b")), "b")
	wantCodecError(t, errOf(view.GetMany(ctx, []string{"a", "b"})), "b")
	var results []error
	for _, err := range view.Scan(ctx, lattice.Range{}) {
		results = append(results, err)
	}
	if len(results) != 2 || results[0] != nil {
		t.Fatalf("a scan gave %v", results)
	}
	wantCodecError(t, results[1], "b")
}

func ExampleView() {
	ctx := context.Background()
	db, events := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	type order struct{ Item string }
	orders := lattice.NewView[order](events, nil)
	orPanic(orders.Set(ctx, keys.Uint(10), order{"ink"}))
	orPanic(orders.Set(ctx, keys.Uint(9), order{"paper"}))
	for o, err := range orders.Scan(ctx, lattice.Range{}) {
		orPanic(err)
		id, err := keys.ParseUint(o.Key)
		orPanic(err)
		fmt.Println(id, o.Value.Item)
	}
	// Output:
	// 9 paper
	// 10 ink
}

func TestAViewsConditionalWritesAndLoads(t *testing.T) {
	t.Parallel()
	tree := treeOf(t, open(t, small(newDisk())), "a")
	ctx, view := t.Context(), lattice.NewView[int](tree, decimal{})
	items := []lattice.Item[int]{{Key: "a", Value: 1}, {Key: "b", Value: 2}, {Key: "c", Value: 3}}
	loaded, err := view.BulkLoad(ctx, func(yield func(lattice.Item[int], error) bool) { yield(items[0], nil) })
	wantCount(t, loaded, err, 1)
	loaded, err = view.BulkAppendChunk(ctx, "load", 0, items[1:2])
	wantCount(t, loaded, err, 1)
	for key, want := range map[string]int{"b": 2, "d": 4} {
		if got, found, err := view.GetOrSet(ctx, key, 4); got != want || found != (key == "b") || err != nil {
			t.Errorf("GetOrSet(%q) = %d, %v, %v", key, got, found, err)
		}
	}
	v, err := view.SetIfVersion(ctx, "e", 5, lattice.Version{})
	must(t, err)
	op, err := view.SetOp("e", 6)
	must(t, errors.Join(err, errOf(tree.SetManyAtomic(ctx, []lattice.Op{op.If(v)}))))

	evenOrNone := func(_ string, n *int) bool { return n == nil || *n%2 == 0 }
	wantError(t, "SetManyAtomicWhere", view.SetManyAtomicWhere(ctx, items, evenOrNone), lattice.ErrVersionMismatch)
	if written, err := view.SetManyWhere(ctx, items, evenOrNone); fmt.Sprint(written) != "[b c]" || err != nil {
		t.Errorf("SetManyWhere = %q, %v", written, err)
	}
	deleted, err := view.DeleteRangeWhere(ctx, lattice.Range{}, evenOrNone)
	wantCount(t, deleted, err, 3)
	set(t, tree, "z", "no number")
	wantCodecError(t, errOf(view.DeleteRangeWhere(ctx, lattice.Range{}, evenOrNone)), "z")
}
