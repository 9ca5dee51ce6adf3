package service

import (
	"sync"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

// largeWrite is the size of each of a Writer's buffers, which grow to take one that is larger.
const largeWrite = 256 << 10

func isLarge(write *pb.WriteRequest_Write) bool {
	size := 0
	for _, e := range write.Entries {
		size += len(e.Key) + len(e.Value) + wire.ElementBytes
	}
	return size > largeWrite
}

// A backlog keeps requests counted while a Writer has copies of their large writes.
type backlog struct {
	mu      sync.Mutex
	durable int64
	last    int64 // the number that the last of waiting waits for
	waiting []pending
}

type pending struct {
	number  int64
	release func()
}

// until releases a request once a write is durable, unless an earlier request waits for that one.
func (b *backlog) until(number int64, release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if number <= max(b.durable, b.last) {
		release()
		return
	}
	b.waiting, b.last = append(b.waiting, pending{number, release}), number
}

func (b *backlog) settle(durable int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.durable = max(b.durable, durable); len(b.waiting) > 0 && b.waiting[0].number <= durable; b.waiting = b.waiting[1:] {
		b.waiting[0].release()
	}
}
