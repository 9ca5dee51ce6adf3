package wal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A fixture is a file log on an in-memory disk, whose bytes a test can reach.
type fixture struct {
	testing.TB
	disk *vfs.MemFS
	log  *FileLog
}

func newFixture(tb testing.TB, segmentBytes int64) *fixture {
	tb.Helper()
	f := &fixture{TB: tb, disk: vfs.NewMem()}
	var err error
	f.log, err = OpenFile("log", FileOptions{FS: f.disk, SegmentBytes: segmentBytes})
	f.check(err)
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) append(records ...string) {
	f.Helper()
	for _, r := range records {
		f.check(f.log.Append(context.Background(), f.log.next, []byte(r)))
	}
}

// bytes returns the live contents of segment i.
func (f *fixture) bytes(i int) []byte {
	f.Helper()
	data, err := f.disk.UnsafeGetFileDataBuffer(f.log.path(f.log.segments[i]))
	f.check(err)
	return data
}

// replay reads a copy of the disk as a restart would.
func (f *fixture) replay(from Position) (records []string, err error) {
	f.Helper()
	disk := vfs.NewMem()
	_, err = vfs.Clone(f.disk, disk, "log", "log")
	f.check(err)
	log, err := OpenFile("log", FileOptions{FS: disk})
	f.check(err)
	_, err = log.Replay(context.Background(), from, func(_ Position, r []byte) error {
		records = append(records, string(r))
		return nil
	})
	return records, err
}

func (f *fixture) want(from Position, want ...string) {
	f.Helper()
	if got, err := f.replay(from); err != nil || !slices.Equal(got, want) {
		f.Fatalf("replay = %.20q, %v; want %.20q", got, err, want)
	}
}

func TestEveryFlippedBitBeforeTheMarkerIsReported(t *testing.T) {
	f := newFixture(t, 80)
	f.append("one", "two", "three", "four", "five", "six", "seven", "")
	for i, s := range f.log.segments {
		data := f.bytes(i)
		if s == f.log.tail {
			data = data[:f.log.offset-headerSize]
		}
		for bit := range 8 * len(data) {
			data[bit/8] ^= 1 << (bit % 8)
			_, err := f.replay(First)
			damage, ok := errors.AsType[*CorruptError](err)
			if !ok || damage.File != f.log.path(s) || damage.Offset > int64(bit/8) {
				t.Fatalf("bit %d of %s: replay = %v", bit, s.name(), err)
			}
			data[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestATornTailIsDroppedWhicheverPiecesLanded(t *testing.T) {
	const pieces, pieceBytes = 5, 512
	for landed := range 1<<pieces - 1 {
		f := newFixture(t, 1<<20)
		f.append("kept")
		start := int(f.log.offset)
		f.append(strings.Repeat("x", pieces*pieceBytes-headerSize))
		for piece := range pieces {
			if landed&(1<<piece) == 0 {
				clear(f.bytes(0)[start+piece*pieceBytes:][:pieceBytes])
			}
		}
		f.want(First, "kept")
	}
}

func TestARecycledSegmentHidesItsOldFrames(t *testing.T) {
	f := newFixture(t, 200)
	for range 10 {
		f.append("old record")
	}
	f.check(f.log.Trim(t.Context(), f.log.segments[1].first))
	for n := len(f.log.segments); len(f.log.segments) == n; {
		f.append("new record")
	}
	if !bytes.Contains(f.bytes(len(f.log.segments)-1), []byte("old record")) {
		t.Fatal("the trimmed segment was not reused")
	}
	f.want(f.log.next-1, "new record")
}

func TestAMissingSegmentIsReported(t *testing.T) {
	for gone := range 2 {
		f := newFixture(t, 1)
		f.append("a", "b", "c")
		f.check(f.disk.Remove(f.log.path(f.log.segments[gone])))
		if _, err := f.replay(First); !errors.As(err, new(*CorruptError)) {
			t.Errorf("without segment %d: replay = %v", gone, err)
		}
	}
}

func TestAnIdleLogIsSmall(t *testing.T) {
	f := newFixture(t, 1000)
	for i := range 500 {
		f.append(fmt.Sprint("record ", i))
	}
	f.check(f.log.Trim(t.Context(), f.log.next))
	f.append("")
	f.check(f.log.Trim(t.Context(), f.log.next-1))
	f.check(f.log.Close())
	names, err := f.disk.List("log")
	if err != nil || len(names) != 1 || len(f.bytes(0)) != headerSize {
		t.Errorf("files = %q, %v; want only the marker", names, err)
	}
}

// FuzzReplay overwrites and cuts a segment. Whatever is done to it, replay gives
// a prefix of what was written or an error, and is silent about a lost record
// only if every frame after it is lost too.
func FuzzReplay(f *testing.F) {
	f.Add(uint16(0), []byte{1}, uint16(1000))
	f.Add(uint16(40), []byte("over the second header"), uint16(1000))
	f.Add(uint16(100), []byte{}, uint16(70))
	f.Add(uint16(47), []byte{0xff, 0xff, 0xff, 0xff}, uint16(1000))
	written := []string{"one", "", strings.Repeat("long", 20), "four", "five"}
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, size uint16) {
		fx := newFixture(t, 1<<20)
		fx.append(written...)
		original := fx.bytes(0)
		data := slices.Clone(original)
		copy(data[int(at)%len(data):], patch)
		data = data[:min(int(size), len(data))]
		file, err := fx.disk.Create(fx.log.path(fx.log.tail), vfs.WriteCategoryUnspecified)
		fx.check(err)
		_, err = file.Write(data)
		fx.check(errors.Join(err, file.Close()))

		got, err := fx.replay(First)
		if len(got) > len(written) || !slices.Equal(got, written[:len(got)]) {
			t.Fatalf("replayed %q", got)
		}
		if err != nil {
			if !errors.As(err, new(*CorruptError)) || bytes.Equal(data, original) {
				t.Fatalf("replay = %v", err)
			}
			return
		}
		offset := 0
		for i, record := range written {
			if end := offset + headerSize; i > len(got) && end <= len(data) && bytes.Equal(data[offset:end], original[offset:end]) {
				t.Fatalf("record %d was dropped in silence, though the header of record %d is whole", len(got)+1, i+1)
			}
			offset += headerSize + len(record)
		}
	})
}
