package main

import (
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/entryjson"
)

// These are the objects of verify and salvage. As in json.go, add fields, but do not rename or remove any.

type verifyJSON struct {
	Sound     bool                `json:"sound"`
	Files     int                 `json:"files"`
	Bytes     int64               `json:"bytes"`
	Recounted *int                `json:"recounted_trees,omitempty"`
	Backup    *verifiedBackupJSON `json:"backup,omitempty"`
	Damage    []damageJSON        `json:"damage"`
	Remarks   []damageJSON        `json:"remarks,omitempty"`
}

type verifiedBackupJSON struct {
	Tenant  string    `json:"tenant,omitempty"`
	Time    time.Time `json:"time"`
	Trees   int64     `json:"trees"`
	Entries int64     `json:"entries"`
}

type damageJSON struct {
	File        string `json:"file"`
	Reason      string `json:"reason"`
	Salvageable bool   `json:"salvageable"`
}

func newDamageJSON(damage []lattice.Damage) []damageJSON {
	all := make([]damageJSON, len(damage))
	for i, d := range damage {
		all[i] = damageJSON(d)
	}
	return all
}

type salvageJSON struct {
	Applied     bool           `json:"applied"`
	Damage      []damageJSON   `json:"damage"`
	LosesWrites bool           `json:"loses_writes"`
	KeptUntil   time.Time      `json:"kept_until,omitzero"`
	Trees       []treeLossJSON `json:"trees"`
	Settings    int            `json:"settings"`
	Cursors     []cursorIDJSON `json:"cursors"`
	NewOrigin   bool           `json:"new_origin"`
	Aside       string         `json:"aside,omitempty"`
}

type treeLossJSON struct {
	Tree         string `json:"tree"`
	Sets         int64  `json:"sets"`
	Deletes      int64  `json:"deletes"`
	RangeDeletes int64  `json:"range_deletes"`
	Created      bool   `json:"created"`
	Dropped      bool   `json:"dropped"`
}

type cursorIDJSON struct {
	Tree string `json:"tree"`
	Name string `json:"name"`
}

func newSalvageJSON(loss lattice.Loss, applied bool, aside string) salvageJSON {
	o := salvageJSON{
		Applied: applied, Damage: newDamageJSON(loss.Damage), LosesWrites: loss.LosesWrites, KeptUntil: loss.KeptUntil,
		Trees: []treeLossJSON{}, Settings: loss.Settings, Cursors: []cursorIDJSON{}, NewOrigin: loss.NewOrigin, Aside: aside,
	}
	for _, t := range loss.Trees {
		o.Trees = append(o.Trees, treeLossJSON(t))
	}
	for _, c := range loss.Cursors {
		o.Cursors = append(o.Cursors, cursorIDJSON(c))
	}
	return o
}

// lostJSON has, as the key of a range delete, the start of the range.
type lostJSON struct {
	Time time.Time `json:"time"`
	Tree string    `json:"tree"`
	Kind string    `json:"kind"`
	entryjson.Pair
	Type     string  `json:"type,omitempty"`
	To       *string `json:"to,omitempty"`
	ToBase64 []byte  `json:"to_base64,omitempty"`
}

func newLostJSON(w lattice.LostWrite) lostJSON {
	o := lostJSON{Time: w.Time, Tree: w.Tree, Kind: w.Kind.String(), Type: entryjson.TypeName(w.Type)}
	o.Key, o.KeyBase64 = entryjson.TextOrBytes(w.Key + w.Range.From)
	if w.Kind == lattice.MutationDeleteRange {
		o.To, o.ToBase64 = entryjson.TextOrBytes(w.Range.To)
	} else if w.Kind == lattice.MutationSet && o.Type == "" {
		o.Value, o.ValueBase64 = entryjson.TextOrBytes(string(w.Value))
	}
	return o
}
