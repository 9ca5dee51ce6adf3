package wal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// A segment is a run of frames, one for each record. Integers are little-endian.
//
//	0      8          16       20           24           28
//	| salt | position | length | record CRC | header CRC | record ...
//
// The salt is drawn afresh each time a file is used and is part of its name,
// so frames left by an earlier use of a recycled file are never taken for
// current ones.
const headerSize = 28

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

func appendFrame(dst []byte, salt uint64, at Position, record []byte) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint64(dst, salt)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(at))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(record)))
	dst = binary.LittleEndian.AppendUint32(dst, checksum(record))
	dst = binary.LittleEndian.AppendUint32(dst, checksum(dst[start:]))
	return append(dst, record...)
}

// parseHeader returns the position in the frame header that begins b, if there
// is a sound one with this salt.
func parseHeader(b []byte, salt uint64) (Position, bool) {
	if len(b) < headerSize ||
		binary.LittleEndian.Uint64(b) != salt ||
		binary.LittleEndian.Uint32(b[24:]) != checksum(b[:24]) {
		return 0, false
	}
	return Position(binary.LittleEndian.Uint64(b[8:])), true
}

// frameSize returns the length of the frame that a sound header begins.
func frameSize(header []byte) int64 {
	return headerSize + int64(binary.LittleEndian.Uint32(header[16:]))
}

// parseFrame returns the record that begins b, if it is whole and is the one
// expected.
func parseFrame(b []byte, salt uint64, want Position) ([]byte, bool) {
	if at, ok := parseHeader(b, salt); !ok || at != want {
		return nil, false
	}
	end := frameSize(b)
	if end > int64(len(b)) {
		return nil, false
	}
	record := b[headerSize:end]
	return record, checksum(record) == binary.LittleEndian.Uint32(b[20:])
}

// laterFrame finds, in b, the rest of a segment, the header of a frame that comes
// after a position. That proves that the record at the position was once durable,
// since a frame is written only after the one before it has been synced. The
// pieces of one frame prove nothing, in whatever order they reached the disk.
func laterFrame(b []byte, salt uint64, at Position) (_ frameAt, found bool) {
	mark := binary.LittleEndian.AppendUint64(nil, salt)
	for offset := 0; ; offset++ {
		i := bytes.Index(b[offset:], mark)
		if i < 0 {
			return frameAt{}, false
		}
		offset += i
		if later, ok := parseHeader(b[offset:], salt); ok && later > at {
			return frameAt{later, int64(offset)}, true
		}
	}
}
