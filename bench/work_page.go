//go:build server

package main

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/lattice-kv/lattice/client"
)

// measureStatusPage finds what a page's polls cost a server. Runs differ by far more than that, so
// short periods with a poll and without take turns.
func measureStatusPage(c *child) error {
	return c.withServer(diskReal, func(r *remote) error {
		trees, err := c.createTrees(r)
		if err != nil {
			return err
		}
		if err := c.measurePollTime(r); err != nil {
			return err
		}
		return c.measurePollLoss(r, trees)
	})
}

func (c *child) createTrees(r *remote) ([]*client.Tree, error) {
	db, err := client.Dial(background, r.GRPC, nil)
	if err != nil {
		return nil, err
	}
	trees := make([]*client.Tree, fewTreesCount)
	if c.Setup == manyTrees {
		trees = make([]*client.Tree, c.Scale.Tenants)
	}
	var creating errgroup.Group
	creating.SetLimit(setCallers)
	for i := range trees {
		creating.Go(func() (err error) {
			if trees[i], err = db.Tree(fmt.Sprint("tree-", i)); err != nil {
				return err
			}
			return writeQuietly(background, trees[i], 0)
		})
	}
	return trees, creating.Wait()
}

// measurePollTime reports the server's processor time for a poll, as a share of all its cores'.
func (c *child) measurePollTime(r *remote) error {
	if err := poll(r); err != nil { // The first has a connection to make.
		return err
	}
	time.Sleep(c.Scale.Poll)
	with, without, err := c.alternate(r, c.Scale.Polls/4, func() (float64, error) {
		var t unix.Timespec
		err := unix.ClockGettime(int32(^r.process.Process.Pid<<3|2), &t) // as clock_getcpuclockid has it
		return float64(t.Nano()), err
	})
	if err != nil {
		return err
	}
	cost := time.Duration(median(with) - median(without))
	return c.report(pageShare, 100*cost.Seconds()/float64(runtime.GOMAXPROCS(0)), fmt.Sprintf("%.2f ms a poll", milliseconds(cost)))
}

func (c *child) measurePollLoss(r *remote, trees []*client.Tree) error {
	var (
		written atomic.Int64
		stopped atomic.Bool
		writing errgroup.Group
	)
	writing.Go(func() error {
		_, err := workload{setCallers, hangAllowance, func(w *caller) (int, error) {
			if stopped.Load() {
				return 0, errFinished
			}
			defer written.Add(1)
			i := w.freshIndex(setCallers)
			return 1, trees[w.random.IntN(len(trees))].Set(background, w.key(i), w.value(i))
		}}.run(c.Shape)
		return err
	})
	time.Sleep(c.Scale.Poll)
	with, without, err := c.alternate(r, c.Scale.Polls, func() (float64, error) { return float64(written.Load()), nil })
	stopped.Store(true)
	if err := errors.Join(err, writing.Wait()); err != nil {
		return err
	}
	var sum, squares float64
	base, n := max(median(slices.Clone(without)), 1), float64(len(with))
	for i := range with {
		loss := 100 * (without[i] - with[i]) / base
		sum, squares = sum+loss, squares+loss*loss
	}
	standardError := math.Sqrt(max(squares-sum*sum/n, 0) / (n - 1) / n)
	return c.report(pageLoss, sum/n, fmt.Sprintf("standard error %.1f", standardError), formatValue(base)+" writes/s without")
}

// alternate returns how fast a counter rises, each second, in periods that begin with a poll and in
// periods that have none. Which of a pair comes first changes, so that a trend cancels out.
func (c *child) alternate(r *remote, pairs int, counter func() (float64, error)) (with, without []float64, _ error) {
	for i := range 2 * pairs {
		start, rates := time.Now(), &without
		before, err := counter()
		if (i%2 == 0) == (i/2%2 == 0) {
			rates, err = &with, errors.Join(err, poll(r))
		}
		time.Sleep(c.Scale.Poll - time.Since(start))
		after, afterErr := counter()
		if err := errors.Join(err, afterErr); err != nil {
			return nil, nil, err
		}
		*rates = append(*rates, (after-before)/time.Since(start).Seconds())
	}
	return with, without, nil
}

// poll asks, as the page does, for all but the history that it has.
func poll(r *remote) error {
	body := fmt.Sprintf(`{"after":%q}`, time.Now().Add(-2*time.Second).UTC().Format(time.RFC3339Nano))
	request, err := http.NewRequestWithContext(background, http.MethodPost, "http://"+r.HTTP+"/v1/rpc/GetOverview", strings.NewReader(body))
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
		_, err = send(request)
	}
	return err
}
