package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// scale holds how long each phase runs and how much data it uses.
type scale struct {
	Rounds    int           // of each Set, mixed, quota and model case
	Set       time.Duration // each Set phase
	Load      time.Duration // the sustained load
	BriefLoad time.Duration // the same, for Badger and bbolt
	Read      time.Duration // each read phase, and the warm-up
	Mixed     time.Duration // each mixed phase
	Quiet     time.Duration // this long without a compaction counts as settled
	Settle    time.Duration // the longest wait for that
	Overload  time.Duration // each overload case
	Relapse   time.Duration // how long a tree is watched once it is Healthy again
	Crowd     time.Duration // each phase of writing to all the tenants
	Watch     time.Duration // each phase of watching a writer beside a backup
	Poll      time.Duration // from one poll of a status page to the next
	Polls     int           // under load

	MaxLoadBytes int64 // a sustained load stops here, to bound the disk used
	PreloadBytes int64 // the store under the mixed work
	ReadBytes    int64 // the store under the reads on equal data
	LargeKeys    int64 // the large store
	ReopenKeys   int64 // the store whose clean Open is timed
	CappedKeys   int64 // the tree that is overwritten, or held at its cap; a multiple of setCallers
	CountedKeys  int64 // the tree that is given its first cap
	Tenants      int64 // active at once
	SpreadKeys   int64 // under the conditional writes and small batches, and in the large set
	BulkKeys     int64 // of a bulk load with small values
	TransferRows int64 // of the largest file that is imported
}

var (
	fullScale = scale{
		Rounds: 3, Set: 2 * time.Second, Load: time.Minute, BriefLoad: 10 * time.Second,
		Read: time.Second, Mixed: 3 * time.Second, Quiet: time.Second, Settle: 30 * time.Second,
		Overload: time.Minute, Relapse: 2 * time.Second, Crowd: 10 * time.Second,
		Watch: 5 * time.Second, Poll: time.Second, Polls: 16,
		MaxLoadBytes: 25e9, PreloadBytes: 64 * mib, ReadBytes: 1024 * mib, LargeKeys: 20e6, ReopenKeys: 4e6,
		CappedKeys: 1e6, CountedKeys: 10e6, Tenants: 10e3, SpreadKeys: 100e3, BulkKeys: 10e6, TransferRows: 10e6,
	}
	quickScale = scale{
		Rounds: 1, Set: blink, Load: blink, BriefLoad: blink, Read: blink, Mixed: blink, Quiet: blink, Settle: blink,
		Overload: 5 * blink, Relapse: blink, Crowd: blink,
		Watch: blink, Poll: blink, Polls: 4,
		MaxLoadBytes: 16 * mib, PreloadBytes: mib, ReadBytes: 4 * mib, LargeKeys: 50e3, ReopenKeys: 50e3,
		CappedKeys: 6400, CountedKeys: 50e3, Tenants: 200, SpreadKeys: 1000, BulkKeys: 40e3, TransferRows: 10e3,
	}
)

const blink = 20 * time.Millisecond

// config is what the command line selected.
type config struct {
	work, engines []string
	shapes        []shape
	disks         []diskModel
	loads         []float64 // ascending
	quotaRows     []probeRow
	modelRows     []probeRow
	serverRows    []probeRow
	transferRows  []probeRow
	skipped       []string // what was chosen and cannot be run, and why
	chart         string
	dir           string
	profileDir    string
	scale         scale
}

