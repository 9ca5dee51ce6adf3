package page_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// patience is how long anything may take before it is a failure.
const patience = 2 * time.Minute

// A tab has a store's page open.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	urls       []string
	complaints []string
}

// open loads the page. The test fails if that asks another origin for anything, throws, breaks its
// policy, or has the browser log an error with none of the expected texts.
func (s *store) open(expected ...string) *tab {
	s.t.Helper()
	p := &tab{t: s.t}
	ctx, closeTab := chromedp.NewContext(chromium.ctx, chromedp.WithListener(p.hear))
	s.t.Cleanup(func() {
		closeTab()
		p.audit(s.url(), expected)
	})
	p.ctx = ctx
	s.ok(chromedp.Do(ctx)) // The tab lasts as long as the context of its first call.
	p.setFocused(true)
	p.do(chromedp.Navigate(s.url()))
	return p
}

func (p *tab) hear(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		p.urls = append(p.urls, e.Request.URL)
	case *runtime.EventExceptionThrown:
		p.complaints = append(p.complaints, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *page.EventJavascriptDialogOpening:
		p.complaints = append(p.complaints, "a dialog: "+e.Message)
	case *log.EventEntryAdded:
		if e.Entry.Level == log.EntryLevelError {
			p.complaints = append(p.complaints, e.Entry.Text+" "+e.Entry.URL)
		}
	}
}

func (p *tab) audit(origin string, expected []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, url := range p.urls {
		if !strings.HasPrefix(strings.TrimPrefix(url, "blob:"), origin) {
			p.t.Error("the page asked for", url)
		}
	}
	for _, complaint := range p.complaints {
		if !slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(complaint, text) }) {
			p.t.Error("the browser says:", complaint)
		}
	}
}

func (p *tab) requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.urls)
}

func run[T any](p *tab, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

func send[P, R any](p *tab, command cdp.Command[P, R], params P) R {
	p.t.Helper()
	return run(p, func(ctx context.Context, to *chromedp.Target) (R, error) { return cdp.Call(ctx, to, command, params) })
}

func (p *tab) do(action chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	run(p, action)
}

// eval returns the value of an expression as a string, once it has one. In it $ finds an element,
// and $$ all.
func (p *tab) eval(expression string) string {
	p.t.Helper()
	const wrapper = `(async ($, $$) => String(await (%s)))(s => document.querySelector(s), s => [...document.querySelectorAll(s)])`
	return run(p, chromedp.Evaluate[string](fmt.Sprintf(wrapper, expression), chromedp.EvalAwaitPromise))
}

func (p *tab) is(expression, want string) {
	p.t.Helper()
	if got := p.eval(expression); got != want {
		p.t.Fatalf("%s is %q, want %q", expression, got, want)
	}
}

func (p *tab) wait(what string, done func() bool) {
	p.t.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			p.t.Fatalf("still waiting for %s, with this on the page:\n%.4000s", what, p.eval(`document.body.innerText`))
		}
	}
}

func (p *tab) until(expression string) {
	p.t.Helper()
	p.wait(expression, func() bool { return p.eval("Boolean(await ("+expression+"))") == "true" })
}

// has waits until the elements that match a selector have all of some texts between them.
func (p *tab) has(selector string, texts ...string) {
	p.t.Helper()
	p.wait(fmt.Sprintf("%s to have %q", selector, texts), func() bool {
		got := p.eval(fmt.Sprintf(`$$(%q).filter(e => e.checkVisibility()).map(e => e.textContent)`, selector))
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got, text) })
	})
}

// press sends each key's text along with its going down, as a keyboard does, so that the page can
// keep it from being typed. chromedp.KeyEvent sends the two apart.
func (p *tab) press(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		send(p, input.DispatchKeyEvent, down)
		send(p, input.DispatchKeyEvent, up)
	}
}

// tabTo presses Tab, or Shift-Tab, until an element has the focus.
func (p *tab) tabTo(selector string) {
	p.t.Helper()
	p.wait("the focus to reach "+selector, func() bool {
		switch p.eval(fmt.Sprintf(`(to => to?.checkVisibility() && (to === document.activeElement ? 'there' :
			to.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING ? 'past' : 'short'))($(%q))`, selector)) {
		case "there":
			return true
		case "short":
			p.press(kb.Tab)
		case "past":
			p.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift)))
		}
		return false
	})
}

// setFocused has a tab act as if it were in front, whichever is.
func (p *tab) setFocused(focused bool) {
	p.t.Helper()
	send(p, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: focused})
}

func (p *tab) setHidden(hidden bool) {
	p.t.Helper()
	state := browser.WindowStateNormal
	if hidden {
		state = browser.WindowStateMinimized
	}
	p.setFocused(!hidden)
	window := send(p, browser.GetWindowForTarget, browser.GetWindowForTargetParams{})
	send(p, browser.SetWindowBounds, browser.SetWindowBoundsParams{WindowID: window.WindowID, Bounds: &browser.Bounds{WindowState: state}})
	p.until(fmt.Sprintf(`document.hidden === %t`, hidden))
}

func (p *tab) setScheme(scheme string) {
	p.t.Helper()
	send(p, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// holdRequests leaves each unanswered.
func (p *tab) holdRequests() (release func()) {
	p.t.Helper()
	send(p, fetch.Enable, fetch.EnableParams{})
	return func() { send(p, fetch.Disable, cdp.Empty{}) }
}

func (p *tab) allowClipboard() {
	p.t.Helper()
	for _, name := range []string{"clipboard-read", "clipboard-write"} {
		send(p, browser.SetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: name}, Setting: browser.PermissionSettingGranted,
		})
	}
}

// download presses a button, and returns the file that it saves.
func (p *tab) download(button, name string) string {
	p.t.Helper()
	dir := p.t.TempDir()
	send(p, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir})
	p.tabTo(button)
	p.press(kb.Enter)
	var content []byte
	p.wait("a download", func() bool {
		content, _ = os.ReadFile(filepath.Join(dir, name)) // It has another name until it is whole.
		return len(content) > 0
	})
	return string(content)
}
