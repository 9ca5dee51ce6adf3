package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/entryjson"
)

// The types here are the output of --json. Scripts rely on them: add fields,
// but do not rename or remove any.

// An object is one line of output.
type object interface {
	entryJSON | countJSON | treeJSON | ttlJSON | tenantJSON | quotaJSON | importJSON |
		cursorJSON | tokenJSON | versionJSON | verifyJSON | salvageJSON | lostJSON
}

type entryJSON = entryjson.Entry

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
	ResumeLine   int64   `json:"resume_line,omitempty"`
	Expired      int64   `json:"expired,omitempty"`
	DryRun       bool    `json:"dry_run,omitempty"`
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
	out := entryjson.Of(e, time.Now())
	if e.Type != crdt.Bytes {
		out.ValueBase64, out.Count = nil, c.count
	}
	switch e.Type {
	case crdt.Register:
		out.Value, out.ValueBase64 = entryjson.TextOrBytes(string(c.value))
	case crdt.Set, crdt.Map, crdt.MultiRegister:
		out.Items = make([]entryjson.Pair, len(c.items))
		for i, it := range c.items {
			p := &out.Items[i]
			if p.Value, p.ValueBase64 = entryjson.TextOrBytes(it.value); it.key != nil {
				p.Key, p.KeyBase64 = entryjson.TextOrBytes(*it.key)
			}
		}
	}
	return printJSON(w, out)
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
