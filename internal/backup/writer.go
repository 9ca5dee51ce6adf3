package backup

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
)

// maxWriteBytes lets a file that is written back as it grows do that in steps which hardly delay a log's sync.
const maxWriteBytes = 128 << 10

// A writer gathers one frame at a time.
type writer struct {
	w        io.Writer
	frame    []byte // its prefix is filled in last
	checksum uint32
}

func newWriter(w io.Writer, h Header) (*writer, error) {
	if _, err := io.WriteString(w, magic); err != nil {
		return nil, err
	}
	b := binary.LittleEndian.AppendUint32(make([]byte, framePrefixSize), format)
	b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, uint64(h.Stamp.Time)), uint64(h.Stamp.Wall))
	out := &writer{w: w, frame: append(b, h.Tenant...)}
	return out, out.writeFrame(headerFrame)
}

// add returns its copy of the key, which may be changed until the next call.
func (w *writer) add(key, stored []byte) []byte {
	w.frame = appendPair(w.frame, key, stored)
	return w.frame[len(w.frame)-len(stored)-len(key):][:len(key)]
}

// full reports whether flush must come before another add.
func (w *writer) full() bool { return len(w.frame) >= frameBytes }

func (w *writer) flush() error {
	if len(w.frame) == framePrefixSize {
		return nil
	}
	return w.writeFrame(pairsFrame)
}

func (w *writer) end() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.writeFrame(endFrame)
}

func (w *writer) writeFrame(kind byte) error {
	w.frame[0] = kind
	binary.LittleEndian.PutUint32(w.frame[1:], uint32(len(w.frame)-framePrefixSize))
	w.checksum = crc32.Update(w.checksum, castagnoli, w.frame)
	w.frame = binary.LittleEndian.AppendUint32(w.frame, w.checksum)
	for piece := range slices.Chunk(w.frame, maxWriteBytes) {
		if _, err := w.w.Write(piece); err != nil {
			return err
		}
	}
	w.frame = w.frame[:framePrefixSize]
	return nil
}
