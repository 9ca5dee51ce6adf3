package lattice

import (
	"context"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/valid"
)

// RequestMemory is how long the outcome of a write that has a [RequestID] is remembered.
const RequestMemory = commit.Remembered // 10 minutes

// RequestID makes a write safe to repeat. The id is stored with the write, and so is its result.
// For [RequestMemory], through restarts too, a call with the same id to a tree of the same name
// writes nothing and returns that result, whatever its conditions and the caps would now say.
// If the first attempt is still under way, it waits for that.
//
// Failures are not remembered, since they wrote nothing. To give an id to a different call, or
// to one with other keys, is an error. The empty id is none.
func RequestID(id string) WriteOption { return WriteOption{requestID: id} }

// A fingerprint tells a retry from another call that has been given its id. It leaves out the
// values, which a retry may have encoded afresh.
type fingerprint struct {
	xxhash.Digest
	reader batch.Reader
}

func (f *fingerprint) add(parts ...string) {
	for _, part := range parts {
		var size [8]byte
		binary.LittleEndian.PutUint64(size[:], uint64(len(part)))
		_, _ = f.Write(size[:]) // A digest cannot fail.
		_, _ = f.WriteString(part)
	}
}

func (f *fingerprint) addWrite(w *commit.Write) {
	if w.Terms != nil {
		for _, g := range w.Terms.Guards {
			f.add("if", g.Key) // A retry may have read the version again.
		}
	}
	for i := range w.Len() {
		op := f.reader.At(w, i)
		if f.add("0123"[op.Kind:][:1], op.Key); op.Kind == batch.DeleteRange {
			f.add(string(op.Value))
		}
	}
}

// once makes a call, unless its request's id says that it has been made. The call must give the
// claim, which is nil if there is no id, to its last write.
func (db *DB) once(
	ctx context.Context, h *commit.Handle, o WriteOption,
	describe func(*fingerprint), call func(*commit.Claim) (commit.Outcome, error),
) (commit.Outcome, error) {
	switch {
	case o.requestID == "":
		return call(nil)
	case len(o.requestID) > MaxNameSize:
		return commit.Outcome{}, valid.TooLarge("a request's id", len(o.requestID), "bytes", MaxNameSize)
	}
	if err := db.usable(ctx); err != nil {
		return commit.Outcome{}, err
	}
	var f fingerprint
	f.Reset()
	describe(&f)
	claim, outcome, err := db.pipeline.Claim(ctx, h, o.requestID, f.Sum64(), o.noWait)
	if claim == nil {
		return outcome, public(err)
	}
	defer db.pipeline.Release(claim)
	return call(claim)
}

// number reads the start of a result.
func number(result []byte) int64 {
	if len(result) < 8 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(result))
}
