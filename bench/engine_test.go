package main

import (
	"errors"
	"slices"
	"testing"

	"github.com/lattice-kv/lattice"
)

// collector is a visitor that keeps up to limit entries as "key=value".
type collector struct {
	limit   int
	entries []string
}

func (c *collector) visit(key string, value []byte) bool {
	c.entries = append(c.entries, key+"="+string(value))
	return len(c.entries) < c.limit
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openForTest(t *testing.T, name string) engine {
	t.Helper()
	e, err := openEngine(name, t.TempDir(), 2)
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

func wantScan(t *testing.T, e engine, from string, limit int, want ...string) {
	t.Helper()
	c := collector{limit: limit}
	must(t, e.Scan(from, &c))
	if !slices.Equal(c.entries, want) {
		t.Errorf("scan of %d from %q = %q, want %q", limit, from, c.entries, want)
	}
}

func TestEnginesAgree(t *testing.T) {
	for _, name := range engineNames {
		t.Run(name, func(t *testing.T) {
			e := openForTest(t, name)
			must(t, e.Set("d", []byte("4")))
			must(t, e.Set("a", []byte("old")))
			must(t, e.SetMany([]lattice.Entry{
				{Key: "c", Value: []byte("3")}, {Key: "a", Value: []byte("1")}, {Key: "b", Value: []byte("2")},
			}))

			for range 2 {
				value, err := e.Get("a")
				must(t, err)
				if string(value) != "1" {
					t.Fatalf("Get(a) = %q, want 1", value)
				}
				value[0] = 'x' // the copy is the caller's, so the next Get must not see this
			}
			if _, err := e.Get("absent"); !errors.Is(err, lattice.ErrNotFound) {
				t.Errorf("Get(absent): %v, want ErrNotFound", err)
			}
			wantScan(t, e, "a", 10, "a=1", "b=2", "c=3", "d=4")
			wantScan(t, e, "aa", 2, "b=2", "c=3")
			wantScan(t, e, "e", 10)

			if full, ok := e.(fullEngine); ok {
				must(t, full.DeleteRange("b", "d"))
				wantScan(t, e, "a", 10, "a=1", "d=4")
			}
		})
	}
}

func TestReadsRejectWrongAnswers(t *testing.T) {
	e := openForTest(t, pebbleDefaultName)
	c := caller{generator: generator{shape: smallEntries}}
	const good, short, missing = 0, 1, 2
	must(t, c.set(e, good))
	must(t, e.Set(c.key(short), []byte("short")))

	for i := range int64(3) {
		getErr := c.get(e, i)
		_, scanErr := c.scanFrom(e, i, 1)
		if wantErr := i == short || i == missing; (getErr != nil) != wantErr || (scanErr != nil) != wantErr {
			t.Errorf("entry %d: get: %v; scan: %v; want errors: %t", i, getErr, scanErr, wantErr)
		}
	}
}
