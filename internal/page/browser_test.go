package page_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
)

// chromium is the one browser of all the tests. The first that needs it starts it.
var chromium struct {
	start sync.Once
	ctx   context.Context
	stop  context.CancelFunc
	err   error
}

func TestMain(m *testing.M) {
	// The tests mostly wait for the page's next request, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	m.Run()
	if chromium.stop != nil {
		chromium.stop()
	}
}

func needBrowser(t *testing.T) {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the status page is tested in a browser, and there is no chromium on PATH")
	}
	chromium.start.Do(func() { chromium.err = startBrowser(path) })
	if chromium.err != nil {
		t.Fatal(chromium.err)
	}
}

func startBrowser(path string) error {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1400, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// It looks up no name and uses no proxy, so it reaches only the tests' servers.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // Root cannot have one.
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ := chromedp.NewContext(allocator)
	chromium.ctx, chromium.stop = ctx, func() {
		// If it is asked to leave, no child of it is still writing when its profile is removed.
		leaving, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = chromedp.Cancel(leaving) // Failing that, stop kills it.
		stop()
	}
	if err := chromedp.Do(ctx); err != nil {
		return fmt.Errorf("starting %s: %w", path, err)
	}
	return nil
}
