package web

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/spell"
	"github.com/lattice-kv/lattice/internal/wire"
)

type batchJSON struct {
	Ops []opJSON `json:"ops"`
}

type opJSON struct {
	Op string `json:"op"`
	pairJSON
	TTL       *string `json:"ttl"`
	IfVersion *string `json:"if_version"`
	IfAbsent  bool    `json:"if_absent"`
}

type versionJSON struct {
	// A batch that wrote nothing may have none.
	Version string `json:"version,omitempty"`
}

var opKinds = map[string]pb.Op_Kind{"": pb.Op_KIND_SET, "set": pb.Op_KIND_SET, "delete": pb.Op_KIND_DELETE, "check": pb.Op_KIND_CHECK}

func batch(c *call) error {
	r := &pb.SetManyAtomicRequest{Tree: c.tree, Options: c.options()}
	r.Options.Ttl = wire.Duration(c.query.ttl())
	hold := c.treeHold()
	defer hold.Release()
	data, err := c.readBody(jsonFormat, hold.Take)
	if err != nil {
		return err
	}
	b, err := decodeBatch(c.ctx, data, hold.Take)
	if err != nil {
		return err
	} else if b.Ops == nil {
		return invalid(`a batch needs "ops"`)
	}
	r.Ops = make([]*pb.Op, len(b.Ops))
	for i := range b.Ops {
		if r.Ops[i], err = b.Ops[i].convert(); err != nil {
			return fmt.Errorf("%w (in ops[%d])", err, i)
		}
	}
	return c.answer("SetManyAtomic", r, func(reply proto.Message) ([]byte, error) {
		var out versionJSON
		if v := reply.(*pb.WriteResponse).Version; v != nil {
			out.Version = wire.FromVersion(v).String()
		}
		return encodeJSON(out)
	})
}

func (o *opJSON) convert() (_ *pb.Op, err error) {
	kind, known := opKinds[o.Op]
	if !known {
		return nil, invalid("an op is set, delete or check, and not %.20q", o.Op)
	}
	op := &pb.Op{Kind: kind}
	if op.Key, err = fromTextOrBytes("key", o.Key, o.KeyBase64); err != nil {
		return nil, err
	}
	if op.IfVersion, err = o.condition(); err != nil {
		return nil, err
	}
	if kind != pb.Op_KIND_SET {
		if o.Value != nil || o.ValueBase64 != nil || o.TTL != nil {
			return nil, invalid("a %s has no value or ttl", o.Op)
		}
		return op, nil
	}
	if o.TTL != nil {
		ttl, err := spell.ParseTTL(*o.TTL)
		if err != nil {
			return nil, invalid("the ttl cannot be %.100q: %v", *o.TTL, err)
		}
		op.Ttl = wire.Duration(ttl)
	}
	op.Value, err = fromTextOrBytes("value", o.Value, o.ValueBase64)
	return op, err
}

func (o *opJSON) condition() (*pb.Version, error) {
	switch {
	case o.IfVersion != nil && o.IfAbsent:
		return nil, invalid("give if_version or if_absent, and not both")
	case o.IfVersion != nil:
		return parseVersion(*o.IfVersion)
	case o.IfAbsent:
		return &pb.Version{}, nil
	case o.Op == "check":
		return nil, invalid("a check needs if_version or if_absent")
	}
	return nil, nil
}
