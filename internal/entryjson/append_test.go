package entryjson

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

// awkward draws text with everything that needs care, at every offset in a word.
var awkward = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"a", " ", "!#[]~", "12345678", `"`, `""""`, `\`, "\n", "\x00", "\x1f", "\x7f", "é", "\u009b", "\u202e", "\ufffd", "😀"}
	if rapid.Bool().Draw(t, "binary") {
		pieces = append(pieces, "\xff", "\xe2\x80")
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(t, "pieces"), "")
})

func TestAppendedEntriesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := time.Unix(18e8, 0)
		e := lattice.Entry{
			Key: awkward.Draw(t, "key"), Value: []byte(awkward.Draw(t, "value")),
			Type: crdt.Type(rapid.IntRange(0, 5).Draw(t, "type")), TTL: time.Duration(rapid.Int64Range(0, 9e12).Draw(t, "ttl")) * time.Millisecond,
		}
		line := Append(nil, &e, now)
		if !utf8.Valid(line) || bytes.ContainsFunc(line, IsControl) {
			t.Fatalf("%q is not safe to print", line)
		}
		var back Entry
		d := json.NewDecoder(bytes.NewReader(line))
		d.DisallowUnknownFields()
		if err := d.Decode(&back); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		key, value, typ, err := back.Stored()
		if err != nil || string(key) != e.Key || !bytes.Equal(value, e.Value) || typ != e.Type {
			t.Fatalf("%s reads back as %q, %q, %v, %v", line, key, value, typ, err)
		}
		if back.ExpiresAt.IsZero() != (e.TTL == 0) || e.TTL > 0 && back.ExpiresAt.Sub(now) != e.TTL {
			t.Fatalf("%s does not expire after %v", line, e.TTL)
		}
	})
}

func TestIsControlKnowsEveryCharacterThatReorders(t *testing.T) {
	for r := range rune(unicode.MaxRune) {
		if want := unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp); IsControl(r) != want {
			t.Errorf("%U: want %v", r, want)
		}
	}
}
