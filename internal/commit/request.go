package commit

import (
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
)

// A Write is one batch for one tree.
type Write struct {
	// Op is the batch, unless Ops is set. The ops' trees are filled in.
	Op  batch.Op
	Ops batch.Ops
	// Cost is the batch.Cost of all of it.
	Cost   int64
	Effect Effect
	NoWait bool
	// Patient exempts it from every budget and timeout, so that once it is
	// sequenced its caller learns the true outcome.
	Patient bool

	cursor *cursorChange // if set, there are no ops
}

// Effect is what a write does to the existence of its tree.
type Effect uint8

// The effects. Only a write that Creates can take up more space.
const (
	Keeps Effect = iota
	Creates
	Drops
)

// A Receipt says where the time of a successful write went.
type Receipt struct {
	Queued time.Duration
	// Flush is that of its group, or zero if another of its tree's writes reports it.
	Flush time.Duration
}

// A request is a write whose caller is in Submit.
type request struct {
	write  Write
	tree   *tree
	ticket admit.Ticket[*request]
	answer chan error // gets one value, unless the caller leaves first

	// Guarded by the pipeline's mutex.
	stage        stage
	call         admit.Call
	pace         time.Duration
	slot         int   // its place in the flight, once sequenced
	result       error // its answer, if the group succeeds
	receipt      Receipt
	reportsFlush bool

	// Guarded by the pipeline's copying mutex.
	cursor    batch.Cursor
	firstPart uint64 // the id of its first fragment, if it has any
}

type stage uint8

const (
	queued    stage = iota // leaving now means that nothing is written
	sequenced              // it will land if the log ever works again
	answered
)

// Len and At make a request the batch.Ops of its write.
func (r *request) Len() int {
	if r.write.Ops == nil {
		return 1
	}
	return r.write.Ops.Len()
}

func (r *request) At(i int) batch.Op {
	op := r.write.Op
	if r.write.Ops != nil {
		op = r.write.Ops.At(i)
	}
	op.Tree = r.tree.id()
	return op
}
