package demo

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/lattice-kv/lattice"
)

// summary words a result. Each sentence follows from the counts, so a run
// that went badly says so.
func (s *screen) summary(r result) {
	busy, quiet := &r.whole.busy, &r.whole.quiet
	s.println("")
	s.item("flood", fmt.Sprintf("%.0f MB/s offered, %.1f MB/s accepted; the log and the tables share the disk's %.0f MB/s",
		r.flood.megabytes(r.flood.busy.offered), r.flood.megabytes(r.flood.busy.accepted), diskRate/1e6))
	s.item("busy", outcomes(busy, "batches"))
	s.item("quiet", outcomes(quiet, "writes"))
	s.item("", fmt.Sprintf("99th percentile %s ms in the flood, %s ms before it",
		milliseconds(&r.flood.quiet, 0.99), milliseconds(&r.calm.quiet, 0.99)))
	if r.whole.memory > 0 {
		s.item("memory", fmt.Sprintf("highest reading %s %s, while %s MB was offered",
			memory(r.whole.memory), memoryKind, humanize.Comma(busy.offered*batchSize/1e6)))
	}
	s.item("recovery", r.recoveryText())
	s.item("check", r.checkText())
	for _, t := range []*tally{busy, quiet} {
		if t.firstFailure != nil {
			s.item("error", fmt.Sprintf("%q", t.firstFailure))
		}
	}
}

func outcomes(t *tally, noun string) string {
	text := fmt.Sprintf("%s %s: %s accepted, %s refused, %s timed out", humanize.Comma(t.offered), noun,
		humanize.Comma(t.accepted), humanize.Comma(t.refused), humanize.Comma(t.late))
	if t.failed > 0 {
		text += fmt.Sprintf(", %s failed", humanize.Comma(t.failed))
	}
	return text
}

func (r result) recoveryText() string {
	switch {
	case !r.healthyAtEnd:
		return "the busy tree was not yet healthy when the demo ended"
	case r.whole.busyState == lattice.Healthy:
		return "the busy tree read healthy throughout"
	case r.recoveredIn == 0:
		return "the busy tree was healthy again before the flood stopped"
	}
	return fmt.Sprintf("the busy tree was healthy %.1f s after the flood stopped, and stayed so", r.recoveredIn.Seconds())
}

// checkText compares the keys in the busy tree with what its callers were told.
func (r result) checkText() string {
	accepted, unknown := r.whole.busy.accepted*batchKeys, r.whole.busy.unknown*batchKeys
	found := fmt.Sprintf("a scan finds %s keys", humanize.Comma(r.storedKeys))
	switch extra := r.storedKeys - accepted; {
	case extra == 0:
		return found + ", exactly as many as were accepted"
	case extra > 0 && extra <= unknown:
		return fmt.Sprintf("%s: those accepted, and %s reported as outcome unknown", found, humanize.Comma(extra))
	}
	return fmt.Sprintf("%s, but %s were accepted: THIS IS A BUG", found, humanize.Comma(accepted))
}
