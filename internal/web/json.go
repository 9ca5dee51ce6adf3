package web

import (
	"bytes"
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/entryjson"
	"github.com/lattice-kv/lattice/internal/wire"
)

// An object is one line of a reply. Clients rely on these: add fields, but do not rename or remove any.
type object interface {
	entryJSON | pageJSON | countJSON | versionJSON | stateJSON | problemJSON | errorLineJSON
}

func encodeJSON[T object](objects ...T) ([]byte, error) {
	var lines bytes.Buffer
	e := json.NewEncoder(&lines)
	e.SetEscapeHTML(false) // A link's & has to be fit to paste.
	for i := range objects {
		if err := e.Encode(&objects[i]); err != nil {
			return nil, err
		}
	}
	return lines.Bytes(), nil
}

type (
	pairJSON  = entryjson.Pair
	entryJSON = entryjson.Entry
)

func textOrBytes(b []byte) (*string, []byte) { return entryjson.TextOrBytes(wire.FromKey(b)) }

func fromTextOrBytes(name string, text *string, b []byte) ([]byte, error) {
	b, err := entryjson.FromTextOrBytes(name, text, b)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return b, nil
}

func entryOf(e *pb.Entry) entryJSON { return entryjson.Of(wire.FromEntry(e), time.Now()) }

func typeName(t pb.Type) string { return entryjson.TypeName(crdt.Type(t)) }

func seconds(d *durationpb.Duration) float64 { return entryjson.Seconds(d.AsDuration()) }
