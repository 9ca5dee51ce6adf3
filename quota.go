package lattice

import (
	"context"
	"fmt"
	"strings"

	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/quota"
)

// A Dimension is something that can be limited. A tree can have limits on the first
// two, and a tenant on all.
type Dimension = quota.Dimension

const (
	// DimensionKeys is the entries that have not expired.
	DimensionKeys = quota.Keys
	// DimensionBytes is the sum of the lengths of their keys and values.
	DimensionBytes = quota.Bytes
	// DimensionMemory is the bytes of writes that are admitted and not yet in tables.
	DimensionMemory = quota.Memory
	// DimensionTrees is the trees that exist.
	DimensionTrees = quota.Trees
	// DimensionOpsPerSecond is entries written, keys read and pages scanned.
	DimensionOpsPerSecond = quota.OpsPerSecond
	// DimensionBytesPerSecond is the bytes of the keys and values written.
	DimensionBytesPerSecond = quota.BytesPerSecond
)

// Unlimited is the limit that nothing reaches.
const Unlimited int64 = quota.Unlimited

// ParseDimension returns the dimension that prints as some text.
func ParseDimension(text string) (Dimension, error) {
	var names []string
	for d := range Dimension(quota.Dimensions) {
		if names = append(names, d.String()); d.String() == text {
			return d, nil
		}
	}
	return 0, fmt.Errorf("%w: %q is not one of the dimensions: %s", ErrInvalid, text, strings.Join(names, ", "))
}

// limits has the methods on limits that trees, tenants and the defaults for tenants share.
type limits struct {
	pipeline *commit.Pipeline
	subject  commit.Subject
}

// Dimensions returns those that can be limited here.
func (l *limits) Dimensions() []Dimension {
	if l.subject.Tree != nil {
		return []Dimension{DimensionKeys, DimensionBytes}
	}
	return []Dimension{DimensionKeys, DimensionBytes, DimensionMemory, DimensionTrees, DimensionOpsPerSecond, DimensionBytesPerSecond}
}

func (l *limits) check(d Dimension, n int64) error {
	switch {
	case d < 0 || d >= quota.Dimensions:
		return fmt.Errorf("%w: there is no dimension %d", ErrInvalid, d)
	case int(d) >= len(l.Dimensions()):
		return fmt.Errorf("%w: only a tenant can have a limit on %v", ErrInvalid, d)
	case n < 0:
		return fmt.Errorf("%w: the limit on %v cannot be negative, as %d is", ErrInvalid, d, n)
	}
	return nil
}

func (l *limits) rules() *commit.Rules { return l.pipeline.Rules(l.subject) }

func (l *limits) edit(ctx context.Context, create bool, edit commit.Edit) error {
	return public(l.pipeline.EditRules(ctx, l.subject, create, edit))
}

func (l *limits) editLimit(ctx context.Context, d Dimension, n int64, create bool, edit commit.Edit) error {
	if err := l.check(d, n); err != nil {
		return err
	}
	if err := l.edit(ctx, create, edit); err != nil || d > DimensionBytes {
		return err
	}
	return public(l.pipeline.AwaitCaps(ctx, l.subject))
}

// SetLimit sets the limit on one dimension, and leaves the others. Zero means zero, and
// [Unlimited] none. It is durable, and holds for every write after it returns. If it is
// below the usage, only growth is refused.
//
// A first limit on keys or bytes has all the keys counted before it returns. No write
// waits for that.
func (l *limits) SetLimit(ctx context.Context, d Dimension, n int64) error {
	return l.editLimit(ctx, d, n, true, func(r, _ *commit.Rules) { r.Enforced[d] = n })
}

// ClearLimit puts a limit back to its default: that of [DB.TenantDefaults] for a tenant,
// and otherwise none.
func (l *limits) ClearLimit(ctx context.Context, d Dimension) error {
	return l.editLimit(ctx, d, 0, false, func(r, byDefault *commit.Rules) { r.Enforced[d] = byDefault.Enforced[d] })
}

// SetAdvisoryLimit is like SetLimit, for a limit that refuses nothing and counts what it
// would have refused. A dimension can have one of each.
func (l *limits) SetAdvisoryLimit(ctx context.Context, d Dimension, n int64) error {
	return l.editLimit(ctx, d, n, true, func(r, _ *commit.Rules) { r.Advisory[d] = n })
}

// ClearAdvisoryLimit is ClearLimit for an advisory limit.
func (l *limits) ClearAdvisoryLimit(ctx context.Context, d Dimension) error {
	return l.editLimit(ctx, d, 0, false, func(r, byDefault *commit.Rules) { r.Advisory[d] = byDefault.Advisory[d] })
}

// Limit returns a dimension's limit and its advisory limit. Either may be [Unlimited].
func (l *limits) Limit(d Dimension) (enforced, advisory int64) {
	if l.check(d, 0) != nil {
		return Unlimited, Unlimited
	}
	r := l.rules()
	return r.Enforced[d], r.Advisory[d]
}

// Usage is what a tree or a tenant holds.
type Usage struct {
	Keys, Bytes int64
	// Memory and Trees are a tenant's.
	Memory, Trees int64
	// Quotas has each dimension that can be limited, at the index of its Dimension.
	Quotas []Quota
}

// A Quota is the usage of one dimension, beside its limits.
type Quota struct {
	Dimension Dimension
	// For a rate, Used is how much of a second's allowance is spent. It is measured only
	// while there is a limit.
	Used int64
	// Either limit may be Unlimited.
	Limit, Advisory int64
	// Refused counts the calls since Open that a limit has turned away, and WouldRefuse those
	// that only passed an advisory one. A tenant's include its trees', and a tree's
	// include what its tenant's limits did to its calls.
	Refused, WouldRefuse int64
}

// metered has the methods that trees and tenants share.
type metered struct{ limits }

// Create makes it exist, if it does not already.
func (m *metered) Create(ctx context.Context) error {
	return m.edit(ctx, true, func(_, _ *commit.Rules) {})
}

// Usage returns exact figures, as of a moment during the call. Under a limit on keys or
// bytes they are usually at hand. Otherwise it reads every key, one tree after another.
func (m *metered) Usage(ctx context.Context) (Usage, error) {
	r, err := m.pipeline.Usage(ctx, m.subject)
	if err != nil {
		return Usage{}, err
	}
	u := Usage{Keys: r.Used[DimensionKeys], Bytes: r.Used[DimensionBytes], Memory: r.Used[DimensionMemory], Trees: r.Used[DimensionTrees]}
	for _, d := range m.Dimensions() {
		u.Quotas = append(u.Quotas, quotaOf(&r, d))
	}
	return u, nil
}

func quotaOf(r *commit.QuotaReport, d Dimension) Quota {
	return Quota{d, r.Used[d], r.Rules.Enforced[d], r.Rules.Advisory[d], r.Refused[d], r.WouldRefuse[d]}
}
