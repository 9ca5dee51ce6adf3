package commit

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/usage"
	"github.com/lattice-kv/lattice/wal"
)

// TenantPrefix begins the names of tenants' trees: t/{tenant}/{name}.
const TenantPrefix = "t/"

// TenantOf returns the tenant that a tree's name belongs to, or "".
func TenantOf(name string) string {
	if rest, ok := strings.CutPrefix(name, TenantPrefix); ok {
		tenant, _, _ := strings.Cut(rest, "/")
		return tenant
	}
	return ""
}

// NameOf returns the whole name of a tree of a tenant, or of none.
func NameOf(tenant, name string) string {
	if tenant == "" {
		return name
	}
	return TenantPrefix + tenant + "/" + name
}

// A tenant is what the pipeline keeps for one that exists, or has a tree in use. Until
// it exists it has the default rules.
type tenant struct {
	name   string
	rules  atomic.Pointer[Rules]
	exists atomic.Bool // as of the last write sequenced
	scope  usage.Scope

	quotaCounts, strays quotaCounters

	pacing sync.Mutex // taken after the pipeline's; reads take it alone
	rates  quota.Rates

	// Guarded by the pipeline's mutex.
	members map[*tree]struct{} // every name of its that is in the registry
	trees   int64              // how many of those exist
	aliases int                // and how many are aliases
	record  wal.Position       // the last in which one was created
	party   admit.Party[*request]
	memory  memory
	nagging quota.Nagging
}

// memory is the bytes of a tenant's writes that are not yet in tables.
type memory struct {
	queued int64
	arenas [2]struct {
		number uint64
		bytes  int64
	}
}

// add counts bytes in the active arena.
func (m *memory) add(arena uint64, bytes int64) {
	a := &m.arenas[arena%2]
	if a.number != arena {
		a.number, a.bytes = arena, 0
	}
	a.bytes += bytes
}

// since returns the bytes in the arenas from a number on.
func (m *memory) since(arena uint64) (bytes int64) {
	for _, a := range m.arenas {
		if a.number >= arena {
			bytes += a.bytes
		}
	}
	return bytes
}

func (g *registry) lookupTenant(name string) *tenant {
	g.names.RLock()
	defer g.names.RUnlock()
	return g.tenants[name]
}

// tenantLocked returns the tenant with a name. Unless it exists or is given a member,
// forgetTenantLocked must follow.
func (p *Pipeline) tenantLocked(name string) *tenant {
	g := &p.trees
	tn := g.tenants[name]
	if tn == nil {
		tn = &tenant{name: strings.Clone(name), members: map[*tree]struct{}{}}
		p.ruleTenantLocked(tn, g.defaults.Load())
		g.names.Lock()
		g.tenants[tn.name] = tn
		g.names.Unlock()
	}
	return tn
}

// forgetTenantLocked forgets a tenant, if nothing is left of it.
func (g *registry) forgetTenantLocked(tn *tenant) {
	if len(tn.members) == 0 && !tn.exists.Load() && g.tenants[tn.name] == tn {
		g.names.Lock()
		defer g.names.Unlock()
		delete(g.tenants, tn.name)
	}
}

// ruleTenantLocked puts a tenant's rules in force. No group may be in flight, unless
// the tenant is new.
func (p *Pipeline) ruleTenantLocked(tn *tenant, rules *Rules) {
	tn.pacing.Lock()
	tn.quotaCounts.streak.end()
	before := tn.rules.Swap(rules)
	if before != nil {
		tn.rates.Change(&before.Limits, &rules.Limits, p.now())
	}
	tn.pacing.Unlock()

	// A scope's limits need all of its accounts, for as long as it has them.
	if !rules.Counted() {
		p.usage.Limit(&tn.scope, &rules.Limits, p.started)
	}
	if before == nil || before.Counted() != rules.Counted() {
		for t := range tn.members {
			p.meterLocked(t)
		}
	}
	p.usage.Limit(&tn.scope, &rules.Limits, p.started)
	if rules.Paused {
		for t := range tn.members {
			p.bounceLocked(t, "")
		}
	}
}

// meterLocked gives a tree an account if some limit calls for one, and takes it away
// if none does. No write to a tree that exists may be in flight.
func (p *Pipeline) meterLocked(t *tree) {
	a, rules := t.account.Load(), t.rules.Load()
	if !t.counted() || t.id() == 0 {
		p.unmeterLocked(t)
		return
	}
	if a == nil {
		a = p.usage.OpenAccount(t.id(), !t.exists.Load())
	}
	if p.usage.Limit(a.Scope(), &rules.Limits, p.started); t.tenant != nil {
		p.usage.Join(a, &t.tenant.scope)
	}
	t.account.Store(a)
}

func (p *Pipeline) unmeterLocked(t *tree) {
	if a := t.account.Swap(nil); a != nil {
		p.usage.CloseAccount(a)
	}
}

// pace charges a tenant's rates.
func (tn *tenant) pace(c quota.Charge, now time.Duration) quota.Verdict {
	tn.pacing.Lock()
	defer tn.pacing.Unlock()
	return tn.rates.Take(&tn.rules.Load().Limits, c, now)
}
