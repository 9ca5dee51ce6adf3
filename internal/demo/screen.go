package demo

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lattice-kv/lattice"
)

// style is an ANSI select-graphic-rendition code.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// screen prints whole lines and never moves the cursor, so that a pipe gets
// what a terminal does.
type screen struct {
	out    io.Writer
	colour bool
	err    error // the first write that failed
}

func (s *screen) println(line string) {
	if s.err == nil {
		_, s.err = fmt.Fprintln(s.out, line)
	}
}

func (s *screen) paint(st style, text string) string {
	if !s.colour || st == plain || text == "" {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

func (s *screen) intro(http, grpc string) {
	s.println(s.paint(bold, "Lattice under overload") +
		fmt.Sprintf(": every write synced, a disk held to %.0f MB/s, a memory budget of %d MiB.",
			diskRate/1e6, memoryBudget>>20))
	s.println("")
	s.item("busy", fmt.Sprintf("gets %d-key batches, with %.0f s deadlines, from a producer that never slows down",
		batchKeys, deadline.Seconds()))
	s.item("quiet", fmt.Sprintf("shares the store and the disk, and gets %d small writes a second", quietRate))
	s.item("page", "http://"+http+"/")
	s.item("commands", "lattice status --addr "+grpc)
}

func (s *screen) heading() {
	s.println("")
	s.println(s.paint(dim, "                ────────────────── busy tree, MB/s ──────────────────  ─── quiet tree, ms ──"))
	s.println(s.paint(bold, " time phase     state     offered accepted refused  ") +
		s.paint(green, "█") + " in  " + s.paint(yellow, "░") + " refused  " +
		s.paint(bold, "  state     median   max memory"))
}

// item prints a labelled sentence.
func (s *screen) item(label, text string) {
	s.println("  " + s.paint(bold, fmt.Sprintf("%-9s", label)) + text)
}

func (s *screen) line(in interval) {
	accepted, refused := in.megabytes(in.busy.accepted), in.megabytes(in.busy.refused)
	phaseStyle, refusedStyle := plain, dim
	if in.phase == flood {
		phaseStyle = bold
	}
	if in.busy.refused > 0 {
		refusedStyle = yellow
	}
	s.println(fmt.Sprintf("%5.1f %s  %s %7.1f %8.1f %s  %s  %s %6s %5s %6s",
		in.at.Seconds(), s.paint(phaseStyle, fmt.Sprintf("%-8s", in.phase.name)),
		s.state(in.busyState), in.megabytes(in.busy.offered), accepted,
		s.paint(refusedStyle, fmt.Sprintf("%7.1f", refused)), s.bar(accepted, refused),
		s.state(in.quietState), milliseconds(&in.quiet, 0.5), milliseconds(&in.quiet, 1), memory(in.memory)))
}

func (s *screen) state(state lattice.State) string {
	st := green
	switch state {
	case lattice.Throttled:
		st = yellow
	case lattice.Saturated:
		st = red
	}
	return s.paint(st, fmt.Sprintf("%-9s", state))
}

// bar draws two rates in MB/s, on a scale where the flood fills it.
func (s *screen) bar(accepted, refused float64) string {
	const width = 17
	const perCell = floodRate / 1e6 / width
	eighths := min(int(math.Ceil(accepted/perCell*8)), width*8)
	solid := strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
	used := (eighths + 7) / 8
	shaded := min(int(math.Round(refused/perCell)), width-used)
	return s.paint(green, solid) + s.paint(yellow, strings.Repeat("░", shaded)) + strings.Repeat(" ", width-used-shaded)
}

// milliseconds renders a latency quantile of t.
func milliseconds(t *tally, q float64) string {
	d, ok := t.latency(q)
	if !ok {
		return "-"
	}
	ms := d.Seconds() * 1e3
	if ms < 10 {
		return fmt.Sprintf("%.1f", ms)
	}
	return fmt.Sprintf("%.0f", ms)
}

func memory(bytes uint64) string {
	if bytes == 0 {
		return "-"
	}
	return humanize.Bytes(bytes - bytes%1e6) // Rounded up, it could be a wider "1000 MB".
}
