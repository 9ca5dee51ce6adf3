package fault

import (
	"errors"
	"fmt"
	"io/fs"
)

// Damage is what is wrong with one file. It matches ErrCorrupt.
type Damage struct{ File, Reason string }

func (d *Damage) Error() string { return fmt.Sprintf("%v: %s: %s", ErrCorrupt, d.File, d.Reason) }

// Unwrap returns ErrCorrupt.
func (d *Damage) Unwrap() error { return ErrCorrupt }

// DamageTo blames a file for a failure to read it, unless the reader was not allowed to.
func DamageTo(file string, err error) error {
	switch {
	case err == nil, errors.Is(err, fs.ErrPermission):
		return err
	case errors.Is(err, fs.ErrNotExist):
		return &Damage{file, "it is missing"}
	}
	return &Damage{file, err.Error()}
}
