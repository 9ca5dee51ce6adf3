package page_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/server"
)

// read fills in the key browser's form, and sends it.
func (p *tab) read(tree, prefix string) {
	p.t.Helper()
	p.until(`!$('#main').hidden`)
	p.eval(fmt.Sprintf(`$('#key-tree').value = %q, $('#key-prefix').value = %q, $('#key-prefix').focus()`, tree, prefix))
	p.press(kb.Enter)
	p.until(`$('#keys').ariaBusy === 'false'`)
}

// expand opens the first key that begins with some text.
func (p *tab) expand(key string) {
	p.t.Helper()
	p.eval(fmt.Sprintf(`$$('.keys th button').find(b => b.textContent.startsWith(%q)).focus()`, key))
	p.press(kb.Enter)
	p.is(`document.activeElement.ariaExpanded`, "true")
}

const keysShown = `$$('.keys tbody th').map(th => th.textContent)`

func TestKeysArePaged(t *testing.T) {
	s := newStore(t, server.Config{})
	entries := []lattice.Entry{{Key: "other"}, {Key: "é\x00"}, {Key: "\xff\xfeA"}, {Key: "\xff\xfdB"}}
	for i := range 60 {
		entries = append(entries, lattice.Entry{Key: fmt.Sprintf("n/%02d", i)})
	}
	const name = ".." // which a browser would take out of a path
	s.ok(s.tree(name).SetMany(t.Context(), entries))
	p := s.open()
	const ends = `(keys => keys[0] + ' ' + keys.at(-1))(` + keysShown + `)`

	p.read(name, "n/")
	p.is(ends, "n/00 n/24")
	p.tabTo("#key-pager .next")
	for _, want := range []string{"n/25 n/49", "n/50 n/59"} {
		p.press(kb.Enter)
		p.until(fmt.Sprintf("%s === %q", ends, want))
	}
	p.is(`document.activeElement.ariaDisabled`, "true")
	p.tabTo("#key-pager .previous")
	p.press(kb.Enter)
	p.until(ends + ` === 'n/25 n/49'`)

	for prefix, want := range map[string]string{`\xff`: `\xff\xfdB,\xff\xfeA`, `\xFF\xfe`: `\xff\xfeA`, "é": `é\x00`, "none": ""} {
		p.read(name, prefix)
		p.is(keysShown+`.join()`, want)
	}
	p.tabTo("#key-reverse")
	p.press(" ")
	p.read(name, "n/")
	p.is(ends, "n/59 n/35")
}

func TestValuesOfEveryKind(t *testing.T) {
	s, ctx := newStore(t, server.Config{}), t.Context()
	tree := s.tree("values")
	s.ok(tree.Set(ctx, "lease", []byte("held"), lattice.TTL(49*time.Hour+30*time.Minute)))
	lease, err := tree.GetEntry(ctx, "lease")
	s.ok(err)
	s.set("values", "binary", "\x89PNG\r\n\x00\xff")
	s.set("values", "zz huge", strings.Repeat("€", 1<<20))
	_, err = tree.Counter("counter").Add(ctx, math.MinInt64+1)
	s.ok(err)
	var members []lattice.KeyDelta
	for i := range 150 {
		members = append(members, lattice.KeyDelta{Key: "set", Delta: crdt.Add(fmt.Sprintf("m%03d", i))})
	}
	s.ok(tree.ApplyDeltaMany(ctx, members))

	// Each of these is written by two replicas, and the other's is the later.
	other := s.tree("other")
	for _, to := range []*lattice.Tree{tree, other} {
		value := []byte(to.Name() + strings.Repeat(".", 150)) // whose length takes two bytes
		s.ok(to.Register("register").Set(ctx, value))
		s.ok(to.MultiRegister("multi").Set(ctx, []byte(to.Name())))
		s.ok(to.Map("map").Put(ctx, "field", value))
		_, err = to.Counter("counter").Add(ctx, 2)
		s.ok(err)
	}
	_, err = tree.Merge(ctx, other)
	s.ok(err)

	p := s.open()
	p.read("values", "")
	p.has("#key-rows", "2 d 1 h", lease.Version.String(), "89 50 4e 47", "-9,223,372,036,854,775,803", "150 members", "1 field", "2 values")
	for key, want := range map[string][]string{
		"lease":    {"held", "4 bytes", "expires in 2 d 1 h"},
		"binary":   {"0000  89 50 4e 47 0d 0a 00 ff", ".PNG....", "expires never"},
		"set":      {"m000\nm001\n", "m099\n", "The first 100 of 150."},
		"map":      {"field → other..."},
		"register": {"other..."},
		"multi":    {"values\nother\n"},
	} {
		p.expand(key)
		p.has(".detail", want...)
	}

	p.read("values", "zz")
	p.expand("zz huge")
	p.has(".detail", "€€€", "The first 16 KiB of 3 MiB.", "3,145,728 bytes")
	p.is(`$('#key-rows').textContent.length < 10000`, "true")
	if saved := p.download(".detail button", "value.bin"); saved != strings.Repeat("€", 1<<20) {
		t.Errorf("saved %d bytes: %.20q", len(saved), saved)
	}
}
