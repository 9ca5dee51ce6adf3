package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/lattice-kv/lattice"
)

// The types here are the output of --json. Scripts rely on them: add fields,
// but do not rename or remove any.

// entryJSON carries a key or value as a string if it is UTF-8, else in base64.
type entryJSON struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
	Version     string  `json:"version"`
}

type countJSON struct {
	Count int64 `json:"count"`
}

type treeJSON struct {
	Name string `json:"name"`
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
}

func newEntryJSON(e lattice.Entry) entryJSON {
	out := entryJSON{Version: e.Version.String()}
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
func printJSON[T entryJSON | countJSON | treeJSON | importJSON](w io.Writer, v T) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, escapeControls(strings.TrimSuffix(line.String(), "\n")))
	return err
}
