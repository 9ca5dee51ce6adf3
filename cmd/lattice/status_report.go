package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/spell"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A statusReport is an overview as text.
type statusReport struct{ *bytes.Buffer }

func (c *statusCommand) report(text *bytes.Buffer, o *pb.Overview) {
	r, most := statusReport{text}, int(c.request.Limit)
	r.line("%s  %s", strings.ToUpper(lattice.State(o.State).String()), o.Headline)
	for _, f := range o.Findings {
		r.finding(f, o.At.AsTime(), c.commandLine)
	}
	r.figures(o)
	r.table("TREE\tSTATE\tACCEPTED/S\tREFUSED/S\tQUEUED\tWHY", wire.Each(o.Trees, treeRow), most, o.Matched)
	r.table("LIMIT ON\tDIMENSION\tUSED\tLIMIT", wire.Each(o.Limits, limitRow), most, o.LimitCount)
	r.table("CURSOR\tTREE\tLAG\tSTATUS", wire.Each(o.Cursors, cursorRow), most, o.CursorCount)
}

func (r statusReport) line(format string, args ...any) {
	r.WriteString(escapeControls(fmt.Sprintf(format, args...)) + "\n")
}

func (r statusReport) finding(f *pb.Finding, now time.Time, commandLine func(string, ...string) string) {
	title := f.Kind
	if f.Since != nil {
		since := f.Since.AsTime()
		title += fmt.Sprintf(", since %s (%s)", since.Local().Format("Jan 2 15:04:05 MST"), spell.Duration(max(now.Sub(since).Round(time.Second), time.Second)))
	}
	r.line("")
	r.line("%s", title)
	for _, sentence := range append([]string{f.What}, f.Who...) {
		r.line("  %s", sentence)
	}
	for _, step := range f.Steps {
		if step.Command == "" {
			r.line("  - %s.", step.Purpose)
			continue
		}
		r.line("  - %s:", step.Purpose)
		r.line("      %s", commandLine(step.Command, step.Args...))
	}
}

func (r statusReport) figures(o *pb.Overview) {
	m := o.Machine
	if m == nil {
		return
	}
	r.line("")
	if n := len(o.Samples); n > 0 {
		s := o.Samples[n-1]
		r.line("Writes  %s offered, %s accepted and %s refused a second; queue wait %s, flush %s",
			spell.Rounded(s.Offered), spell.Rounded(s.Accepted), spell.Rounded(s.Refused), latency(s.QueueWait), latency(s.FlushLatency))
	}
	if m.DiskReserve > 0 {
		r.line("Disk    %s free, of which %s is the reserve; %s to compact", spell.RoundedSize(m.DiskFree), spell.RoundedSize(m.DiskReserve), spell.RoundedSize(m.CompactionDebt))
	}
	r.line("Memory  %s queued, %s not yet in tables", spell.RoundedSize(m.QueuedBytes), spell.RoundedSize(m.RecentBytes))
}

// table prints the first of some rows, which are themselves the first of a total.
func (r statusReport) table(header string, rows [][]string, most int, total int32) {
	if len(rows) == 0 {
		return
	}
	rows = rows[:min(most, len(rows))]
	text := "\n" + header + "\n"
	for _, cells := range rows {
		text += strings.Join(wire.Each(cells, field), "\t") + "\n"
	}
	columns := tabwriter.NewWriter(r, 0, 0, 2, ' ', 0)
	_, _ = columns.Write([]byte(text)) // A buffer cannot fail.
	_ = columns.Flush()
	if rest := int(total) - len(rows); rest > 0 {
		r.line("and %s more", spell.Rounded(float64(rest)))
	}
}

func treeRow(t *pb.TreeOverview) []string {
	return []string{t.Tree, lattice.State(t.State).String(), spell.Rounded(t.Accepted), spell.Rounded(t.Refused), spell.RoundedSize(t.QueuedBytes), cmp.Or(t.Why, "-")}
}

func limitRow(u *pb.LimitUse) []string {
	subject, q := "tree "+u.Tree, wire.FromQuota(u.Quota)
	if u.Tree == "" {
		subject = "tenant " + u.Tenant
	}
	limit, note := q.Limit, ""
	if limit == lattice.Unlimited {
		limit, note = q.Advisory, " (advisory)"
	}
	return []string{subject, q.Dimension.String(), spell.Used(q.Dimension, q.Used, limit), spell.Limit(q.Dimension, limit) + note}
}

func cursorRow(c *pb.CursorStatus) []string {
	return []string{c.Name, c.Tree, c.Lag.AsDuration().Round(time.Millisecond).String(), cursorState(lattice.CursorStatus{Gap: c.Gap, Fresh: c.Fresh})}
}

func latency(d *durationpb.Duration) string {
	if d == nil {
		return "-"
	}
	return humanize.SIWithDigits(d.AsDuration().Seconds(), 1, "s")
}
