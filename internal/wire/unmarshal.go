package wire

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

// Unmarshal decodes a request, and drops the fields that it does not know.
//
// The generated decoder makes three allocations for each entry, which costs more than to store it.
// So keys and values are cut from the encoded request, which must then stay as it is. All else is
// left to that decoder.
func Unmarshal(encoded []byte, into proto.Message) (err error) {
	var d decoder
	switch r := into.(type) {
	case *pb.SetManyRequest:
		r.Entries, err = d.entries(encoded, r, 2)
	case *pb.BulkLoadRequest:
		r.Entries, err = d.entries(encoded, r, 2)
	case *pb.WriteRequest:
		err = eachOf(encoded, r, 2, func(b []byte) (err error) {
			w := d.writes.next()
			w.Entries, err = d.entries(b, w, 1)
			r.Writes = append(r.Writes, w)
			return err
		})
	default:
		err = merge(encoded, into)
	}
	if err != nil {
		return fmt.Errorf("%w: the request cannot be decoded: %w", lattice.ErrInvalid, err)
	}
	return nil
}

func merge(b []byte, into proto.Message) error {
	return proto.UnmarshalOptions{DiscardUnknown: true, Merge: true}.Unmarshal(b, into)
}

// eachOf decodes a message, but passes the elements of one list to each.
func eachOf(b []byte, into proto.Message, list protowire.Number, each func([]byte) error) (err error) {
	for len(b) > 0 && err == nil {
		number, content, size := cut(b)
		if number == list {
			err = each(content)
		} else {
			err = merge(b[:size], into)
		}
		b = b[size:]
	}
	return err
}

// cut returns the size of the first field and, if that is of bytes, its number and content. What is
// malformed is all one field.
func cut(b []byte) (_ protowire.Number, content []byte, size int) {
	if number, kind, tag := protowire.ConsumeTag(b); tag > 0 && kind == protowire.BytesType {
		if content, n := protowire.ConsumeBytes(b[tag:]); n > 0 {
			return number, content[:len(content):len(content)], tag + n
		}
	}
	if _, _, size = protowire.ConsumeField(b); size < 0 {
		size = len(b)
	}
	return 0, nil, size
}

type decoder struct {
	writes slab[pb.WriteRequest_Write]
	memory slab[pb.Entry]
	lists  []*pb.Entry // one after another
}

func (d *decoder) entries(b []byte, into proto.Message, list protowire.Number) ([]*pb.Entry, error) {
	first := len(d.lists)
	err := eachOf(b, into, list, func(b []byte) (err error) {
		e := d.memory.next()
		for d.lists = append(d.lists, e); len(b) > 0 && err == nil; {
			number, content, size := cut(b)
			switch number {
			case 1:
				e.Key = content
			case 2:
				e.Value = content
			default:
				err = merge(b[:size], e)
			}
			b = b[size:]
		}
		return err
	})
	return d.lists[first:len(d.lists):len(d.lists)], err
}

// A slab allocates many at a time.
type slab[T any] struct {
	free []T
	made int
}

func (s *slab[T]) next() (item *T) {
	if len(s.free) == 0 {
		s.free = make([]T, min(max(s.made, 4), 128))
		s.made += len(s.free)
	}
	item, s.free = &s.free[0], s.free[1:]
	return item
}
