// Bench measures Lattice beside Pebble, Badger and bbolt, with every write
// synced, and prints Markdown tables of the figures against Lattice's targets.
// Each figure also goes to stderr as it is measured. It runs on Linux.
//
//	go run .          # everything
//	go run . -quick   # a check that the benchmark works; the figures mean little
//	go run . -work load -keys text -values 1KiB -load 15s -cpuprofile profiles
//	go run . -work overload -disks 16MB -loads 1,10 -overload-time 10s -chart overload.svg
//	go run . -work quota -rows cap-new-set,held-64 -rounds 1 -cpuprofile profiles
//	go run . -work model -rows cas-hot,transfer-spread,bulk -rounds 1
//	go run -tags server . -work server   # needs valkey-server on the PATH
//	go run -tags server . -work transfer -rounds 1   # needs sqlite3; only the page rows need the tag
//	go run . -work transfer -rows backup-1m,restore-1m -rounds 1 -cpuprofile profiles
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	var err error
	if encoded, ok := os.LookupEnv(jobVariable); ok {
		err = runChild(encoded)
	} else {
		err = runParent(os.Args[1:])
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// runParent runs the selected cases one at a time. It prints the tables even
// after a failed case or an interrupt, with whatever was measured.
func runParent(args []string) error {
	cfg, err := parseFlags(args)
	if err != nil {
		return err
	}
	for _, why := range cfg.skipped {
		fmt.Fprintln(os.Stderr, "bench:", why)
	}
	cases := plan(cfg)
	if len(cases) == 0 {
		return errors.New("none of the chosen -work has the chosen -engines and -rows")
	}
	ctx, stop := interruptible()
	defer stop()
	remove, err := supplyProgram(ctx, cases)
	if err != nil {
		return err
	}
	defer remove()

	var results results
	var failures []error
	for i, c := range cases {
		fmt.Fprintf(os.Stderr, "[%d/%d] %s\n", i+1, len(cases), c[0])
		err := results.overload.supply(c)
		if err == nil {
			err = runCase(ctx, cfg.dir, c, results.add)
		}
		if ctx.Err() != nil {
			failures = append(failures, errors.New("interrupted"))
			break
		}
		if err != nil {
			failures = append(failures, err)
			for _, j := range c {
				results.probes.fail(j)
			}
		}
	}
	return errors.Join(append(failures, results.publish(cfg))...)
}

func interruptible() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}

// results is everything measured so far.
type results struct {
	ratios   table
	overload overloadResults
	probes   probeResults
}

func (r *results) add(j job, f figure) {
	fmt.Fprintf(os.Stderr, "    %s\n", f)
	if j.isOverload() {
		r.overload.add(j, f)
	}
	if j.isProbe() {
		r.probes.add(j, f)
	}
	if !j.isOverload() && !j.isProbe() || f.Metric == peakRSSMetric {
		r.ratios.add(j, f)
	}
}

// publish prints the tables that have rows, and draws the chart if asked to.
func (r *results) publish(cfg config) error {
	if len(r.ratios.rows) > 0 {
		fmt.Print(r.ratios.markdown(), legend(cfg.scale))
	}
	if len(r.overload.rows) > 0 {
		fmt.Print(r.overload.markdown(), overloadLegend(cfg.scale))
	}
	if r.probes.has(cfg.quotaRows) {
		fmt.Print(r.probes.markdown(cfg.quotaRows), quotaLegend(cfg.scale))
	}
	if r.probes.has(cfg.modelRows) {
		fmt.Print(r.probes.markdown(cfg.modelRows), modelLegend(cfg.scale))
	}
	if r.probes.has(cfg.serverRows) {
		fmt.Print(r.probes.markdown(cfg.serverRows), serverLegend(cfg.scale))
	}
	if r.probes.has(cfg.transferRows) {
		fmt.Print(r.probes.markdown(cfg.transferRows), transferLegend(cfg.scale))
	}
	if cfg.chart == "" {
		return nil
	}
	if err := r.overload.writeChart(cfg.chart, chartDisk(cfg.disks)); err != nil {
		return fmt.Errorf("chart %s: %w", cfg.chart, err)
	}
	return nil
}
