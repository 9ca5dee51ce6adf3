package backup

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/fault"
)

// A Reader reads a backup, and passes on nothing that it has not checked.
type Reader struct {
	r        io.Reader
	name     string
	offset   int64 // of the frame that is being read
	read     int64
	checksum uint32
	checker  checker
}

// A Summary is what a Reader has found so far.
type Summary struct {
	Header
	// Entries and Bytes are those of users' trees, as a quota counts them.
	Trees, Entries, Bytes int64
	FileBytes             int64
}

// NewReader reads the header. Errors name r, if it has a name as a file does.
func NewReader(r io.Reader) (*Reader, error) {
	in := &Reader{r: r, name: "the backup"}
	if file, ok := r.(interface{ Name() string }); ok {
		in.name = file.Name()
	}
	start := make([]byte, len(magic))
	if err := in.fill(start); string(start[:in.read]) != magic[:in.read] {
		return nil, in.damaged("it does not begin as a Lattice backup does; if it is compressed, decompress it first")
	} else if err != nil {
		return nil, err
	}

	kind, b, err := in.frame(nil)
	if err != nil {
		return nil, err
	}
	var version uint32
	if kind == headerFrame && len(b) >= 4 {
		version = binary.LittleEndian.Uint32(b)
	}
	if version > format {
		return nil, fmt.Errorf("%w: %s is in format %d, and this version of Lattice reads up to %d", fault.ErrNewerFormat, in.name, version, format)
	}
	if version != format || len(b) < headerSize {
		return nil, in.damaged("it has no header")
	}
	stamp := expiry.Stamp{Time: int64(binary.LittleEndian.Uint64(b[4:])), Wall: int64(binary.LittleEndian.Uint64(b[12:]))}
	if !in.checker.begin(Header{stamp, string(b[headerSize:])}) {
		return nil, in.damaged("its header is malformed")
	}
	return in, nil
}

// Summary is of the whole backup once Verify or Restore has returned nil.
func (in *Reader) Summary() Summary {
	s := in.checker.found
	s.FileBytes = in.read
	return s
}

// Verify reads to the end.
func (in *Reader) Verify(ctx context.Context) (err error) {
	var run []byte
	for more := true; more; {
		run, more, err = in.appendPairs(ctx, run[:0])
	}
	return err
}

// appendPairs appends the pairs of the next frame. There is no more at the end, or after an error.
func (in *Reader) appendPairs(ctx context.Context, run []byte) (_ []byte, more bool, _ error) {
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	kind, longer, err := in.frame(run)
	if err != nil {
		return nil, false, err
	}
	payload := longer[len(run):]
	if kind == endFrame && len(payload) == 0 {
		return run, false, in.end()
	}
	if kind != pairsFrame {
		return nil, false, in.damaged("a frame is out of place")
	}
	if err := in.checker.check(payload); err != nil {
		return nil, false, in.damaged(err.Error())
	}
	return longer, true, nil
}

func (in *Reader) end() error {
	if err := in.checker.end(); err != nil {
		return in.damaged(err.Error())
	}
	in.offset = in.read
	switch _, err := io.ReadFull(in.r, make([]byte, 1)); {
	case err == nil:
		return in.damaged("something follows its end")
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

// frame appends the payload of the next.
func (in *Reader) frame(dst []byte) (kind byte, _ []byte, _ error) {
	in.offset = in.read
	var prefix [framePrefixSize]byte
	if err := in.fill(prefix[:]); err != nil {
		return 0, nil, err
	}
	length := binary.LittleEndian.Uint32(prefix[1:])
	if length > maxPayloadSize {
		return 0, nil, in.damaged("a frame is too long")
	}
	size := int(length)
	dst = slices.Grow(dst, size+checksumSize)
	rest := dst[len(dst):][:size+checksumSize]
	if err := in.fill(rest); err != nil {
		return 0, nil, err
	}
	in.checksum = crc32.Update(crc32.Update(in.checksum, castagnoli, prefix[:]), castagnoli, rest[:size])
	if in.checksum != binary.LittleEndian.Uint32(rest[size:]) {
		return 0, nil, in.damaged("a checksum is wrong")
	}
	return prefix[0], dst[:len(dst)+size], nil
}

func (in *Reader) fill(b []byte) error {
	n, err := io.ReadFull(in.r, b)
	if in.read += int64(n); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return in.damaged(fmt.Sprintf("it is cut short, after %d bytes", in.read))
	}
	return err
}

func (in *Reader) damaged(why string) error {
	return fmt.Errorf("%w: %s, offset %d: %s", fault.ErrCorrupt, in.name, in.offset, why)
}
