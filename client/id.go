package client

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"sync/atomic"
	"time"
)

// sortable is base 64 that keeps the order of what it encodes.
var sortable = base64.NewEncoding("-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz")

// An idSource makes request ids. They rise with time, so that the server appends them to its index:
//
//	seconds (4) | client (8) | counter (6)
type idSource struct {
	client [8]byte
	count  atomic.Uint64
}

func newIDSource() *idSource {
	s := new(idSource)
	_, _ = rand.Read(s.client[:]) // It cannot fail.
	return s
}

func (s *idSource) next(now time.Time) string {
	var (
		id   [18]byte
		text [24]byte
	)
	binary.BigEndian.PutUint32(id[:], uint32(now.Unix()))
	binary.BigEndian.PutUint64(id[10:], s.count.Add(1))
	copy(id[4:], s.client[:])
	sortable.Encode(text[:], id[:])
	return string(text[:])
}
