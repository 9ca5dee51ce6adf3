package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
)

// The key shapes.
const (
	randomKeys = "random" // 16 hashed bytes
	textKeys   = "text"   // a path with a long shared prefix and a hashed tail
	sortedKeys = "sorted" // the index, then 8 hashed bytes
)

// shape is the kind of keys and the size of values in a case.
type shape struct {
	Keys       string
	ValueBytes int
}

func (s shape) valueSize() string {
	if s.ValueBytes < kib {
		return fmt.Sprintf("%d B", s.ValueBytes)
	}
	return fmt.Sprintf("%d KiB", s.ValueBytes/kib)
}

// entryBytes is the size of a key and its value.
func (s shape) entryBytes() int64 {
	g := generator{shape: s}
	return int64(len(g.key(0)) + s.ValueBytes)
}

// generator makes entry i of a shape from i alone, so that a reader can name
// any key that was written. It is for one goroutine.
type generator struct {
	shape shape
	chunk strings.Builder
}

const (
	hashedKeyBytes = 16
	maxKeyBytes    = 64
	keyChunkBytes  = 4 * kib
)

// key returns the i'th key. Keys are cut from shared chunks that are never
// rewritten: they are ordinary immutable strings without an allocation each.
func (g *generator) key(i int64) string {
	if g.chunk.Cap()-g.chunk.Len() < maxKeyBytes {
		g.chunk.Reset()
		g.chunk.Grow(keyChunkBytes)
	}
	start := g.chunk.Len()
	tail := hashedKey(i)
	switch g.shape.Keys {
	case sortedKeys:
		binary.BigEndian.PutUint64(tail[:], uint64(i))
	case textKeys:
		g.chunk.WriteString(textPrefixes[binary.BigEndian.Uint64(tail[8:])%uint64(len(textPrefixes))])
		raw := [8]byte(tail[:8])
		hex.Encode(tail[:], raw[:])
	}
	g.chunk.Write(tail[:])
	return g.chunk.String()[start:]
}

// hashedKey returns the bytes of the i'th random key.
func hashedKey(i int64) (key [hashedKeyBytes]byte) {
	first := mix(uint64(i))
	binary.BigEndian.PutUint64(key[:8], first)
	binary.BigEndian.PutUint64(key[8:], mix(first))
	return key
}

// value returns the i'th value. It is shared and must not be modified.
func (g *generator) value(i int64) []byte {
	size := int64(g.shape.ValueBytes)
	start := i * size % (valuePoolBytes - size)
	return valuePool()[start : start+size : start+size]
}

// mix is SplitMix64's output function. It is a bijection, so distinct indexes
// give distinct keys.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

var textPrefixes = func() (prefixes []string) {
	for tenant := range 12 {
		for _, region := range []string{"ap-east-1", "eu-west-1", "us-east-1", "us-west-2"} {
			for _, service := range []string{"billing", "catalog", "gateway", "reports", "storage", "tracing"} {
				prefixes = append(prefixes, fmt.Sprintf("tenants/acme-%04d/%s/%s/events/", tenant, region, service))
			}
		}
	}
	return prefixes
}()

const valuePoolBytes = 4 * mib

// valuePool compresses to about half, as db_bench's does: each 100 bytes are
// 50 random ones, twice.
var valuePool = sync.OnceValue(func() []byte {
	random := rand.NewChaCha8([32]byte{})
	var piece [50]byte
	pool := make([]byte, 0, valuePoolBytes+2*len(piece))
	for len(pool) < valuePoolBytes {
		_, _ = random.Read(piece[:]) // never fails
		pool = append(append(pool, piece[:]...), piece[:]...)
	}
	return pool
})
