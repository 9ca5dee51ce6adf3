package rows

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/entryjson"
)

// An export is JSON Lines. Its last line shows that nothing has been cut off.
//
//	{"lattice_export":1,"tree":"users","at":"2026-05-01T12:00:00Z"}
//	{"key":"ada","value":"Ada Lovelace"}
//	{"lattice_export_end":true,"entries":1}
const (
	exportMark    = "lattice_export"
	exportVersion = 1
)

// exportBytes is about how much is written at a time.
const exportBytes = 256 << 10

// WriteExport writes the entries that a tree had at some moment, and returns how many there were.
// It reads some while those before are being written. After an error the export has no last line.
func WriteExport(w io.Writer, tree string, at time.Time, entries iter.Seq2[lattice.Entry, error]) (count int64, _ error) {
	lines, _ := entryjson.AppendString(fmt.Appendf(nil, `{%q:%d,"tree":`, exportMark, exportVersion), tree)
	if _, err := fmt.Fprintf(w, `%s,"at":%q}`+"\n", lines, at.UTC().Format(time.RFC3339Nano)); err != nil {
		return 0, err
	}
	var (
		writer           errgroup.Group
		filling, writing []lattice.Entry
		size             int
	)
	flush := func() error {
		if err := writer.Wait(); err != nil {
			return err
		}
		filling, writing, size = writing[:0], filling, 0
		writer.Go(func() error {
			out := lines[:0]
			for i := range writing {
				out = append(entryjson.Append(out, &writing[i], at), '\n')
			}
			clear(writing) // A large value must not outlast its turn.
			lines = out
			_, err := w.Write(out)
			return err
		})
		return nil
	}
	for e, err := range entries {
		if err == nil && size >= exportBytes {
			err = flush()
		}
		if err != nil {
			return count, cmp.Or(err, writer.Wait())
		}
		filling, size, count = append(filling, e), size+len(e.Key)+len(e.Value)+len(`{"key":"","value":""}`), count+1
	}
	if err := cmp.Or(flush(), writer.Wait()); err != nil {
		return count, err
	}
	_, err := fmt.Fprintf(w, `{"%s_end":true,"entries":%d}`+"\n", exportMark, count)
	return count, err
}
