package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lattice-kv/lattice"
)

// The types here are the output of --json. Scripts rely on them: add fields,
// but do not rename or remove any.

// An object is one line of output.
type object interface {
	entryJSON | countJSON | treeJSON | ttlJSON | tenantJSON | quotaJSON | importJSON
}

// entryJSON carries a key or value as a string if it is UTF-8, else in base64.
type entryJSON struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
	Version     string  `json:"version"`
	// An entry that never expires has neither of these.
	ExpiresAt  time.Time `json:"expires_at,omitzero"`
	TTLSeconds float64   `json:"ttl_seconds,omitempty"`
}

type countJSON struct {
	Count int64 `json:"count"`
}

type treeJSON struct {
	Name              string  `json:"name"`
	Tenant            string  `json:"tenant,omitempty"`
	AliasOf           string  `json:"alias_of,omitempty"`
	DefaultTTLSeconds float64 `json:"default_ttl_seconds,omitempty"`
}

type ttlJSON struct {
	Tree              string   `json:"tree"`
	DefaultTTLSeconds *float64 `json:"default_ttl_seconds"`
}

type tenantJSON struct {
	Name   string `json:"name"`
	Paused bool   `json:"paused"`
}

// quotaJSON has null for no limit, and for a usage that is not measured.
type quotaJSON struct {
	Scope     string `json:"scope"`
	Name      string `json:"name,omitempty"`
	Dimension string `json:"dimension"`
	Used      *int64 `json:"used"`
	Limit     *int64 `json:"limit"`
	Advisory  *int64 `json:"advisory"`
}

type importJSON struct {
	Tree         string  `json:"tree"`
	Rows         int64   `json:"rows"`
	BadRows      int64   `json:"bad_rows"`
	Repeats      int64   `json:"repeats"`
	RepeatsExact bool    `json:"repeats_exact"`
	LastLine     int64   `json:"last_line"`
	Complete     bool    `json:"complete"`
	Seconds      float64 `json:"seconds"`
	RefusedLine  int64   `json:"refused_line,omitempty"`
}

func newEntryJSON(e lattice.Entry) entryJSON {
	out := entryJSON{Version: e.Version.String()}
	if e.TTL > 0 {
		out.ExpiresAt = time.Now().Add(e.TTL).UTC().Round(time.Millisecond)
		out.TTLSeconds = float64(max(e.TTL.Milliseconds(), 1)) / 1000
	}
	if utf8.ValidString(e.Key) {
		out.Key = &e.Key
	} else {
		out.KeyBase64 = []byte(e.Key)
	}
	if utf8.Valid(e.Value) {
		out.Value = new(string(e.Value))
	} else {
		out.ValueBase64 = e.Value
	}
	return out
}

// printJSON writes v on one line. It also escapes the control characters that
// JSON lets through, which leaves the meaning as it is.
func printJSON[T object](w io.Writer, v T) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, escapeControls(strings.TrimSuffix(line.String(), "\n")))
	return err
}

// printLine writes v if JSON is wanted, and else a line of text.
func printLine[T object](w io.Writer, asJSON bool, v T, text string) error {
	if asJSON {
		return printJSON(w, v)
	}
	_, err := fmt.Fprintln(w, text)
	return err
}
