package commit

import (
	"cmp"
	"iter"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/usage"
	"github.com/lattice-kv/lattice/wal"
)

// A Write is one batch for one tree, or that tree's slice of a batch for several.
type Write struct {
	// Op is the batch, unless Ops is set. The ops' trees and deadlines are filled in.
	Op  batch.Op
	Ops batch.Ops
	// Cost is the batch.Cost of all of it.
	Cost int64
	// Terms is nil unless it depends on what the tree holds.
	Terms *decide.Terms
	// Claim is that of its request's id, if it has one.
	Claim  *Claim
	Effect Effect
	// HasTypes says that some sets are of CRDTs' states, which an editor must turn into heads.
	HasTypes bool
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

// An Outcome is what a successful write did.
type Outcome struct {
	// Clock is that of its version, or zero if it wrote nothing.
	Clock uint64
	// Result is its editor's, or else its claim's.
	Result []byte
}

// A Receipt is an outcome, and where the time went.
type Receipt struct {
	Outcome
	// Tree is the name of the tree that took it, if that exists.
	Tree   string
	Queued time.Duration
	// Flush is that of its group, or zero if another of its tree's writes reports it.
	Flush time.Duration
}

// A request is a write whose caller is in Submit. A batch for several trees is a list of them,
// one for each slice. The first stands for all: it has the ticket, the charge and the answer.
type request struct {
	write  Write
	handle *Handle // by which the caller knows the tree
	next   *request
	rank   uint16        // among the slices; zero if there are no others
	scene  *decide.Scene // nil until it is first needed
	// Before read, all records were visible when its terms were last rehearsed.
	read   wal.Position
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
	taken        bool // the committer has had some of it
	onlyRead     bool // its terms left nothing to write, which is so only once the writes before it are durable

	// Guarded by the pipeline's copying mutex.
	decided   bool
	idle      bool  // there is nothing to log
	verdict   error // of its terms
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

func (r *request) caller() caller { return caller{r.handle.Name, r.tree, r.tree.tenant} }

// slices yields it and those that follow.
func (r *request) slices() iter.Seq[*request] {
	return func(yield func(*request) bool) {
		for s := r; s != nil && yield(s); {
			s = s.next
		}
	}
}

// A load is what all the slices of a batch come to.
type load struct {
	ops   int
	cost  int64
	grows bool
}

func (r *request) load() (l load) {
	for s := range r.slices() {
		l = load{l.ops + s.Len(), l.cost + s.write.Cost, l.grows || s.write.Effect == Creates}
	}
	if c := r.write.Claim; c != nil {
		l.cost += c.size()
	}
	return l
}

// size returns the bytes of its keys and values.
func (l load) size() int64 { return batch.Size(l.ops, l.cost) }

func (l load) rates() quota.Charge { return quota.Charge{int64(l.ops), l.size()} }

// Len and Read make a Write the batch.Ops that its caller asked for.
func (w *Write) Len() int {
	if w.Ops == nil {
		return 1
	}
	return w.Ops.Len()
}

// Read implements batch.Ops.
func (w *Write) Read(i int, op *batch.Op) {
	if w.Ops == nil {
		*op = w.Op
	} else {
		w.Ops.Read(i, op)
	}
}

func (w *Write) edited() bool { return w.Terms != nil && w.Terms.Editor != nil }

// Len and Read make a request the batch.Ops of its tree, as they were last decided.
func (r *request) Len() int { return r.write.Len() }

func (r *request) Read(i int, op *batch.Op) {
	if r.write.edited() {
		*op = r.scene.Ops[i]
	} else {
		r.write.Read(i, op)
	}
	if op.Tree == 0 {
		op.Tree, op.TTL = r.tree.id(), cmp.Or(op.TTL, r.ttl)
	}
	if r.rank != 0 && op.Kind == batch.Set {
		op.Clock = batch.Ranked(r.rank)
	}
	if r.born != 0 && op.Kind == batch.Set && op.TTL > 0 {
		op.Deadline = expiry.Deadline(r.born, op.TTL)
	}
}

// logged is a request's ops, and then those that its editor has added.
type logged struct{ *request }

func (l logged) Len() int {
	if l.write.edited() {
		return len(l.scene.Ops)
	}
	return l.write.Len()
}
