package main

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice"
)

func TestAnyBytesPrintSafelyAndReadBack(t *testing.T) {
	pieces := []string{"a", "é", `"`, `\`, "\t", "\n", "\r", "\x1b[2J", "\x7f", "\u009b", "\u202e", "\x9b", "\xff"}
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		var line strings.Builder
		if err := printEntryJSON(&line, lattice.Entry{Key: s, Value: []byte(s)}); err != nil {
			t.Fatal(err)
		}
		for _, printed := range []string{
			field(s), escapeControls(s), strings.TrimSuffix(line.String(), "\n"),
			strings.NewReplacer("\n", "", "\t", "").Replace(paragraph(s)),
		} {
			if !utf8.ValidString(printed) || strings.ContainsAny(printed, "\t\n\r\x1b\x7f\u009b\u202e") {
				t.Fatalf("printed %q", printed)
			}
		}

		back := field(s)
		if strings.HasPrefix(back, `"`) {
			back, _ = strconv.Unquote(back)
		}
		if back != s {
			t.Fatalf("field %s reads back as %q", field(s), back)
		}

		var e entryJSON
		if err := json.Unmarshal([]byte(line.String()), &e); err != nil {
			t.Fatal(err)
		}
		key, value := string(e.KeyBase64), string(e.ValueBase64)
		if e.Key != nil {
			key, value = *e.Key, *e.Value
		}
		if key != s || value != s {
			t.Fatalf("JSON %s reads back as %q, %q", line.String(), key, value)
		}
	})
}
