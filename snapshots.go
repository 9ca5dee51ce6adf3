package lattice

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// snapshots is those that are open. Its mutex comes before any snapshot's.
type snapshots struct {
	idleTime time.Duration

	mu       sync.Mutex
	byID     map[string]*Snapshot // nil once closed
	byTenant map[string]int
}

func (o *snapshots) init(idleTime time.Duration) {
	o.idleTime, o.byID, o.byTenant = idleTime, map[string]*Snapshot{}, map[string]int{}
}

func (o *snapshots) add(s *Snapshot) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	tenant := s.names.tenant
	switch {
	case o.byID == nil:
		return ErrClosed
	case o.byTenant[tenant] == MaxSnapshots && tenant != "":
		return tooManySnapshots(fmt.Sprintf("tenant %q has", tenant), MaxSnapshots, "MaxSnapshots")
	case o.byTenant[tenant] == MaxSnapshots:
		return tooManySnapshots("the trees of no tenant have", MaxSnapshots, "MaxSnapshots")
	case len(o.byID) == MaxSnapshotsInAll:
		return tooManySnapshots("the store has", MaxSnapshotsInAll, "MaxSnapshotsInAll")
	}
	o.byID[s.id] = s
	o.byTenant[tenant]++
	s.closeWhenIdle(o.idleTime)
	return nil
}

func tooManySnapshots(who string, n int, limit string) error {
	return fmt.Errorf("%w: %s %d open snapshots, which is the limit (%s); close one", ErrTooLarge, who, n, limit)
}

func (o *snapshots) remove(s *Snapshot) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byID[s.id] == nil {
		return
	}
	delete(o.byID, s.id)
	if o.byTenant[s.names.tenant]--; o.byTenant[s.names.tenant] == 0 {
		delete(o.byTenant, s.names.tenant)
	}
}

func (o *snapshots) find(tenant, id string) *Snapshot {
	o.mu.Lock()
	defer o.mu.Unlock()
	if s := o.byID[id]; s != nil && s.names.tenant == tenant {
		return s
	}
	return nil
}

func (o *snapshots) of(tenant string) (open []*Snapshot) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.byID {
		if s.names.tenant == tenant {
			open = append(open, s)
		}
	}
	return open
}

// holders returns those who have any, the one with the oldest first.
func (o *snapshots) holders(now time.Time) []SnapshotHolder {
	o.mu.Lock()
	defer o.mu.Unlock()
	byTenant := map[string]SnapshotHolder{}
	for _, s := range o.byID {
		h := byTenant[s.names.tenant]
		byTenant[s.names.tenant] = SnapshotHolder{s.names.tenant, h.Open + 1, max(h.Age, now.Sub(s.at))}
	}
	return slices.SortedFunc(maps.Values(byTenant), func(a, b SnapshotHolder) int { return cmp.Compare(b.Age, a.Age) })
}

func (o *snapshots) len() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.byID)
}

// Close ends them all, and lets no more be added.
func (o *snapshots) Close() error {
	o.mu.Lock()
	open := o.byID
	o.byID = nil
	o.mu.Unlock()
	for _, s := range open {
		s.Close()
	}
	return nil
}
