package page_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

func TestHungDiskIsExplained(t *testing.T) {
	var cfg server.Config
	cfg.Store.Saturation.FlushLatencyThreshold = 200 * time.Millisecond
	cfg.Store.Admission.DispatchTimeout = time.Hour // which would be a second cause
	s := newStore(t, cfg)
	s.set("orders", "k", "v")
	p := s.open()
	p.has("#tree-rows", "orders", "healthy")
	p.has("#machine", "of headroom")

	hang := s.disk.Hang(latticetest.OpSync, "log/*")
	t.Cleanup(hang.Heal)
	stuck, orders := make(chan error, 1), s.tree("orders")
	go func() { stuck <- orders.Set(t.Context(), "k", []byte("stuck")) }()
	p.has("#tree-rows", "orders", "saturated")
	p.has("#timeline", "saturated from", "orders")
	p.has(".finding", "saturated", ", since ", "flush_latency")
	p.until(`document.title.startsWith('Saturated') && $('.states .saturated') && $('figure:last-child .line').getTotalLength() > 0`)
	// Every sentence is one that the server has sent.
	p.until(`fetch('v1/rpc/GetOverview', {method: 'POST'}).then(r => r.json()).then(o => {
		const has = (where, text) => text && $(where).textContent.replace(/[\d.]+/g, '').includes(text.replace(/[\d.]+/g, ''));
		const [f] = o.findings;
		return has('#verdict h1', o.headline) && has('.finding', f.what) && f.steps.every(s => has('.finding', s.purpose)) && has('#tree-rows', o.trees[0].why);
	})`)
	p.read("orders", "")
	p.has("#key-rows", "1 B")

	p.tabTo("#charts")
	p.press(kb.Home)
	p.has("#charts .picked", " at ")
	p.press(kb.Escape)
	p.until(`!$('.crosshair')`)

	hang.Heal()
	s.ok(<-stuck)
	p.has("#timeline", "from saturated")
	p.until(`!$('.finding.saturated')`)
}

func TestCommandsAreCopiedExactly(t *testing.T) {
	s := newStore(t, server.Config{})
	tenant, err := s.DB().Tenant("it's \u202e<b>")
	s.ok(err)
	s.ok(tenant.Create(t.Context()))
	s.ok(tenant.Pause(t.Context()))
	p := s.open()
	p.allowClipboard()
	p.has(".command code", "lattice tenant resume", `\342\200\256`, "<b>")
	p.has(".who", `\u202e<b>`)
	p.tabTo(".command button")
	p.press(kb.Enter)
	p.until(`Promise.all([navigator.clipboard.readText(), fetch('v1/rpc/GetOverview', {method: 'POST'}).then(r => r.json())])
		.then(([copied, o]) => copied === o.findings[0].steps.find(s => s.line).line)`)

	// The control that has the focus goes, and the next Tab still starts from near it.
	s.ok(tenant.Resume(t.Context()))
	p.until(`!$('.command')`)
	p.press(kb.Tab)
	p.is(`document.activeElement.id`, "charts")
}

func TestTenThousandTreesByKeyboard(t *testing.T) {
	s := newStore(t, server.Config{})
	s.createTrees(10_000)
	p := s.open()
	p.has("#tree-pager", "1 to 10 of 10,000")
	p.is(`$$('#tree-rows tbody tr').length`, "10")
	p.tabTo("#tree-pager .next")
	p.press(kb.Enter)
	p.has("#tree-pager", "11 to 20 of 10,000")
	p.press(kb.Enter)
	p.has("#tree-pager", "21 to 30 of 10,000")

	p.press("/TREE-999")
	p.until(`$$('#tree-rows tbody tr').length === 10 && !$('#tree-pager button')`)
	p.is(`$('#match').value`, "TREE-999")

	// One row has the focus and another the selection, and each is overtaken or overtakes.
	p.tabTo(`[data-key="tree-9998"] button`)
	p.eval(`document.activeElement.onblur = () => (window.blurred = true),
		(text => getSelection().setBaseAndExtent(text, 2, text, 9))($('[data-key="tree-9995"] .name').firstChild)`)
	for _, busy := range []string{"tree-9998", "tree-9995"} {
		p.wait(busy+" to be first", func() bool {
			s.set(busy, "k", "the value of "+busy)
			return p.eval(`$('#tree-rows tbody tr').dataset.key`) == busy
		})
	}
	p.is(`[document.activeElement.textContent, getSelection(), window.blurred].join()`, "tree-9998,ee-9995,")
	p.press(kb.Enter)
	p.has("#key-rows", "the value of tree-9998")
}

// These are as WCAG 2 has them: the luminance of a colour, and the texts whose contrast is under 4.5.
const (
	luminance = `colour => {
		const pen = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
		pen.fillStyle = colour;
		pen.fillRect(0, 0, 1, 1);
		const [r, g, b] = Array.from(pen.getImageData(0, 0, 1, 1).data, n => n <= 10 ? n / 3294 : ((n / 255 + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b;
	}`
	faintTexts = `$$('body *').filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.data?.trim())).filter(e => {
		let behind = e;
		while (getComputedStyle(behind).backgroundColor === 'rgba(0, 0, 0, 0)') behind = behind.parentElement;
		const both = [getComputedStyle(e).color, getComputedStyle(behind).backgroundColor].map(` + luminance + `);
		return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05) < 4.5;
	}).map(e => e.textContent)`
)

