package main

import (
	"cmp"
	"fmt"
	"slices"
)

// The groups of cases that -work selects.
const (
	workSet      = "set"
	workLoad     = "load"
	workRead     = "read"
	workMixed    = "mixed"
	workLarge    = "large"
	workOpen     = "open"
	workOverload = "overload"
	workQuota    = "quota"
	workModel    = "model"
	workServer   = "server"
	workTransfer = "transfer"
)

// task names what one child process does.
type task string

const (
	taskSet         task = "set"
	taskBareSync    task = "bare-sync"
	taskLoad        task = "load"
	taskRead        task = "read"
	taskLarge       task = "large"
	taskHalfGet     task = "half-get"
	taskSetScan     task = "set-scan"
	taskRangeDelete task = "range-delete"
	taskIdle        task = "idle"
	taskFill        task = "fill"
	taskOpenClean   task = "open-clean"
	taskCrash       task = "crash"
	taskOpenCrashed task = "open-crashed"

	taskCapacity     task = "capacity"
	taskFlood        task = "flood"
	taskEqualFloods  task = "equal-floods"
	taskBackPressure task = "back-pressure"

	taskNewSet     task = "new-set"
	taskNewSetMany task = "new-setmany"
	taskOverwrite  task = "overwrite"
	taskHeld       task = "held"
	taskRefusal    task = "refusal"
	taskHammer     task = "hammer"
	taskStall      task = "stall"
	taskTenants    task = "tenants"

	taskCASHot         task = "cas-hot"
	taskCASSpread      task = "cas-spread"
	taskBatchHot       task = "batch-hot"
	taskBatchSpread    task = "batch-spread"
	taskTransferHot    task = "transfer-hot"
	taskTransferSpread task = "transfer-spread"
	taskHotSet         task = "plain-set"
	taskCounter        task = "counter"
	taskSmallSet       task = "small-orset"
	taskLargeSet       task = "large-orset"
	taskReopenedSet    task = "reopened-orset"
	taskBulk           task = "bulk"
	taskBulkThird      task = "bulk-third"
	taskBulkKiB        task = "bulk-1KiB"

	taskServe       task = "serve"
	taskRemoteSet   task = "remote-set"
	taskRemoteGet   task = "remote-get"
	taskRemoteBatch task = "remote-batch"
	taskRemoteFlood task = "remote-flood"

	taskWriteCSV   task = "write-csv"
	taskImport     task = "import"
	taskSettle     task = "settle"
	taskCopy       task = "copy"
	taskExport     task = "export"
	taskBackup     task = "backup"
	taskRestore    task = "restore"
	taskLiveBackup task = "live-backup"
	taskStatusPage task = "status-page"
)

// job is everything a child process is told.
type job struct {
	Task       task
	Engine     string
	Shape      shape
	Callers    int
	Scale      scale
	Dir        string
	ProfileDir string

	// Only in the overload cases.
	Disk     diskModel
	Load     float64 // as a multiple of Capacity; zero in a closed loop
	Capacity float64 // calls per second, as an earlier case measured it

	// Only in the quota, model, server and transfer cases.
	Setup setup
	// Serves is the task that a server is for.
	Serves task
	// Program is the path of the lattice program, if the task runs it.
	Program string
}

func (j job) isOverload() bool { return j.Disk != diskModel{} }

func (j job) isProbe() bool { return j.Setup != "" }

func (j job) String() string {
	switch {
	case j.isProbe():
		return fmt.Sprintf("%s, %s, %s", j.Task, j.Engine, j.Setup)
	case j.Load > 0:
		return fmt.Sprintf("%s at %gx, %s, disk %s", j.Task, j.Load, j.Engine, j.Disk.Name)
	case j.isOverload():
		return fmt.Sprintf("%s x%d, %s, disk %s", j.Task, j.Callers, j.Engine, j.Disk.Name)
	}
	return fmt.Sprintf("%s x%d, %s, %s keys, %s values", j.Task, j.Callers, j.Engine, j.Shape.Keys, j.Shape.valueSize())
}

// benchCase is the jobs that run in turn on one fresh directory.
type benchCase []job

const batchCallers = 16 // for SetMany and for the mixed work

// smallEntries is the shape of the cases that run only once.
var smallEntries = shape{Keys: randomKeys, ValueBytes: 100}

