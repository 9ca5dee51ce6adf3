package web

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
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

// pairJSON carries a key or value as a string if it is UTF-8, else in base64.
type pairJSON struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

func textOrBytes(b []byte) (*string, []byte) {
	if utf8.Valid(b) {
		return new(wire.FromKey(b)), nil
	}
	return nil, b
}

// fromTextOrBytes is the inverse, for a field that has a name.
func fromTextOrBytes(name string, text *string, b []byte) ([]byte, error) {
	if (text == nil) == (b == nil) {
		return nil, invalid("give either %s or %[1]s_base64", name)
	} else if text != nil {
		return wire.Key(*text), nil
	}
	return b, nil
}

type entryJSON struct {
	pairJSON
	// A CRDT has a type, and its value is its encoded state.
	Type    string `json:"type,omitempty"`
	Version string `json:"version"`
	// An entry that never expires has neither of these.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	TTL       float64   `json:"ttl_seconds,omitempty"`
}

func entryOf(e *pb.Entry) entryJSON {
	out := entryJSON{Version: wire.FromVersion(e.Version).String()}
	out.Key, out.KeyBase64 = textOrBytes(e.Key)
	if e.Type == pb.Type_TYPE_BYTES {
		out.Value, out.ValueBase64 = textOrBytes(e.Value)
	} else {
		out.Type, out.ValueBase64 = typeName(e.Type), e.Value
	}
	if e.Ttl != nil {
		out.ExpiresAt, out.TTL = time.Now().Add(e.Ttl.AsDuration()).UTC().Round(time.Millisecond), seconds(e.Ttl)
	}
	return out
}

func typeName(t pb.Type) string { return strings.ToLower(strings.TrimPrefix(t.String(), "TYPE_")) }

// seconds is to the millisecond, and is zero only for no time at all.
func seconds(d *durationpb.Duration) float64 {
	if d.AsDuration() <= 0 {
		return 0
	}
	return float64(max(d.AsDuration().Milliseconds(), 1)) / 1000
}
