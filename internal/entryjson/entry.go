// Package entryjson is an entry as JSON, for the command line, HTTP and exports.
//
// Scripts and old files rely on these fields: add some, but do not rename or remove any.
package entryjson

import (
	"fmt"
	"math/big"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

// A Pair carries a key or value as a string if it is UTF-8, else in base64.
type Pair struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

// TextOrBytes returns the two fields for a key or a value, of which one is nil.
func TextOrBytes(s string) (*string, []byte) {
	if utf8.ValidString(s) {
		return &s, nil
	}
	return nil, []byte(s)
}

// FromTextOrBytes is the inverse, for the fields that have a name.
func FromTextOrBytes(name string, text *string, b []byte) ([]byte, error) {
	if (text == nil) == (b == nil) {
		return nil, fmt.Errorf("give either %s or %[1]s_base64", name)
	} else if text != nil {
		return []byte(*text), nil
	}
	return b, nil
}

// An Entry is a [lattice.Entry].
type Entry struct {
	Pair
	// A CRDT has a type. Its value is its encoded state, unless it is shown as it reads: then
	// any but a register has a count or items in place of a value.
	Type    string   `json:"type,omitempty"`
	Count   *big.Int `json:"count,omitempty"`
	Items   []Pair   `json:"items,omitzero"`
	Version string   `json:"version,omitempty"`
	// An entry that never expires has neither of these.
	ExpiresAt  time.Time `json:"expires_at,omitzero"`
	TTLSeconds float64   `json:"ttl_seconds,omitempty"`
}

// Of returns an entry that was read at some time.
func Of(e lattice.Entry, now time.Time) Entry {
	out := Entry{Type: TypeName(e.Type), Version: e.Version.String(), TTLSeconds: Seconds(e.TTL)}
	out.Key, out.KeyBase64 = TextOrBytes(e.Key)
	if e.Type == crdt.Bytes {
		out.Value, out.ValueBase64 = TextOrBytes(string(e.Value))
	} else {
		out.ValueBase64 = e.Value
	}
	if e.TTL > 0 {
		out.ExpiresAt = expiresAt(e.TTL, now)
	}
	return out
}

// expiresAt is to the millisecond, which hides the jitter between a store's clock and the wall clock.
func expiresAt(ttl time.Duration, now time.Time) time.Time {
	return now.Add(ttl).UTC().Round(time.Millisecond)
}

// Stored returns the key, the value and the type, as they would be written.
func (e *Entry) Stored() (key, value []byte, typ crdt.Type, err error) {
	i := slices.Index(typeNames[:], e.Type)
	if i < 0 {
		return nil, nil, 0, fmt.Errorf("there is no type %.40q", e.Type)
	}
	if key, err = FromTextOrBytes("key", e.Key, e.KeyBase64); err == nil {
		value, err = FromTextOrBytes("value", e.Value, e.ValueBase64)
	}
	return key, value, crdt.Type(i), err
}

var typeNames = [...]string{
	crdt.Counter: "counter", crdt.Set: "set", crdt.Map: "map", crdt.Register: "register", crdt.MultiRegister: "multi_register",
}

// TypeName returns the name of a type. A plain value has none.
func TypeName(t crdt.Type) string {
	if int(t) >= len(typeNames) {
		return t.String()
	}
	return typeNames[t]
}

// Seconds is to the millisecond, and is zero only for no time at all.
func Seconds(d time.Duration) float64 {
	if d <= 0 {
		return 0
	}
	return float64(max(d.Milliseconds(), 1)) / 1000
}
