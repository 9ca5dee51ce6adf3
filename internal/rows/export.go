package rows

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"time"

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

// exportBytes is the size from which lines are written.
const exportBytes = 512 << 10

// WriteExport writes the entries that a tree had at some moment, and returns how many there were.
// It encodes some while those before are being written. After an error the export has no last line.
func WriteExport(w io.Writer, tree string, at time.Time, entries iter.Seq2[lattice.Entry, error]) (count int64, _ error) {
	out := newWriteBehind(w)
	lines, _ := entryjson.AppendString(fmt.Appendf(nil, `{%q:%d,"tree":`, exportMark, exportVersion), tree)
	lines = fmt.Appendf(lines, `,"at":%q}`+"\n", at.UTC().Format(time.RFC3339Nano))
	for e, err := range entries {
		if err == nil && len(lines) >= exportBytes {
			lines, err = out.swap(lines)
		}
		if err != nil {
			return count, cmp.Or(err, out.finish(lines))
		}
		lines = append(entryjson.Append(lines, &e, at), '\n')
		count++
	}
	return count, out.finish(fmt.Appendf(lines, `{"%s_end":true,"entries":%d}`+"\n", exportMark, count))
}

// A writeBehind writes one buffer while its caller fills another.
type writeBehind struct {
	w    io.Writer
	done chan written // has a value unless a write is under way
}

type written struct {
	buffer []byte
	err    error
}

func newWriteBehind(w io.Writer) writeBehind {
	b := writeBehind{w, make(chan written, 1)}
	b.done <- written{}
	return b
}

// swap starts to write a buffer, and returns an empty one. After an error nothing more is written.
func (b writeBehind) swap(full []byte) ([]byte, error) {
	last := <-b.done
	go func() {
		err := last.err
		if err == nil {
			_, err = b.w.Write(full)
		}
		b.done <- written{full, err}
	}()
	return last.buffer[:0], last.err
}

// finish writes the last buffer, and returns the first error.
func (b writeBehind) finish(last []byte) error {
	_, _ = b.swap(last) // Its error is passed on.
	return (<-b.done).err
}
