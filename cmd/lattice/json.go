package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

// The types here are the output of --json. Scripts rely on them: add fields,
// but do not rename or remove any.

// An object is one line of output.
type object interface {
	entryJSON | countJSON | treeJSON | ttlJSON | tenantJSON | quotaJSON | importJSON |
		cursorJSON | tokenJSON | versionJSON
}

// pairJSON carries a key or value as a string if it is UTF-8, else in base64.
type pairJSON struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

type entryJSON struct {
	pairJSON
	// A CRDT has a type. Unless it is a register, it has a count or items in place of a value.
	Type    string     `json:"type,omitempty"`
	Count   *big.Int   `json:"count,omitempty"`
	Items   []pairJSON `json:"items,omitzero"`
	Version string     `json:"version"`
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

type cursorJSON struct {
	Tree       string  `json:"tree"`
	Name       string  `json:"name"`
	LagSeconds float64 `json:"lag_seconds"`
	HoldsLog   bool    `json:"holds_log"`
	Gap        bool    `json:"gap"`
	Fresh      bool    `json:"fresh"`
}

type tokenJSON struct {
	ID      string    `json:"id"`
	Role    string    `json:"role"`
	Tenant  string    `json:"tenant,omitempty"`
	Note    string    `json:"note,omitempty"`
	Created time.Time `json:"created"`
	Secret  string    `json:"secret,omitempty"`
}

type versionJSON struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func printEntryJSON(w io.Writer, e lattice.Entry) error {
	c, err := contentsOf(e)
	if err != nil {
		return err
	}
	out := entryJSON{pairJSON: newPairJSON(&e.Key, nil), Type: typeNames[e.Type], Count: c.count, Version: e.Version.String()}
	switch e.Type {
	case crdt.Bytes, crdt.Register:
		out.Value, out.ValueBase64 = textOrBytes(string(c.value))
	case crdt.Set, crdt.Map, crdt.MultiRegister:
		out.Items = make([]pairJSON, len(c.items))
		for i, it := range c.items {
			out.Items[i] = newPairJSON(it.key, &it.value)
		}
	}
	if e.TTL > 0 {
		out.ExpiresAt = time.Now().Add(e.TTL).UTC().Round(time.Millisecond)
		out.TTLSeconds = float64(max(e.TTL.Milliseconds(), 1)) / 1000
	}
	return printJSON(w, out)
}

// newPairJSON leaves out what is nil.
func newPairJSON(key, value *string) (p pairJSON) {
	if key != nil {
		p.Key, p.KeyBase64 = textOrBytes(*key)
	}
	if value != nil {
		p.Value, p.ValueBase64 = textOrBytes(*value)
	}
	return p
}

func textOrBytes(s string) (*string, []byte) {
	if utf8.ValidString(s) {
		return &s, nil
	}
	return nil, []byte(s)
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
