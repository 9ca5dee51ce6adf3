package main

import (
	"time"

	"github.com/lattice-kv/lattice/internal/spell"
)

// ttlValue is a TTL as a flag's value. It is zero until it is set.
type ttlValue struct{ time.Duration }

func (v *ttlValue) Set(text string) (err error) {
	v.Duration, err = spell.ParseTTL(text)
	return err
}

func (v *ttlValue) Type() string { return "duration" }

func (v *ttlValue) String() string {
	if v.Duration == 0 {
		return ""
	}
	return spell.TTL(v.Duration)
}
