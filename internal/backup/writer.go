package backup

import (
	"encoding/binary"
	"hash/crc32"
	"io"
)

// A writer gathers one frame at a time, and writes each in one call.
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
	_, err := w.w.Write(w.frame)
	w.frame = w.frame[:framePrefixSize]
	return err
}
