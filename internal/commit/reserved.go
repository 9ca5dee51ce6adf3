package commit

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/store"
)

// This file tells a backup where things are in the reserved trees, and what shapes they have.
// Given no tenant, each function is about the whole store.

func prefixed(tree batch.TreeID, prefix string) store.Span {
	return store.Span{Start: tree.AppendKey(nil, prefix), End: tree.AppendEnd(nil, pastPrefix(prefix))}
}

// CatalogOf returns the span that lists a tenant's trees.
func CatalogOf(tenant string) store.Span { return prefixed(batch.Catalog, NameOf(tenant, "")) }

// LoadsPrefix returns what comes before the tree's id, in the stored key of a load's progress.
func LoadsPrefix() []byte { return batch.Requests.AppendKey(nil, loadKey) }

// RequestsOf returns the span that has the outcomes of a tenant's requests.
func RequestsOf(tenant string) store.Span {
	return prefixed(batch.Requests, requestKey+NameOf(tenant, ""))
}

// SettingsOf returns, in order, the spans of a tenant's settings on either side of the stamp.
func SettingsOf(tenant string) (before store.Span, after []store.Span) {
	names := NameOf(tenant, "")
	before, trees := prefixed(batch.Settings, aliasKey+names), prefixed(batch.Settings, treeKey+names)
	if tenant == "" {
		return before, []store.Span{prefixed(batch.Settings, defaultsKey), prefixed(batch.Settings, tenantKey), trees}
	}
	own := batch.Settings.AppendKey(nil, tenantKey+tenant)
	return before, []store.Span{{Start: own, End: append(own, 0)}, trees}
}

// StampSetting returns the stored key and value from which Open resumes the expiry clock.
func StampSetting(s expiry.Stamp) (key, stored []byte) {
	op := batch.Op{Value: store.Encode(s)}
	return batch.Settings.AppendKey(nil, stampKey), op.AppendStored(nil, 1)
}

// IsStamp reports whether a key of batch.Settings is that of the stamp, which no user sets.
func IsStamp(key string) bool { return key == stampKey }

// IsSetting reports whether an entry from outside the store can be one of batch.Settings.
func IsSetting(key, value []byte) bool {
	if len(key) == 0 || !utf8.Valid(key) {
		return false
	}
	named := len(key) > 1
	switch string(key[:1]) {
	case aliasKey:
		alias, tree := string(key[1:]), string(value)
		return named && tree != "" && tree != alias && utf8.ValidString(tree) && TenantOf(tree) == TenantOf(alias)
	case stampKey:
		return !named && len(value) == binary.Size(expiry.Stamp{})
	case defaultsKey:
		return !named && len(value) == binary.Size(noRules)
	case tenantKey, treeKey:
		return named && len(value) == binary.Size(noRules)
	}
	return false
}

// IsRequest is IsSetting for batch.Requests.
func IsRequest(key, value []byte) bool {
	switch string(key[:min(len(key), 1)]) {
	case loadKey:
		return len(value) == 8
	case requestKey:
		return len(value) >= outcomeSize
	}
	return false
}
