package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/lattice-kv/lattice/internal/entryjson"
	"github.com/lattice-kv/lattice/internal/valid"
)

// exportDecoder reads what WriteExport wrote, or several such files joined.
type exportDecoder struct {
	in      *window
	open    bool  // a first line has come, and its last has not
	entries int64 // since that first line, bad ones included
}

// exportLine is any line of an export.
type exportLine struct {
	entryjson.Entry
	Format  *int   `json:"lattice_export"`
	Tree    string `json:"tree"`
	At      string `json:"at"`
	End     bool   `json:"lattice_export_end"`
	Entries int64  `json:"entries"`
}

// ErrCutShort means that an export ends before its last line.
var ErrCutShort = errors.New("the export is cut short: its last line is missing")

// firstLine reads the line that a stream starts with as that of an export, or returns the zero value.
func firstLine(start []byte, eol byte) (l exportLine) {
	if first, _, _ := bytes.Cut(start, []byte{eol}); json.Unmarshal(first, &l) != nil {
		return exportLine{}
	}
	return l
}

func newExport(in *window) decoder {
	in.maxRow = entryjson.MaxAppended
	return &exportDecoder{in: in}
}

func (*exportDecoder) notes() []string { return nil }

func (d *exportDecoder) next() (Row, int64, error) {
	for {
		line := d.in.line
		text, err := d.in.nextLine()
		if errors.Is(err, io.EOF) && d.open {
			return Row{}, 0, ErrCutShort
		} else if err != nil {
			return Row{}, 0, err
		}
		if blank(text) {
			continue
		}
		var l exportLine
		switch err = l.decode(text); {
		case err == nil && l.Format != nil:
			err = d.begin(*l.Format)
		case err == nil && l.End:
			err = d.end(l.Entries)
		default:
			d.open, d.entries = true, d.entries+1
			var row Row
			if err == nil {
				row, err = l.row()
			}
			if err != nil {
				return Row{}, 0, &BadRowError{line, strings.TrimPrefix(err.Error(), "lattice: ")}
			}
			return row, line, nil
		}
		if err != nil {
			return Row{}, 0, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func (d *exportDecoder) begin(format int) error {
	switch {
	case d.open:
		return ErrCutShort
	case format != exportVersion:
		return fmt.Errorf("the export has format %d, and this program reads format %d", format, exportVersion)
	}
	d.open = true
	return nil
}

func (d *exportDecoder) end(entries int64) error {
	if entries != d.entries {
		return fmt.Errorf("the export was written with %d entries, and has %d", entries, d.entries)
	}
	d.open, d.entries = false, 0
	return nil
}

func (l *exportLine) decode(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New(notUTF8)
	}
	if err := json.Unmarshal(text, l); err != nil {
		return fmt.Errorf("not a line of an export: %w", err)
	}
	return nil
}

func (l *exportLine) row() (row Row, err error) {
	if row.Key, row.Value, row.Type, err = l.Stored(); err != nil {
		return Row{}, err
	}
	row.ExpiresAt = l.ExpiresAt
	return row, valid.State(row.Type, row.Value)
}
