package web

import (
	"fmt"
	"net/http"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/wire"
)

var valueFormat = format{"a value", lattice.MaxValueSize, 1}

// keyOr takes a key from the query, for clients that would clean it in a path.
func keyOr(keyed, otherwise func(*call) error) func(*call) error {
	return func(c *call) error {
		key, given := c.query.lookup("key")
		if !given {
			return otherwise(c)
		}
		c.path, c.key = keyPath, key
		return keyed(c)
	}
}

func needKey(*call) error { return invalid("name a key, as keys/KEY or keys?key=KEY") }

func getKey(c *call) error {
	reply, err := invoke[*pb.GetResponse](c, "Get", &pb.GetRequest{Tree: c.tree, Key: wire.Key(c.key), Snapshot: c.query.text("snapshot")})
	if err != nil {
		return err
	}
	e, h := reply.Entry, c.w.Header()
	if e.Type != pb.Type_TYPE_BYTES {
		return fmt.Errorf("%w: key %.100q holds a %s, which /v1/rpc/Get reads", lattice.ErrWrongType, c.key, typeName(e.Type))
	}
	version := wire.FromVersion(e.Version)
	tag := etag(version)
	if tags := c.r.Header[ifMatch]; tags != nil && !matches(tags, tag) {
		return &lattice.MismatchError{Tree: c.tree, Key: c.key, Current: version}
	}
	unchanged := matches(c.r.Header[ifNoneMatch], tag)
	if size := int64(len(e.Value)); size > intake.Free && !unchanged && c.r.Method != http.MethodHead {
		hold := c.replyHold()
		defer hold.Release()
		if err := hold.Try(size); err != nil {
			return err
		}
	}
	if h["Etag"] = []string{tag}; e.Ttl != nil {
		h.Set("Lattice-TTL-Seconds", strconv.FormatFloat(seconds(e.Ttl), 'f', -1, 64))
	}
	if unchanged {
		c.start(http.StatusNotModified, typeBytes)
	} else {
		c.send(http.StatusOK, typeBytes, e.Value)
	}
	return nil
}

func putKey(c *call) (err error) {
	r := &pb.SetRequest{Tree: c.tree, Key: wire.Key(c.key), Options: c.options()}
	r.Options.Ttl = wire.Duration(c.query.ttl())
	if r.IfVersion, err = conditionOf(c.r.Header); err != nil {
		return err
	}
	hold := c.treeHold()
	defer hold.Release()
	if r.Value, err = c.readBody(valueFormat, hold.Take); err != nil {
		return err
	}
	return c.writeKey("Set", r)
}

func deleteKey(c *call) error {
	condition, err := conditionOf(c.r.Header)
	if err != nil {
		return err
	}
	return c.writeKey("Delete", &pb.DeleteRequest{Tree: c.tree, Key: wire.Key(c.key), Options: c.options(), IfVersion: condition})
}

func (c *call) writeKey(method string, request proto.Message) error {
	reply, err := invoke[*pb.WriteResponse](c, method, request)
	if err != nil {
		return err
	}
	if reply.Version != nil {
		c.w.Header().Set("Etag", etag(wire.FromVersion(reply.Version)))
	}
	c.start(http.StatusNoContent, nil)
	return nil
}

// treeHold is for a write's body, so that a flood of one tree leaves room for the others.
func (c *call) treeHold() *intake.Hold {
	return c.cfg.Intake.Hold(intake.Party{Tenant: c.caller.Tenant, Lane: c.tree})
}