func TestMarkupStaysTextInEveryLook(t *testing.T) {
	// A name may have no control character but those that reorder text.
	const markup, shown = `<img src=x onerror="alert(1)">'&amp;` + "\u202e", `<img src=x onerror="alert(1)">'&amp;\u202e`
	s := newStore(t, server.Config{})
	name := markup + strings.Repeat("w", 200)
	s.set(name, "</td><script>alert(1)</script>\x1b[2J\x00\n", "<svg onload=alert(1)>\r\x07\u2066\nline two")
	tree := s.tree(name)
	_, err := tree.Cursor(t.Context(), "cursor"+markup)
	s.ok(err)
	s.ok(tree.Map("map").Put(t.Context(), markup, []byte(markup)))
	s.ok(tree.SetLimit(t.Context(), lattice.DimensionKeys, 2))

	p := s.open("Trusted")
	p.wait("a finding, and a chart, of refusals", func() bool {
		if err := tree.Set(t.Context(), "one more", nil); !lattice.IsRefusal(err) {
			t.Fatal(err)
		}
		return p.eval(`$('#findings').textContent.includes('onerror=') && $('.plot .refused .line')?.getBBox().y < 1000`) == "true"
	})
	p.has("#tree-rows", shown)
	p.has("#cursors", "cursor"+shown, "on "+shown, "at the last write", "holds the log")
	p.has("#limits", shown, "keys: 2 of 2", "100%", " refused")
	p.tabTo("#tree-rows button")
	p.press(kb.Enter)
	p.has("#key-rows", `</td><script>alert(1)</script>\x1b[2J\x00\x0a`)
	p.expand("map")
	p.has(".detail", shown+" → "+shown)
	p.expand("</td>")
	p.has(".detail", `<svg onload=alert(1)>\x0d\x07\u2066`+"\nline two")
	p.is(`$$('main img, main script, [onload], [onerror]').length`, "0")
	p.is(`/[\0-\x08\x0b-\x1f\p{Bidi_Control}]/u.test(document.body.textContent)`, "false")
	// Were a script to try, the policy would stop it.
	p.is(`(async () => $('#banner').innerHTML = '<b>')().catch(error => error.name)`, "TypeError")

	for scheme, light := range map[string]string{"light": "true", "dark": "false"} {
		p.setScheme(scheme)
		p.is(`(`+luminance+`)(getComputedStyle(document.body).backgroundColor) > 0.5`, light)
		p.is(faintTexts, "")
	}
	for _, width := range []int64{320, 800, 1400} {
		p.do(chromedp.EmulateViewport(width, 900))
		p.is(`document.documentElement.scrollWidth - document.documentElement.clientWidth`, "0")
	}
}

func TestTokens(t *testing.T) {
	s := newStore(t, server.Config{RequireTokens: true})
	s.set("t/acme/orders", "k", "acme's own")
	s.set("t/rival/plans", "k", "a secret")
	id, secret := s.newToken("READ", "acme")
	p := s.open("401", "403")
	signIn := func(secret string) {
		t.Helper()
		p.until(`!$('#door').hidden && $('#main').hidden && document.activeElement === $('#token')`)
		p.press(secret + kb.Enter)
	}

	signIn("wrong")
	p.has("#door", "does not accept")
	signIn(s.admin)
	p.has("#tree-rows", "t/acme/orders", "t/rival/plans")
	p.read("t/rival/plans", "")
	p.has("#key-rows", "a secret")
	p.tabTo("#forget")
	p.press(kb.Enter)
	p.is(`sessionStorage.length + ',' + /rival|a secret/.test(document.body.textContent + $$('input').map(i => i.value))`, "0,false")

	signIn(secret)
	p.has("#place", "tenant acme")
	p.do(chromedp.Reload())
	p.has("#tree-rows", "t/acme/orders")
	p.is(`[$('#charts').hidden, $('#machine').hidden, document.body.textContent.includes('rival')].join()`, "true,true,false")
	p.read("t/rival/plans", "")
	p.has("#key-rows", "were not read", `for tenant "acme" alone`)
	p.read("orders", "")
	p.has("#key-rows", "acme's own")
	p.is(`[localStorage.length, document.cookie, location.search, location.hash].join()`, "0,,,")
	for _, url := range p.requests() {
		if strings.Contains(url, secret) || strings.Contains(url, s.admin) {
			t.Error("a token is in", url)
		}
	}

	s.call("RevokeToken", fmt.Sprintf(`{"id":%q}`, id))
	p.has("#door", "does not accept")
	p.is(`sessionStorage.length + ',' + document.body.textContent.includes('acme')`, "0,false")
}

func TestStaleFiguresSaySo(t *testing.T) {
	s := newStore(t, server.Config{})
	s.set("orders", "k", "v")
	p := s.open("net::ERR_", "503")
	p.has("#clock", "Live")
	release := p.holdRequests()
	p.has("#banner", "not answering", "stale")
	release()
	p.until(`!$('#banner').textContent && $('#clock').textContent.startsWith('Live')`)

	s.ok(s.Shutdown())
	p.has("#banner", "cannot be reached", "stale")
	p.until(`document.title.startsWith('Stale')`)
	p.has("#tree-rows", "orders")
	p.read("orders", "")
	p.has("#key-rows", "did not answer")
}

func TestNothingIsAskedWhileHiddenOrPaused(t *testing.T) {
	s := newStore(t, server.Config{})
	p := s.open()
	p.has("#tree-rows", "No trees yet")
	// A timer of the page's own runs out after any that it had set for the next request.
	const askedSoon = `new Promise(done => {
		const real = fetch;
		window.fetch = (...args) => (done(true), real(...args));
		setTimeout(done, 1100, false);
	})`

	p.setHidden(true)
	p.is(askedSoon, "false")
	s.set("first", "k", "v")
	p.setHidden(false)
	p.has("#tree-rows", "first")

	p.tabTo("#pause")
	p.press(" ")
	p.has("#clock", "Paused")
	s.set("second", "k", "v")
	p.is(askedSoon, "false")
	p.press(" ")
	p.has("#tree-rows", "second")
}
