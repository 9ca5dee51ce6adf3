package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/rows"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// mapTree keeps what it is given, unless before returns an error.
type mapTree struct {
	values map[string]string
	calls  int
	before func(call int) error
}

func (m *mapTree) BulkAppendChunkAsOf(ctx context.Context, _ string, offset int64, _ time.Time, entries []lattice.Entry, _ ...lattice.WriteOption) (int64, error) {
	m.calls++
	if err := errors.Join(m.before(m.calls), ctx.Err()); err != nil {
		return 0, err
	}
	for _, e := range entries {
		m.values[e.Key] = string(e.Value)
	}
	return offset + int64(len(entries)), nil
}

// numbered returns a file of n rows, enough for several batches, whose keys
// start again after distinct of them.
func numbered(n, distinct int) string {
	var b strings.Builder
	b.WriteString("id,n\n")
	for i := range n {
		fmt.Fprintf(&b, "%d,%d\n", i%distinct, i)
	}
	return b.String()
}

func load(ctx context.Context, t *testing.T, src io.Reader, before func(int) error) (*mapTree, Progress, error) {
	t.Helper()
	r, err := rows.Open(src, rows.Options{Key: []string{"id"}, MaxKeySize: 100, MaxValueSize: 100})
	if err != nil {
		t.Fatal(err)
	}
	tree := &mapTree{values: make(map[string]string), before: before}
	progress, err := Run(ctx, tree, r, Options{})
	return tree, progress, err
}

func TestRefusalsAreRetriedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n, distinct = 5 * batchEntries, 1000
		start := time.Now()
		tree, got, err := load(t.Context(), t, strings.NewReader(numbered(n, distinct)+"1,2,3\n"), func(call int) error {
			if call == 2 || call == 3 {
				return &lattice.SaturatedError{RetryAfter: time.Minute}
			}
			return nil
		})
		want := Progress{Rows: n, BadRows: 1, Line: n + 2, Repeats: n - distinct, RepeatsExact: true}
		if err != nil || got != want {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
		if waited := time.Since(start); waited != 2*time.Minute {
			t.Errorf("waited %v for two hints of a minute", waited)
		}
		for i := n - distinct; i < n; i++ {
			key := fmt.Sprint(i % distinct)
			if want := fmt.Sprintf(`{"id":%q,"n":"%d"}`, key, i); tree.values[key] != want {
				t.Fatalf("got %s, want %s", tree.values[key], want)
			}
		}
	})
}

func TestProgressIsExactWhenStopped(t *testing.T) {
	text := numbered(5*batchEntries, 5*batchEntries)
	for _, cause := range []error{context.Canceled, lattice.ErrClosed, &lattice.SaturatedError{Cause: lattice.CauseDiskSpace}} {
		ctx, cancel := context.WithCancel(t.Context())
		tree, got, err := load(ctx, t, strings.NewReader(text), func(call int) error {
			if call < 2 {
				return nil
			}
			if errors.Is(cause, context.Canceled) {
				cancel()
				return nil
			}
			return cause
		})
		cancel()
		if !errors.Is(err, cause) || got.Rows == 0 || got.Rows != int64(len(tree.values)) || got.Line != got.Rows+1 {
			t.Errorf("%v: got %+v, %v with %d keys written", cause, got, err, len(tree.values))
		}
	}
}

func TestCancelDoesNotWaitForInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent, w := io.Pipe()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		src := io.MultiReader(strings.NewReader(numbered(2*batchEntries, 10)), silent)
		if _, _, err := load(ctx, t, src, func(int) error { return nil }); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		if err := w.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestFullKeySetStillKnowsItsKeys(t *testing.T) {
	var entries []lattice.Entry
	for i := range 20 {
		entries = append(entries, lattice.Entry{Key: fmt.Sprint(i)})
	}
	s := newKeySet(16)
	if first, exact, second := s.add(entries), s.exact(), s.add(entries); first != 0 || !exact || second != 12 || s.exact() {
		t.Errorf("repeats %d (exact: %v), then %d (exact: %v)", first, exact, second, s.exact())
	}
}

func TestKeySetAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, seen, want, got := newKeySet(16), map[string]bool{}, int64(0), int64(0)
		for _, keys := range rapid.SliceOf(rapid.SliceOfN(rapid.StringMatching(`[ab]{0,3}`), 0, 3)).Draw(t, "keys") {
			var entries []lattice.Entry
			for _, key := range keys {
				if seen[key] {
					want++
				}
				entries, seen[key] = append(entries, lattice.Entry{Key: key}), true
			}
			if got += s.add(entries); got > want || s.exact() && got != want || !s.exact() && len(seen) <= 12 {
				t.Fatalf("counted %d of %d repeats among %d keys, exact: %v", got, want, len(seen), s.exact())
			}
		}
	})
}

// limited loads text into a tree of a real store, whose tenant has one limit.
func limited(t *testing.T, d lattice.Dimension, limit int64, text string, opts Options) (Progress, lattice.Usage, error) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := lattice.Open("db", &lattice.Options{FS: vfs.NewMem()})
	check(err)
	defer func() { check(db.Close()) }()
	tenant, err := db.Tenant("acme")
	check(err)
	check(tenant.SetLimit(t.Context(), d, limit))
	tree, err := tenant.Tree("rows")
	check(err)
	r, err := rows.Open(strings.NewReader(text), rows.Options{Key: []string{"id"}, MaxKeySize: 100, MaxValueSize: 100})
	check(err)
	progress, loadErr := Run(t.Context(), tree, r, opts)
	usage, err := tree.Usage(t.Context())
	check(err)
	return progress, usage, loadErr
}

func TestCapStopsAtTheFirstRowThatDoesNotFit(t *testing.T) {
	const n = batchEntries + 1000
	text := numbered(n, n)
	for _, limit := range []int64{0, 1, 777, batchEntries, batchEntries + 1, n - 1} {
		got, usage, err := limited(t, lattice.DimensionKeys, limit, text, Options{})
		want := Progress{Rows: limit, Line: limit + 1, RefusedLine: limit + 2, RepeatsExact: true}
		if !errors.Is(err, lattice.ErrQuotaExceeded) || got != want || usage.Keys != limit {
			t.Errorf("got %+v, %v with %d keys; want %+v", got, err, usage.Keys, want)
		}
	}
}

func TestWritesShrinkToFitTheMemoryLimit(t *testing.T) {
	got, usage, err := limited(t, lattice.DimensionMemory, 10_000, numbered(1000, 1000), Options{})
	if err != nil || got.Rows != 1000 || usage.Keys != 1000 {
		t.Errorf("got %+v, %v with %d keys", got, err, usage.Keys)
	}
}

func TestRateIsKeptFromTheFirstWrite(t *testing.T) {
	// The rows have about 25,000 bytes.
	for d, opts := range map[lattice.Dimension]Options{
		lattice.DimensionOpsPerSecond:   {MaxRows: 200},
		lattice.DimensionBytesPerSecond: {MaxBytes: 4800},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			got, _, err := limited(t, d, opts.MaxRows+opts.MaxBytes, numbered(1000, 1000), opts)
			if took := time.Since(start); err != nil || got.Rows != 1000 || took < 4*time.Second || took > 6*time.Second {
				t.Errorf("%v: got %+v, %v in %v", d, got, err, took)
			}
		})
	}
}
