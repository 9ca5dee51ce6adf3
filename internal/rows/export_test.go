package rows

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice"
)

var exportOptions = Options{MaxKeySize: lattice.MaxKeySize, MaxValueSize: lattice.MaxValueSize}

// scanOf yields some entries, and then an error unless that is nil.
func scanOf(entries []lattice.Entry, err error) iter.Seq2[lattice.Entry, error] {
	return func(yield func(lattice.Entry, error) bool) {
		for _, e := range entries {
			if !yield(e, nil) {
				return
			}
		}
		if err != nil {
			yield(lattice.Entry{}, err)
		}
	}
}

func exportOf(t rapid.TB, at time.Time, entries ...lattice.Entry) string {
	t.Helper()
	var out strings.Builder
	if n, err := WriteExport(&out, "tree", at, scanOf(entries, nil)); err != nil || n != int64(len(entries)) {
		t.Fatalf("wrote %d of %d entries: %v", n, len(entries), err)
	}
	return out.String()
}

func checkRoundTrip(t rapid.TB, entries []lattice.Entry) {
	t.Helper()
	at := time.Unix(18e8, 0)
	r, err := Open(strings.NewReader(exportOf(t, at, entries...)), exportOptions)
	if err != nil {
		t.Fatal(err)
	}
	for i, e := range entries {
		row, err := r.Next()
		if err != nil || string(row.Key) != e.Key || !bytes.Equal(row.Value, e.Value) {
			t.Fatalf("entry %d reads back as %.99q, %.99q, %v", i, row.Key, row.Value, err)
		}
		if row.ExpiresAt.IsZero() != (e.TTL == 0) || e.TTL != 0 && row.ExpiresAt.Sub(at) != e.TTL {
			t.Fatalf("entry %d expires at %v, not after %v", i, row.ExpiresAt, e.TTL)
		}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) {
		t.Fatalf("ends with %v", err)
	}
}

func TestExportsReadBack(t *testing.T) {
	anything := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a"\\,:{}]*`), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	entry := rapid.Custom(func(t *rapid.T) lattice.Entry {
		return lattice.Entry{
			Key: anything.Draw(t, "key"), Value: []byte(anything.Draw(t, "value")),
			TTL: time.Duration(rapid.Int64Range(0, 1e12).Draw(t, "ttl")) * time.Millisecond,
		}
	})
	rapid.Check(t, func(t *rapid.T) { checkRoundTrip(t, rapid.SliceOf(entry).Draw(t, "entries")) })
}

// Quotes take the most room that text is allowed, and zeros would take more.
func TestTheLargestEntriesReadBack(t *testing.T) {
	checkRoundTrip(t, []lattice.Entry{
		{Key: strings.Repeat(`"`, lattice.MaxKeySize), Value: bytes.Repeat([]byte(`"`), lattice.MaxValueSize), TTL: time.Hour},
		{Key: "zeros", Value: make([]byte, lattice.MaxValueSize/2)},
	})
}

func TestAnExportIsKnownToBeWhole(t *testing.T) {
	whole := exportOf(t, time.Now(), lattice.Entry{Key: "a", Value: []byte("1")}, lattice.Entry{Key: "b", Value: []byte("2")})
	lines := slices.Collect(strings.Lines(whole))
	const cut = "stop the export is cut short: its last line is missing"
	for text, want := range map[string][]string{
		whole + whole:                                         {"a 1", "b 2", "a 1", "b 2"},
		strings.ReplaceAll(whole, "\n", "\r\n"):               {"a 1", "b 2"},
		lines[0] + lines[1]:                                   {"a 1", cut},
		lines[0] + lines[1] + whole:                           {"a 1", "stop line 3: the export is cut short: its last line is missing"},
		lines[0] + lines[1] + lines[3]:                        {"a 1", "stop line 3: the export was written with 2 entries, and has 1"},
		lines[0] + `{"key":"a"}` + "\n" + lines[2] + lines[3]: {"bad line 2: give either value or value_base64", "b 2"},
		lines[0] + `{"key":"a","value":"","type":"heap"}`:     {`bad line 2: there is no type "heap"`, cut},
		`{"lattice_export":2}`:                                {"stop line 1: the export has format 2, and this program reads format 1"},
	} {
		if got := transcript(strings.NewReader(text), exportOptions); !slices.Equal(got, want) {
			t.Errorf("%s\ngot  %q\nwant %q", text, got, want)
		}
	}
}

func TestARowMayHaveTheMarkOfAnExport(t *testing.T) {
	const row = `{"lattice_export":1,"id":"a"}`
	runCases(t, []readCase{{name: "with a key", input: row, want: []string{"a " + row}}})
}

func TestAFailedExportSaysSo(t *testing.T) {
	entries := slices.Repeat([]lattice.Entry{{Key: "k", Value: make([]byte, exportBytes/2)}}, 8)
	var out bytes.Buffer
	if _, err := WriteExport(&out, "tree", time.Now(), scanOf(entries, lattice.ErrClosed)); !errors.Is(err, lattice.ErrClosed) {
		t.Errorf("a failed scan gives %v", err)
	}
	if got := transcript(&out, exportOptions); got[len(got)-1] != "stop "+ErrCutShort.Error() {
		t.Errorf("what it wrote ends with %.99q", got[len(got)-1])
	}
	for _, room := range []int64{0, exportBytes} {
		r, w := io.Pipe()
		go func() {
			_, err := io.CopyN(io.Discard, r, room)
			r.CloseWithError(cmp.Or(err, io.ErrShortWrite))
		}()
		if _, err := WriteExport(w, "tree", time.Now(), scanOf(entries, nil)); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("a failed write gives %v", err)
		}
	}
}
