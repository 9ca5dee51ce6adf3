package wire

import (
	"math"
	"time"
	"unsafe"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/crdt"
)

// Each function that is named for a message makes one, and its From function is the inverse.
// Keys and values are shared and not copied, so neither side may be changed afterwards.

// Key returns the bytes of a key.
func Key(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }

// FromKey is the inverse of Key.
func FromKey(key []byte) string { return unsafe.String(unsafe.SliceData(key), len(key)) }

// Each converts a list.
func Each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// Duration leaves zero unset. The inverse is its AsDuration.
func Duration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// Version leaves the zero version unset.
func Version(v lattice.Version) *pb.Version {
	if v.IsZero() {
		return nil
	}
	return Condition(v)
}

// Condition is Version, but is always set.
func Condition(v lattice.Version) *pb.Version { return &pb.Version{Clock: v.Clock, Origin: v.Origin} }

// FromVersion is the inverse of both.
func FromVersion(v *pb.Version) lattice.Version {
	return lattice.Version{Clock: v.GetClock(), Origin: v.GetOrigin()}
}

// Range leaves the whole range unset.
func Range(r lattice.Range) *pb.Range {
	if r == (lattice.Range{}) {
		return nil
	}
	return &pb.Range{Prefix: Key(r.Prefix), From: Key(r.From), To: Key(r.To), Reverse: r.Reverse}
}

// FromRange is the inverse of Range.
func FromRange(r *pb.Range) lattice.Range {
	return lattice.Range{Prefix: FromKey(r.GetPrefix()), From: FromKey(r.GetFrom()), To: FromKey(r.GetTo()), Reverse: r.GetReverse()}
}

// Entry converts an entry.
func Entry(e lattice.Entry) *pb.Entry { return Entries([]lattice.Entry{e})[0] }

// Entries is Entry for many, in few allocations.
func Entries(entries []lattice.Entry) []*pb.Entry {
	list, memory := make([]*pb.Entry, len(entries)), make([]pb.Entry, len(entries))
	for i := range entries {
		from, to := &entries[i], &memory[i]
		to.Key, to.Value, to.Ttl, to.Type, to.Version = Key(from.Key), from.Value, Duration(from.TTL), pb.Type(from.Type), Version(from.Version)
		list[i] = to
	}
	return list
}

// FromEntry is the inverse of Entry.
func FromEntry(e *pb.Entry) lattice.Entry {
	return lattice.Entry{
		Key: FromKey(e.GetKey()), Value: FromValue(e.GetValue()), TTL: e.GetTtl().AsDuration(),
		Type: FromType(e.GetType()), Version: FromVersion(e.GetVersion()),
	}
}

// FromValue returns a value that exists, and so is not nil.
func FromValue(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// FromType converts a type. One that is unknown stays so.
func FromType(t pb.Type) crdt.Type { return crdt.Type(narrow(int32(t))) }

func narrow(n int32) uint8 { return uint8(min(uint32(n), math.MaxUint8)) }

// Options converts a write's options.
func Options(opts []lattice.WriteOption) *pb.WriteOptions {
	ttl, noWait, divisible, id := lattice.WriteSettings(opts)
	return &pb.WriteOptions{Ttl: Duration(ttl), NoWait: noWait, Divisible: divisible, RequestId: id}
}

// FromOptions is the inverse of Options.
func FromOptions(o *pb.WriteOptions) []lattice.WriteOption {
	opts := [4]lattice.WriteOption{lattice.TTL(o.GetTtl().AsDuration()), lattice.RequestID(o.GetRequestId())}
	if o.GetNoWait() {
		opts[2] = lattice.NoWait()
	}
	if o.GetDivisible() {
		opts[3] = lattice.Divisible()
	}
	return opts[:]
}

// Op converts an op that is valid.
func Op(op lattice.Op) *pb.Op {
	to := &pb.Op{Kind: pb.Op_Kind(op.Kind), Tree: op.Tree, Key: Key(op.Key), Value: op.Value, Ttl: Duration(op.TTL)}
	if op.Conditional || !op.Version.IsZero() {
		to.IfVersion = Condition(op.Version)
	}
	return to
}

// FromOp is the inverse of Op.
func FromOp(op *pb.Op) lattice.Op {
	return lattice.Op{
		Kind: lattice.OpKind(narrow(int32(op.Kind))), Tree: op.Tree, Key: FromKey(op.Key), Value: op.Value, TTL: op.Ttl.AsDuration(),
		Conditional: op.IfVersion != nil, Version: FromVersion(op.IfVersion),
	}
}

// Delta converts a delta.
func Delta(kd lattice.KeyDelta) *pb.Delta {
	d := &kd.Delta
	to := &pb.Delta{Key: Key(kd.Key), Type: pb.Type(d.Type), Field: Key(d.Field), Remove: d.Remove, Value: d.Value, Amount: d.Amount}
	if d.State != nil {
		to.State = d.State.Encode()
	}
	return to
}

// FromDelta is the inverse of Delta.
func FromDelta(d *pb.Delta) (lattice.KeyDelta, error) {
	to := crdt.Delta{Type: FromType(d.Type), Field: FromKey(d.Field), Remove: d.Remove, Value: d.Value, Amount: d.Amount}
	if d.State != nil {
		state, err := crdt.Decode(d.State)
		if to.State = &state; err != nil {
			return lattice.KeyDelta{}, err
		}
	}
	return lattice.KeyDelta{Key: FromKey(d.Key), Delta: to}, nil
}

// Batch converts a batch of a feed.
func Batch(b lattice.Batch) *pb.Batch {
	return &pb.Batch{Version: Version(b.Version), Position: []byte(b.Position), Mutations: Each(b.Mutations, func(m lattice.Mutation) *pb.Mutation {
		to := &pb.Mutation{Kind: pb.Mutation_Kind(m.Kind), Range: Range(m.Range)}
		if m.Kind != lattice.MutationDeleteRange {
			to.Entry = Entry(lattice.Entry{Key: m.Key, Value: m.Value, TTL: m.TTL, Type: m.Type, Version: m.Version})
		}
		return to
	})}
}

// FromBatch is the inverse of Batch.
func FromBatch(b *pb.Batch) lattice.Batch {
	return lattice.Batch{Version: FromVersion(b.Version), Position: string(b.Position), Mutations: Each(b.Mutations, func(m *pb.Mutation) lattice.Mutation {
		e := FromEntry(m.Entry)
		to := lattice.Mutation{Kind: lattice.MutationKind(m.Kind), Key: e.Key, TTL: e.TTL, Type: e.Type, Version: e.Version, Range: FromRange(m.Range)}
		if to.Kind != lattice.MutationDeleteRange {
			to.Value = e.Value
		}
		return to
	})}
}
