// Bench measures Lattice beside Pebble, Badger and bbolt, with every write
// synced, and prints a Markdown table of ratios against Lattice's targets.
// Each figure also goes to stderr as it is measured. It runs on Linux.
//
//	go run .          # everything
//	go run . -quick   # a check that the benchmark works; the figures mean little
//	go run . -work load -keys text -values 1KiB -load 15s -cpuprofile profiles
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

// runParent runs the selected cases one at a time. It prints the table even
// after a failed case or an interrupt, with whatever was measured.
func runParent(args []string) error {
	cfg, err := parseFlags(args)
	if err != nil {
		return err
	}
	cases := plan(cfg)
	if len(cases) == 0 {
		return errors.New("none of the chosen -work runs on the chosen -engines")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	var results table
	var failures []error
	for i, c := range cases {
		fmt.Fprintf(os.Stderr, "[%d/%d] %s\n", i+1, len(cases), c[0])
		err := runCase(ctx, cfg.dir, c, func(j job, f figure) {
			fmt.Fprintf(os.Stderr, "    %s\n", f)
			results.add(j, f)
		})
		if ctx.Err() != nil {
			failures = append(failures, errors.New("interrupted"))
			break
		}
		if err != nil {
			failures = append(failures, err)
		}
	}
	fmt.Print(results.markdown(), legend(cfg.scale))
	return errors.Join(failures...)
}
