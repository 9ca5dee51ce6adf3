package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"time"
	"unicode"
)

// hangAllowance is how long a child may run beyond its timed phases.
const hangAllowance = 20 * time.Minute

var tasks = map[task]func(*child) error{
	taskSet:         withStore(measureSet),
	taskBareSync:    measureBareSync,
	taskLoad:        withStore(measureLoad),
	taskRead:        withStore(measureEqualData),
	taskLarge:       withStore(measureLarge),
	taskHalfGet:     withStore(mixed("half Get, half Set", halfGet)),
	taskSetScan:     withStore(mixed("Set + scan", setThenScan)),
	taskRangeDelete: withStore(mixed("DeleteRange + Get + scan", deleteThenRead)),
	taskIdle:        withStore(measureIdle),
	taskFill:        withStore(fillForReopen),
	taskOpenClean:   measureOpen(openCleanMetric),
	taskCrash:       crashWithBacklog,
	taskOpenCrashed: measureOpen(openCrashedMetric),

	taskCapacity:     onSlowDisk(measureCapacity),
	taskFlood:        measureFlood,
	taskEqualFloods:  onSlowDisk(measureEqualFloods),
	taskBackPressure: onSlowDisk(measureBackPressure),

	taskNewSet:     withSetup(measureNewKeysBySet),
	taskNewSetMany: withSetup(measureNewKeysBySetMany),
	taskOverwrite:  withSetup(measureOverwrites),
	taskHeld:       withStore(measureHeldAtCap),
	taskRefusal:    withSetup(measureRefusals),
	taskHammer:     withSetup(measureHammering),
	taskStall:      withSetup(measureStalls),
	taskTenants:    withSetup(measureTenants),

	taskCASHot:         withLedger(hotKey, conditional(1)),
	taskCASSpread:      withLedger(anyKey, conditional(1)),
	taskBatchHot:       withLedger(hotKey, measureBatches),
	taskBatchSpread:    withLedger(anyKey, measureBatches),
	taskTransferHot:    withLedger(hotKey, conditional(2)),
	taskTransferSpread: withLedger(anyKey, conditional(2)),
	taskHotSet:         withStore(measureHotSet),
	taskCounter:        withStore(measureCounter),
	taskSmallSet:       withStore(measureSmallSet),
	taskLargeSet:       withStore(measureLargeSet),
	taskReopenedSet:    withStore(measureReopenedSet),
	taskBulk:           withStore(bulkLoad(100, 1)),
	taskBulkThird:      withStore(bulkLoad(100, 3)),
	taskBulkKiB:        withStore(bulkLoad(kib, kibShare)),

	taskWriteCSV:   writeCSV,
	taskImport:     measureImport,
	taskSettle:     withStore(settleImported),
	taskCopy:       copyToBadger,
	taskExport:     measureExport,
	taskBackup:     measureBackup,
	taskRestore:    measureRestore,
	taskLiveBackup: withStore(measureLiveBackup),
}

// child is the process that carries out one job.
type child struct {
	job
	store engine // set by withStore and withSetup
}

func runChild(encoded string) error {
	var c child
	if err := json.Unmarshal([]byte(encoded), &c.job); err != nil {
		return fmt.Errorf("%s: %w", jobVariable, err)
	}
	run, ok := tasks[c.Task]
	if !ok {
		return fmt.Errorf("%s: unknown task %q", jobVariable, c.Task)
	}
	limit := c.Scale.Load + 2*c.Scale.Overload + c.Scale.Settle + 10*c.Scale.Read + hangAllowance
	time.AfterFunc(limit, func() { log.Fatalf("%s: still running after %v", c.job, limit) })
	if err := run(&c); err != nil {
		return err
	}
	return c.reportMemory(peakRSSMetric, peakRSS)
}

// withStore runs measure with the job's engine open.
func withStore(measure func(*child) error) func(*child) error {
	return withOpened(func(c *child) (engine, error) { return openEngine(c.Engine, c.storeDir(), c.Callers) }, measure)
}

func withOpened(open func(*child) (engine, error), measure func(*child) error) func(*child) error {
	return func(c *child) (err error) {
		if c.store, err = open(c); err != nil {
			return err
		}
		err = measure(c)
		return errors.Join(err, c.store.Close())
	}
}

func (c *child) storeDir() string { return filepath.Join(c.Dir, "store") }

// report sends a figure to the parent, noting any refusals since the last one.
func (c *child) report(m metric, value float64, notes ...string) error {
	if l, ok := c.store.(*latticeEngine); ok {
		if n := l.refusals.Swap(0); n > 0 {
			notes = append(notes, fmt.Sprintf("%d refusals", n))
		}
	}
	return json.NewEncoder(os.Stdout).Encode(figure{Metric: m, Value: value, Notes: notes})
}

// reportRate drives w as one phase and reports its rate.
func (c *child) reportRate(m metric, w workload) error {
	got, err := c.drive(m.Name, w)
	if err != nil {
		return err
	}
	return c.report(m, got.rate())
}

// drive runs w as the named phase.
func (c *child) drive(phase string, w workload) (got throughput, err error) {
	err = c.profile(phase, func() error {
		got, err = w.run(c.Shape)
		return err
	})
	if err != nil {
		return throughput{}, fmt.Errorf("%s: %w", phase, err)
	}
	return got, nil
}

// profile calls run, under a CPU profile if the job asks for one.
func (c *child) profile(phase string, run func() error) (err error) {
	if c.ProfileDir == "" {
		return run()
	}
	if err := os.MkdirAll(c.ProfileDir, 0o750); err != nil {
		return err
	}
	name := strings.ToLower(fmt.Sprintln(c.Engine, c.Shape.Keys, c.Shape.valueSize(), c.Setup, phase))
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	f, err := os.Create(filepath.Join(c.ProfileDir, strings.Join(words, "-")+".pprof"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := pprof.StartCPUProfile(f); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return run()
}