func parseFlags(args []string) (config, error) {
	var cfg config
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	work := choose(flags, "work", []string{workSet, workLoad, workRead, workMixed, workLarge, workOpen, workOverload, workQuota, workModel, workServer, workTransfer})
	engines := choose(flags, "engines", append(engineNames, etcdName, valkeyName, sqliteName))
	keys := choose(flags, "keys", []string{randomKeys, textKeys})
	values := choose(flags, "values", []string{"100B", "1KiB", "64KiB"})
	valueBytes := map[string]int{"100B": 100, "1KiB": kib, "64KiB": 64 * kib}
	disks := chooseFrom(flags, "disks", diskModels, func(m diskModel) string { return m.Name })
	loads := chooseFrom(flags, "loads", []float64{lightLoad, 1, 2, heavyLoad}, func(x float64) string { return fmt.Sprint(x) })
	rows := chooseFrom(flags, "rows", slices.Concat(quotaRows(), modelRows(), serverRows(), transferRows()), func(r probeRow) string { return r.name })
	flags.Lookup("rows").Usage += " in the quota, model, server and transfer work"
	overload := flags.Duration("overload-time", 0, fmt.Sprintf("length of each overload case (default %v)", fullScale.Overload))
	load := flags.Duration("load", 0, fmt.Sprintf("length of the sustained load (default %v)", fullScale.Load))
	phase := flags.Duration("time", 0, fmt.Sprintf("length of each Set, read and mixed phase (default %v, %v, %v)",
		fullScale.Set, fullScale.Read, fullScale.Mixed))
	settle := flags.Duration("settle", 0, fmt.Sprintf("longest wait for compactions to end (default %v)", fullScale.Settle))
	rounds := flags.Int("rounds", 0, fmt.Sprintf("runs of each Set, mixed, quota, model, server and transfer case, of which the median counts (default %d)", fullScale.Rounds))
	quick := flags.Bool("quick", false, "make everything tiny, to check that the benchmark works")
	flags.StringVar(&cfg.dir, "dir", os.TempDir(), "make the stores under this `directory`; it should be on a real disk")
	flags.StringVar(&cfg.profileDir, "cpuprofile", "", "write a CPU profile of each phase to this `directory`")
	flags.StringVar(&cfg.chart, "chart", "", "draw the overload chart in this SVG (or .png) `file`")
	if err := flags.Parse(args); err != nil {
		return config{}, err
	}
	if flags.NArg() > 0 {
		return config{}, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if min(*load, *phase, *settle, *overload) < 0 || *rounds < 0 {
		return config{}, errors.New("-load, -time, -settle, -overload-time and -rounds cannot be negative")
	}
	if cfg.chart != "" && !slices.Contains(work.chosen, workOverload) {
		return config{}, errors.New("-chart needs overload among the -work")
	}

	cfg.work, cfg.engines = work.chosen, engines.chosen
	cfg.disks, cfg.loads = disks(), slices.Sorted(slices.Values(loads()))
	cfg.quotaRows, cfg.modelRows = among(rows(), quotaRows()), among(rows(), modelRows())
	if cfg.serverRows = among(rows(), serverRows()); tasks[taskServe] == nil {
		if cfg.serverRows = nil; len(cfg.work) == 1 && cfg.work[0] == workServer {
			return config{}, errors.New("-work server needs go run -tags server")
		}
	}
	if slices.Contains(cfg.work, workTransfer) {
		cfg.chooseTransfers(among(rows(), transferRows()))
	}
	for _, k := range keys.chosen {
		for _, v := range values.chosen {
			cfg.shapes = append(cfg.shapes, shape{Keys: k, ValueBytes: valueBytes[v]})
		}
	}
	cfg.scale = fullScale
	if *quick {
		cfg.scale = quickScale
	}
	if *load > 0 {
		cfg.scale.Load, cfg.scale.BriefLoad = *load, min(*load, fullScale.BriefLoad)
	}
	if *phase > 0 {
		cfg.scale.Set, cfg.scale.Read, cfg.scale.Mixed = *phase, *phase, *phase
	}
	cfg.scale.Settle = cmp.Or(*settle, cfg.scale.Settle)
	cfg.scale.Overload = cmp.Or(*overload, cfg.scale.Overload)
	cfg.scale.Rounds = cmp.Or(*rounds, cfg.scale.Rounds)
	return cfg, nil
}

// choice is a flag that takes a comma-separated subset of some names.
type choice struct{ allowed, chosen []string }

func choose(flags *flag.FlagSet, name string, allowed []string) *choice {
	c := &choice{allowed: allowed, chosen: allowed}
	flags.Var(c, name, "comma-separated `list` of "+name+" to run")
	return c
}

// chooseFrom is choose for things that have names. The function it returns
// gives those chosen, once the flags are parsed.
func chooseFrom[T any](flags *flag.FlagSet, name string, all []T, nameOf func(T) string) func() []T {
	var names []string
	for _, v := range all {
		names = append(names, nameOf(v))
	}
	c := choose(flags, name, names)
	return func() (chosen []T) {
		for _, name := range c.chosen {
			chosen = append(chosen, all[slices.Index(names, name)])
		}
		return chosen
	}
}

func (c *choice) String() string { return strings.Join(c.chosen, ",") }

func (c *choice) Set(list string) error {
	c.chosen = nil
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(c.allowed, name) {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(c.allowed, ", "))
		}
		if !slices.Contains(c.chosen, name) {
			c.chosen = append(c.chosen, name)
		}
	}
	return nil
}
