package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
)

// SQLite's cache is as large as all the memory that Lattice may take.
const (
	sqlitePageBytes  = 16 * kib
	sqliteCacheBytes = 576 * mib
)

func (c *child) csvPath() string { return filepath.Join(c.Dir, "rows.csv") }

// rows returns the size of the job's dataset.
func (c *child) rows() int64 {
	d, _ := datasetOf(c.Setup)
	return c.Scale.TransferRows / d.share
}

var (
	givenNames  = strings.Fields("Ada Alan Barbara Claude Donald Edsger Frances Grace John Katherine Leslie Margaret Niklaus Radia Tony Zoë")
	familyNames = strings.Fields("Allen Backus Dijkstra Hamilton Hoare Hopper Johnson Knuth Lamport Liskov Lovelace Müller Perlman Shannon Turing Wirth")
)

func writeCSV(c *child) error {
	d, _ := datasetOf(c.Setup)
	return writeSynced(c.csvPath(), func(w io.Writer) error {
		out := bufio.NewWriterSize(w, mib)
		_, err := out.WriteString("id,name,email,amount,created\n")
		for i := int64(0); i < c.rows() && err == nil; i++ {
			_, err = out.Write(appendCSVRow(out.AvailableBuffer(), i, d.ascending))
		}
		return errors.Join(err, out.Flush())
	})
}

// appendCSVRow appends row i. One name in four needs quotes.
func appendCSVRow(b []byte, i int64, ascending bool) []byte {
	id := mix(uint64(i))
	if ascending {
		b = strconv.AppendInt(b, i+1, 10)
	} else {
		b = fmt.Appendf(b, "%016x", id)
	}
	r := mix(id)
	given, family := givenNames[r%16], familyNames[r>>4%16]
	if r>>8%4 == 0 {
		b = fmt.Appendf(b, `,"%s, %s"`, family, given)
	} else {
		b = fmt.Appendf(b, ",%s %s", given, family)
	}
	b = fmt.Appendf(b, ",user%d@example.com,%d.%02d,", r>>10%1e8, r>>37%1e4, r>>51%100)
	return append(time.Unix(17e8+int64(mix(r)%1e8), 0).UTC().AppendFormat(b, time.RFC3339), '\n')
}

func measureImport(c *child) error {
	if c.Engine == sqliteName {
		return measureSQLiteImport(c)
	}
	cost, err := runProgram(c.Program, "import", "--dir", c.storeDir(), "bench", c.csvPath(), "--key", "id")
	if err != nil {
		return err
	}
	if err := c.checkRows(c.storeDir()); err != nil {
		return err
	}
	return c.reportTransfer(cost)
}

func measureSQLiteImport(c *child) error {
	d, table := datasetOf(c.Setup)
	path, idType := filepath.Join(c.Dir, "rows.sqlite"), "TEXT"
	if d.ascending {
		idType = "INTEGER"
	}
	if table == byRowID {
		table = ""
	}
	// A rollback journal costs nothing for new pages, where a WAL would write each twice.
	cost, err := runProgram(sqliteName, "-bail", "-init", os.DevNull, path,
		fmt.Sprintf("PRAGMA page_size=%d; PRAGMA cache_size=-%d;", sqlitePageBytes, sqliteCacheBytes/kib),
		"PRAGMA synchronous=FULL; PRAGMA locking_mode=EXCLUSIVE;",
		fmt.Sprintf("CREATE TABLE bench(id %s PRIMARY KEY, name TEXT, email TEXT, amount TEXT, created TEXT) %s;", idType, table),
		fmt.Sprintf(".import --csv --skip 1 %q bench", c.csvPath()))
	if err != nil {
		return err
	}
	count, err := exec.Command(sqliteName, "-init", os.DevNull, path, "SELECT count(*) FROM bench").Output()
	if err == nil && string(count) != fmt.Sprintln(c.rows()) {
		err = fmt.Errorf("the table has %q rows, want %d", count, c.rows())
	}
	if err := errors.Join(err, os.Remove(path)); err != nil {
		return err
	}
	return c.reportTransfer(cost)
}

func measureExport(c *child) error {
	path := filepath.Join(c.Dir, "export.jsonl")
	cost, err := runProgram(c.Program, "export", "--dir", c.storeDir(), "bench", path)
	if err != nil {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	var entries int64
	lines := bufio.NewScanner(bufio.NewReaderSize(f, mib))
	for lines.Scan() {
		if cost.bytes += int64(len(lines.Bytes())) + 1; bytes.HasPrefix(lines.Bytes(), []byte(`{"key":`)) {
			entries++
		}
	}
	if err := errors.Join(lines.Err(), f.Close(), os.Remove(path)); err != nil {
		return err
	}
	if entries != c.rows() {
		return fmt.Errorf("the export has %d entries, want %d", entries, c.rows())
	}
	return c.reportTransfer(cost)
}

// A cost is what one transfer took.
type cost struct {
	wall, processor time.Duration
	peakMiB         float64
	bytes           int64 // of the file that it wrote, if it wrote one
}

// runProgram runs a program to its end. The peak is no less than this process's RSS, which is small.
func runProgram(name string, args ...string) (cost, error) {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	start := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		return cost{}, fmt.Errorf("%s: %w: %.1000s", name, err, out)
	}
	usage := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	return cost{wall: time.Since(start), processor: processorTime(usage), peakMiB: float64(usage.Maxrss) * kib / mib}, nil
}

func processorTime(usage *syscall.Rusage) time.Duration {
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (c *child) reportTransfer(cost cost) error {
	note := fmt.Sprintf("%.2f s of processor", cost.processor.Seconds())
	if cost.bytes > 0 {
		note += ", " + humanize.Bytes(uint64(cost.bytes))
	}
	return c.reportAll(figure{transferRate, float64(c.rows()) / cost.wall.Seconds(), []string{note}}, figure{transferRSS, cost.peakMiB, nil})
}
