package commit

import (
	"cmp"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/usage"
)

// A Write is one batch for one tree.
type Write struct {
	// Op is the batch, unless Ops is set. The ops' trees and deadlines are filled in.
	Op  batch.Op
	Ops batch.Ops
	// Cost is the batch.Cost of all of it.
	Cost   int64
	Effect Effect
	// TTL is that of the ops that have none, and otherwise they get their tree's.
	// HasTTLs says that some may have their own.
	TTL     time.Duration
	HasTTLs bool
	NoWait  bool
	// Patient exempts it from every budget and timeout, so that once it is
	// sequenced its caller learns the true outcome.
	Patient bool
	// Bulk says that it is a chunk of a long job, which yields to live writes.
	Bulk bool
	// Divisible says that it is several writes, which need not pass a rate together.
	Divisible bool

	// If either is set, there are no ops.
	cursor *cursorChange
	change change
}

// control reports whether it is a change to cursors or settings. No flood, gate or
// rate holds those up.
func (w *Write) control() bool { return w.cursor != nil || w.change != nil }

// Effect is what a write does to the existence of its tree.
type Effect uint8

// The effects. Only a write that Creates can take up more space.
const (
	Keeps Effect = iota
	Creates
)

// A Receipt says where the time of a successful write went.
type Receipt struct {
	// Tree is the name of the tree that took it, if that exists.
	Tree   string
	Queued time.Duration
	// Flush is that of its group, or zero if another of its tree's writes reports it.
	Flush time.Duration
}

// A request is a write whose caller is in Submit.
type request struct {
	write  Write
	name   string // that the caller knows the tree by
	usage  usage.Write
	answer chan error // gets one value for each attempt, unless the caller leaves first
	call   admit.Call // guarded by the pipeline's mutex
	attempt
}

// An attempt is one stay of a request in the queue.
type attempt struct {
	tree   *tree
	ticket admit.Ticket[*request]

	// Guarded by the pipeline's mutex.
	stage        stage
	charge       charge
	pace         time.Duration
	slot         int   // its place in the flight, once sequenced
	result       error // its answer, if the group succeeds; with one, nothing of it is applied
	receipt      Receipt
	reportsFlush bool

	// Guarded by the pipeline's copying mutex.
	cursor    batch.Cursor
	firstPart uint64        // the id of its first fragment, if it has any
	ttl       time.Duration // of the ops that have none
	born      int64         // when its TTLs began to run; zero if it has none
}

type stage uint8

const (
	queued    stage = iota // leaving now means that nothing is written
	sequenced              // it will land if the log ever works again, unless it has a result
	answered
)

func (r *request) caller() caller { return caller{r.name, r.tree, r.tree.tenant} }

// size returns the bytes of its keys and values.
func (r *request) size() int64 { return batch.Size(r.Len(), r.write.Cost) }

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
	if op.Tree = r.tree.id(); r.born != 0 && op.Kind == batch.Set {
		op.Deadline = expiry.Deadline(r.born, cmp.Or(op.TTL, r.ttl))
	}
	return op
}
