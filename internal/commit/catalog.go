package commit

import (
	"math"
	"strings"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/store"
)

// load reads the reserved trees, once the log has been replayed.
func (p *Pipeline) load(replayed map[batch.TreeID]int64) error {
	g := &p.trees
	g.byName, g.tenants, g.unnamed.policy = map[string]*tree{}, map[string]*tenant{}, p.cfg.Policy
	g.defaults.Store(&noRules)
	g.unnamed.rules.Store(&noRules)
	err := p.each(batch.Cursors, "", func(key string, value []byte) error {
		p.feeds.Load(key, value)
		return nil
	})
	if err != nil {
		return err
	}
	p.feeds.Trimmed(p.cfg.Log.Oldest(math.MaxInt64))
	if err := p.each(batch.Settings, "", p.loadSetting); err != nil {
		return err
	}

	accounts := p.usage.Accounts()
	_, arena := p.cfg.Store.Arenas()
	err = p.each(batch.Catalog, "", func(name string, id []byte) error {
		t := p.trackLocked(name)
		t.number.Store(uint32(batch.TreeOf(id)))
		t.exists.Store(true)
		if t.used, g.lastID = true, max(g.lastID, t.id()); t.tenant != nil {
			t.tenant.trees++
			t.tenant.memory.add(arena, replayed[t.id()])
		}
		t.account.Store(accounts[t.id()])
		delete(accounts, t.id())
		p.meterLocked(t)
		return nil
	})
	for _, a := range accounts {
		p.usage.CloseAccount(a)
	}
	return err
}

func (p *Pipeline) loadSetting(key string, value []byte) error {
	kind, name := key[:1], key[1:]
	switch kind {
	case aliasKey:
		p.pointLocked(p.trackLocked(name), p.trackLocked(string(value)))
		return nil
	case stampKey:
		err := store.Decode(value, &p.committer.stamp)
		p.cfg.Store.Clock().Resume(p.committer.stamp)
		return err
	}
	rules := new(Rules)
	err := store.Decode(value, rules)
	switch kind {
	case defaultsKey:
		p.trees.defaults.Store(rules)
	case tenantKey:
		tn := p.tenantLocked(name)
		tn.exists.Store(true)
		p.ruleTenantLocked(tn, rules)
	case treeKey:
		p.trackLocked(name).rules.Store(rules)
	}
	return err
}

// pastPrefix returns the bound of the keys that have a prefix. That is text, so it does not end in 0xff.
func pastPrefix(prefix string) string {
	end := []byte(prefix)
	if len(end) > 0 {
		end[len(end)-1]++
	}
	return string(end)
}

// each passes visit the keys of a reserved tree that have a prefix, without that.
func (p *Pipeline) each(tree batch.TreeID, prefix string, visit func(key string, value []byte) error) error {
	scan, err := p.cfg.Store.Scan(tree, prefix, pastPrefix(prefix), false)
	if err != nil {
		return err
	}
	defer scan.Close()
	for e := new(store.Entry); ; {
		if ok, err := scan.Next(e); !ok {
			return err
		}
		if err := visit(e.Key[len(prefix):], e.Value); err != nil {
			return err
		}
	}
}

// eachOf is each for the names of one tenant, or of none. A kind comes before the name.
func (p *Pipeline) eachOf(tree batch.TreeID, kind, tenant string, visit func(name, value string)) error {
	prefix := NameOf(tenant, "")
	return p.each(tree, kind+prefix, func(name string, value []byte) error {
		if tenant != "" || TenantOf(name) == "" {
			visit(name, strings.TrimPrefix(string(value), prefix))
		}
		return nil
	})
}

// Trees returns, in order, the names that a tenant, or no tenant, knows its trees by.
func (p *Pipeline) Trees(tenant string) (names []string, err error) {
	err = p.eachOf(batch.Catalog, "", tenant, func(name, _ string) { names = append(names, name) })
	return names, err
}

// Aliases likewise returns its aliases, and the trees that they point at.
func (p *Pipeline) Aliases(tenant string) (map[string]string, error) {
	aliases := map[string]string{}
	return aliases, p.eachOf(batch.Settings, aliasKey, tenant, func(name, tree string) { aliases[name] = tree })
}

// Tenants returns the names of those that exist, in order.
func (p *Pipeline) Tenants() (names []string, err error) {
	err = p.eachOf(batch.Settings, tenantKey, "", func(name, _ string) { names = append(names, name) })
	return names, err
}
