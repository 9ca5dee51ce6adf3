// Package valid checks arguments, for the library and for a client that cannot wait to be told.
package valid

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/fault"
)

// The limits, under the names that package lattice gives them.
const (
	MaxBatchSize    = 32 << 20
	MaxBatchEntries = 1_000_000
	MaxNameSize     = 255
)

// TooLarge returns the error for what is past a limit.
func TooLarge(what string, n int, unit string, limit int) error {
	return fmt.Errorf("%w: %s has %d %s, and the limit is %d", fault.ErrTooLarge, what, n, unit, limit)
}

// Name checks the name of some kind of thing.
func Name(of, name string) error {
	if len(name) > MaxNameSize {
		return TooLarge("a "+of+"'s name", len(name), "bytes", MaxNameSize)
	}
	if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%w: %s name %q must be text, without control characters", fault.ErrInvalid, of, name)
	}
	return nil
}

// Entry checks the sizes of a key and its value.
func Entry(key string, value []byte) error {
	if len(key) > batch.MaxKeySize {
		return TooLarge("a key", len(key), "bytes", batch.MaxKeySize)
	}
	if len(value) > batch.MaxValueSize {
		return TooLarge("a value", len(value), "bytes", batch.MaxValueSize)
	}
	return nil
}

// TTL checks a write's TTL.
func TTL(ttl time.Duration) error {
	if ttl < 0 {
		return fmt.Errorf("%w: a TTL cannot be negative, as %v is", fault.ErrInvalid, ttl)
	}
	return nil
}

// BatchSize checks the size of a batch.
func BatchSize(entries, bytes int) error {
	if entries > MaxBatchEntries {
		return TooLarge("a batch", entries, "entries", MaxBatchEntries)
	}
	if bytes > MaxBatchSize {
		return TooLarge("a batch", bytes, "bytes", MaxBatchSize)
	}
	return nil
}

// State checks the value of an entry that has a type.
func State(typ crdt.Type, value []byte) error {
	if typ == crdt.Bytes {
		return nil
	}
	s, err := crdt.Decode(value)
	switch {
	case err != nil:
		return err
	case s.Patch:
		return fmt.Errorf("%w: a patch is no whole %v; apply it with crdt.Merge", fault.ErrInvalid, s.Type)
	}
	return cmp.Or(s.Type.Want(typ), Fields(&s))
}

// Fields checks the names of a CRDT's fields.
func Fields(s *crdt.State) error {
	for _, f := range s.Fields {
		if err := Field(f.Name); err != nil {
			return err
		}
	}
	return nil
}

// Field checks a member or a field's name.
func Field(name string) error {
	if len(name) > batch.MaxKeySize {
		return TooLarge("a member or a field's name", len(name), "bytes", batch.MaxKeySize)
	}
	return nil
}

// TenantName checks a tenant's name.
func TenantName(name string) error {
	if err := Name("tenant", name); err != nil || !strings.Contains(name, "/") {
		return err
	}
	return fmt.Errorf("%w: tenant name %q must not have a slash", fault.ErrInvalid, name)
}

// TreeName checks the name of a tree of some tenant, or of none.
func TreeName(tenant, name string) error {
	if err := Name("tree", name); err != nil {
		return err
	}
	if tenant == "" && strings.HasPrefix(name, commit.TenantPrefix) {
		return fmt.Errorf("%w: tree name %q: names that begin with %q are kept for tenants' trees", fault.ErrInvalid, name, commit.TenantPrefix)
	}
	return nil
}
