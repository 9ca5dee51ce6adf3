package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/rows"
	"github.com/lattice-kv/lattice/internal/rows/load"
	"github.com/lattice-kv/lattice/internal/spell"
)

// maxBadRowsOnScreen keeps a mistyped key from scrolling a terminal for
// minutes. A file or a pipe gets every bad row.
const maxBadRowsOnScreen = 20

// importReport tells the user about an import while it runs.
type importReport struct {
	stderr  *bufio.Writer
	name    string
	input   *countingReader
	bar     *progressbar.ProgressBar // nil unless stderr is a terminal
	badRows int64
	noted   int
	slowed  bool // the user has been told of a limit
}

// countingReader lets one goroutine see how much another has read.
type countingReader struct {
	io.Reader
	n atomic.Int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.n.Add(int64(n))
	return n, err
}

// newImportReport returns a report on file, which must be read through the
// report's input.
func newImportReport(stderr io.Writer, name string, file *os.File) *importReport {
	r := &importReport{stderr: bufio.NewWriter(stderr), name: name, input: &countingReader{Reader: file}}
	if !isTerminal(stderr) {
		return r
	}
	size := int64(-1) // unknown: a spinner
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		size = info.Size()
	}
	r.bar = progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(stderr),
		progressbar.OptionShowBytes(true),
		progressbar.OptionSetWidth(25),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish())
	return r
}

// update names the bad rows of a batch and moves the bar. Errors in writing
// to stderr are dropped: they are no reason to stop an import.
func (r *importReport) update(progress load.Progress, bad []*rows.BadRowError) {
	for _, row := range bad {
		r.badRows++
		switch {
		case r.bar == nil || r.badRows <= maxBadRowsOnScreen:
			r.warn(r.name + ": " + row.Error())
		case r.badRows == maxBadRowsOnScreen+1:
			r.warn("there are more bad rows; redirect stderr to a file to list them all")
		}
	}
	_ = r.stderr.Flush()
	if r.bar != nil {
		r.bar.Describe(spell.Counted(progress.Rows, "row"))
		_ = r.bar.Set64(r.input.n.Load())
	}
}

// waiting says, once, that a tenant's limit is slowing the import.
func (r *importReport) waiting(refusal error) {
	if e, ok := errors.AsType[*lattice.QuotaExceededError](refusal); ok && !r.slowed {
		r.slowed = true
		r.warn(fmt.Sprintf("slowing down: the %v limit of tenant %q is %s", e.Dimension, e.Tenant, spell.Limit(e.Dimension, e.Limit)))
		_ = r.stderr.Flush()
	}
}

// note prints those of a reader's notes that are new.
func (r *importReport) note(notes []string) {
	for _, note := range notes[r.noted:] {
		r.warn(r.name + ": " + note)
	}
	r.noted = len(notes)
	_ = r.stderr.Flush()
}

func (r *importReport) warn(message string) {
	r.clearBar()
	warn(r.stderr, message)
}

// clearBar takes the bar off the screen.
func (r *importReport) clearBar() {
	if r.bar != nil {
		_ = r.bar.Clear()
	}
}

func printImportSummary(out io.Writer, asJSON bool, s importJSON) error {
	if asJSON {
		return printJSON(out, s)
	}
	line := fmt.Sprintf("imported %s into %s in %.1f s", spell.Counted(s.Rows, "row"), field(s.Tree), s.Seconds)
	if s.DryRun {
		line = fmt.Sprintf("would import %s into %s", spell.Counted(s.Rows, "row"), field(s.Tree))
	} else if s.Rows > 0 && s.Seconds >= 0.1 {
		line += fmt.Sprintf(" (%s rows/s)", humanize.Comma(int64(float64(s.Rows)/s.Seconds)))
	}
	if s.Repeats > 0 {
		atLeast := ""
		if !s.RepeatsExact {
			atLeast = "at least "
		}
		line += fmt.Sprintf("; %s%s (the last row wins)", atLeast, spell.Counted(s.Repeats, "repeated key"))
	} else if !s.RepeatsExact {
		line += "; too many keys to check them all for repeats"
	}
	if s.BadRows > 0 {
		line += fmt.Sprintf("; %s skipped", spell.Counted(s.BadRows, "bad row"))
	}
	if s.Expired > 0 {
		line += fmt.Sprintf("; %s skipped", spell.Counted(s.Expired, "expired row"))
	}
	_, err := fmt.Fprintln(out, line)
	return err
}
