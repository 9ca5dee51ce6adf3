package lattice

import (
	"cmp"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/quota"
)

// A Survey is the [Status] of a store with every tree and tenant, in order of name.
type Survey struct {
	Status
	Trees   []TreeSurvey
	Tenants []TenantSurvey
	// Holders has the one with the oldest snapshot first.
	Holders []SnapshotHolder
}

// A SnapshotHolder is a tenant that has open snapshots or, if Tenant is empty, the DB.
type SnapshotHolder struct {
	Tenant string
	// Open is how many it has, and Age that of the oldest.
	Open int
	Age  time.Duration
}

// A TreeSurvey is one tree in a [Survey].
type TreeSurvey struct {
	// Name is its id. Tenant is empty if it has none.
	Name, Tenant string
	TreeStatus
	// Barred counts its calls that a limit or a pause has refused since Open.
	Barred int64
	Limited
}

// A TenantSurvey is one tenant in a [Survey].
type TenantSurvey struct {
	Name   string
	Paused bool
	Limited
}

// Limited is how a tree or a tenant stands with its own limits.
type Limited struct {
	// Quotas has the dimensions that have a limit. Keys and bytes may be upper bounds.
	Quotas []Quota
	// Refusing is nil unless one of those has refused a call in the last half minute, and no
	// limit has been changed since.
	Refusing *Refusing
}

// Refusing says which limit refused a call last, and for how long limits have been refusing them.
type Refusing struct {
	Dimension Dimension
	Age       time.Duration
}

// Survey describes every tree and tenant. It counts no keys, and never waits for the disk.
func (db *DB) Survey() Survey {
	r := db.pipeline.Survey()
	s := Survey{Status: db.status(&r), Trees: make([]TreeSurvey, 0, len(r.Trees)), Tenants: make([]TenantSurvey, len(r.Tenants))}
	s.Holders = db.snapshots.holders(time.Now())
	for i := range r.Trees {
		if t := &r.Trees[i]; t.Exists || t.Name != "" && t.QueuedWrites > 0 {
			s.Trees = append(s.Trees, TreeSurvey{t.Name, t.Tenant, treeStatus(t), sum(t.Quotas.Refused[:]) + t.Quotas.Paused, limited(&t.Quotas)})
		}
	}
	for i := range r.Tenants {
		tn := &r.Tenants[i]
		s.Tenants[i] = TenantSurvey{tn.Name, tn.Quotas.Rules.Paused, limited(&tn.Quotas)}
	}
	slices.SortFunc(s.Trees, func(a, b TreeSurvey) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(s.Tenants, func(a, b TenantSurvey) int { return cmp.Compare(a.Name, b.Name) })
	return s
}

func limited(r *commit.QuotaReport) Limited {
	l := Limited{Refusing: (*Refusing)(r.Streak)}
	for d := range Dimension(quota.Dimensions) {
		if r.Rules.Has(d) {
			l.Quotas = append(l.Quotas, quotaOf(r, d))
		}
	}
	return l
}

func sum(counts []int64) (n int64) {
	for _, count := range counts {
		n += count
	}
	return n
}

// Totals is what has become of a store's writes since Open. A batch is one write.
type Totals struct {
	// Refused is for pressure, a limit or a pause. The other writes that were offered and not
	// accepted are still under way, or have failed.
	Offered, Accepted, Refused int64
	// Turns is how many writes have had their turn, and Appends how many syncs of the log they took.
	Turns, Appends int64
	// QueueWait and AppendTime are the sums of their times.
	QueueWait, AppendTime time.Duration
	// Appending is the age of the append that is under way, if there is one.
	Appending time.Duration
}

// Totals costs little, and never waits for the disk.
func (db *DB) Totals() Totals { return Totals(db.pipeline.Totals()) }