// plan lists the selected cases. Engines vary fastest, so that the figures of
// one ratio are taken close together in time.
func plan(cfg config) []benchCase {
	var cases []benchCase
	add := func(engines []string, s shape, callers int, tasks ...task) {
		for _, name := range engines {
			var c benchCase
			for _, t := range tasks {
				c = append(c, job{Task: t, Engine: name, Shape: s, Callers: callers, Scale: cfg.scale, ProfileDir: cfg.profileDir})
			}
			cases = append(cases, c)
		}
	}
	selected := func(names ...string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(cfg.engines, name) })
	}
	embedded := selected(slices.Clone(engineNames)...)
	onlyLattice, fullEngines := selected(latticeName), selected(latticeName, pebbleDefaultName, pebbleTunedName)

	for _, work := range cfg.work {
		switch work {
		case workSet:
			for _, s := range cfg.shapes {
				for range cfg.scale.Rounds {
					add([]string{bareSyncName}, s, 1, taskBareSync)
					for _, writers := range []int{1, 64, 512} {
						add(embedded, s, writers, taskSet)
					}
				}
			}
		case workLoad:
			for _, s := range cfg.shapes {
				add(embedded, s, batchCallers, taskLoad)
			}
		case workRead:
			for _, s := range cfg.shapes {
				add(fullEngines, s, batchCallers, taskRead)
			}
		case workMixed:
			for _, s := range cfg.shapes {
				for _, t := range slices.Repeat([]task{taskHalfGet, taskSetScan, taskRangeDelete}, cfg.scale.Rounds) {
					add(fullEngines, s, batchCallers, t)
				}
			}
		case workLarge:
			add(fullEngines, smallEntries, batchCallers, taskLarge)
		case workOpen:
			add(onlyLattice, smallEntries, 1, taskIdle)
			add(onlyLattice, smallEntries, batchCallers, taskFill, taskOpenClean)
			add(onlyLattice, smallEntries, 1, taskCrash, taskOpenCrashed)
		case workOverload:
			cases = append(cases, planOverload(cfg, selected(latticeName, pebbleTunedName))...)
		case workQuota:
			cases = append(cases, planProbes(cfg, cfg.quotaRows)...)
		case workModel:
			cases = append(cases, planProbes(cfg, cfg.modelRows)...)
		case workServer:
			cases = append(cases, planProbes(cfg, cfg.serverRows)...)
		case workTransfer:
			cases = append(cases, planTransfers(cfg)...)
		}
	}
	return cases
}

// planOverload begins each disk with Lattice's capacity, whichever the engines,
// because every load is a multiple of that.
func planOverload(cfg config, engines []string) (cases []benchCase) {
	if len(engines) == 0 {
		return nil
	}
	for _, disk := range cfg.disks {
		add := func(t task, engine string, load float64) {
			cases = append(cases, benchCase{{
				Task: t, Engine: engine, Shape: smallEntries, Callers: producers,
				Scale: cfg.scale, ProfileDir: cfg.profileDir, Disk: disk, Load: load,
			}})
		}
		add(taskCapacity, latticeName, 0)
		for _, load := range cfg.loads {
			for _, name := range engines {
				add(taskFlood, name, load)
			}
		}
		if slices.Contains(engines, latticeName) {
			add(taskEqualFloods, latticeName, heavyLoad)
			add(taskBackPressure, latticeName, 0)
		}
	}
	return cases
}

// probesOf returns those that some rows need of the chosen engines, each once.
func probesOf(cfg config, rows []probeRow) (probes []probe) {
	for _, r := range rows {
		for _, source := range r.sources() {
			if !slices.Contains(probes, source.probe) && slices.Contains(cfg.engines, source.engine) {
				probes = append(probes, source.probe)
			}
		}
	}
	return probes
}

func (p probe) job(cfg config) job {
	return job{
		Task: p.task, Engine: p.engine, Setup: p.setup, Shape: smallEntries, Callers: batchCallers,
		Scale: cfg.scale, ProfileDir: cfg.profileDir,
	}
}

// planProbes runs each probe that the chosen rows need once in a round, however
// many rows share it. Those of one task are next to each other.
func planProbes(cfg config, rows []probeRow) (cases []benchCase) {
	probes := probesOf(cfg, rows)
	slices.SortStableFunc(probes, func(a, b probe) int { return cmp.Compare(a.task, b.task) })
	for round := range cfg.scale.Rounds {
		for _, p := range probes {
			if round == 0 || p.task != taskStall && p.task != taskTenants && p.task != taskRemoteFlood { // those are long
				cases = append(cases, benchCase{p.job(cfg)})
			}
		}
	}
	return cases
}
