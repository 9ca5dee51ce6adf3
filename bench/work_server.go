//go:build server

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

func init() {
	tasks[taskServe] = serve
	tasks[taskRemoteSet] = connected(measureRemoteSet)
	tasks[taskRemoteGet] = connected(measureRemoteGet)
	tasks[taskRemoteBatch] = connected(measureRemoteBatch)
	tasks[taskRemoteFlood] = measureRemoteFlood
	tasks[taskStatusPage] = measureStatusPage
}

func (c *child) withServer(disk diskModel, use func(*remote) error) error {
	r, err := c.startServer(disk)
	if err != nil {
		return err
	}
	return errors.Join(use(r), r.Close())
}

func connected(measure func(*child, *remote, connection) error) func(*child) error {
	return func(c *child) error {
		return c.withServer(diskReal, func(r *remote) error {
			conn, err := c.connect(r)
			if err != nil {
				return err
			}
			return measure(c, r, conn)
		})
	}
}

// check reads entry i, which must exist.
func (conn connection) check(g *generator, i int64) error {
	value, err := conn.get(g.key(i))
	if err == nil && !bytes.Equal(value, g.value(i)) {
		err = fmt.Errorf("entry %d has the wrong value, of %d bytes", i, len(value))
	}
	return err
}

func measureRemoteSet(c *child, _ *remote, conn connection) error {
	err := c.reportRate(remoteRate, workload{setCallers, c.Scale.Set, func(w *caller) (int, error) {
		i := w.freshIndex(setCallers)
		return 1, conn.set(w.key(i), w.value(i))
	}})
	return errors.Join(err, conn.check(&generator{shape: c.Shape}, 0))
}

func measureRemoteGet(c *child, _ *remote, conn connection) error {
	keys := c.Scale.SpreadKeys
	_, err := workload{setCallers, hangAllowance, func(w *caller) (int, error) {
		if i := w.freshIndex(setCallers); i < keys {
			return 1, conn.set(w.key(i), w.value(i))
		}
		return 0, errFinished
	}}.run(c.Shape)
	if err != nil {
		return err
	}
	return c.reportRate(remoteRate, workload{setCallers, c.Scale.Set, func(w *caller) (int, error) {
		return 1, conn.check(&w.generator, w.random.Int64N(keys))
	}})
}

func measureRemoteBatch(c *child, r *remote, conn connection) error {
	batches := make([][batchKeys]lattice.Entry, batchCallers)
	load := workload{batchCallers, c.Scale.Set, func(w *caller) (int, error) {
		batch := batches[w.id][:]
		for k := range batch {
			batch[k] = w.entry(w.freshIndex(batchCallers)*batchKeys + int64(k))
		}
		return batchKeys, conn.setMany(batch)
	}}
	if c.Setup == viaStream {
		tree, err := dialTree(r, "bench", nil)
		if err != nil {
			return err
		}
		load = workload{streamWriters, 0, func(w *caller) (int, error) { return stream(w, tree.NewWriter(), c.Scale.Set) }}
	}
	return errors.Join(c.reportRate(remoteRate, load), conn.check(&generator{shape: c.Shape}, 0))
}

// stream sets one key at a time for a while, and returns once all are durable.
func stream(w *caller, to *client.Writer, d time.Duration) (int, error) {
	for start := time.Now(); w.steps%batchKeys != 0 || time.Since(start) < d; w.steps++ {
		i := w.freshIndex(streamWriters)
		if _, err := to.Set(background, w.key(i), w.value(i)); err != nil {
			return 0, err
		}
	}
	err := to.Close(background)
	return int(to.Durable()), err
}

// measureRemoteFlood finds a disk's capacity through one server, and floods another.
func measureRemoteFlood(c *child) error {
	disk := diskModels[slices.IndexFunc(diskModels, func(m diskModel) bool { return setup(m.Name) == c.Setup })]
	err := c.withServer(disk, func(r *remote) error {
		tree, err := dialTree(r, "bench", nil)
		if err != nil {
			return err
		}
		f := newFlood()
		got, err := workload{producers, c.Scale.Overload, func(*caller) (int, error) {
			return 1, new(latticeEngine).retry(func() error { return f.write(background, tree) })
		}}.run(c.Shape)
		c.Capacity, c.Load = got.rate(), heavyLoad
		return err
	})
	if err = errors.Join(err, c.report(remoteCapacity, c.Capacity)); err != nil {
		return err
	}
	return c.withServer(disk, func(r *remote) error {
		once := &client.Options{RetryBudget: lattice.Off}
		tree, floodErr := dialTree(r, "bench", once)
		quietTree, quietErr := dialTree(r, "quiet", once)
		if err := errors.Join(floodErr, quietErr); err != nil {
			return err
		}
		flooded, quiet := c.floodLoop(tree), newOpenLoop(quietPerSecond, 1, func(ctx context.Context, i int64) error {
			return writeQuietly(ctx, quietTree, i)
		})
		watched = strconv.Itoa(r.process.Process.Pid)
		defer func() { watched = "self" }()
		memory, err := c.offer(math.Inf(1), flooded, quiet)
		if err != nil {
			return err
		}
		return errors.Join(c.reportFlood(flooded, quiet, memory), c.reportMemory(serverRSS, peakRSS))
	})
}
