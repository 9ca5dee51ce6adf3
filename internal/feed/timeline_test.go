package feed

import (
	"testing"
	"time"
)

func TestTimelineStaysSmallAndClose(t *testing.T) {
	const batches, gap = 1_000_000, 50 * time.Millisecond
	var line timeline
	for version := range uint64(batches) {
		line.add(version+1, time.Duration(version)*gap)
	}
	for behind := uint64(1); behind < batches; behind *= 3 {
		want := time.Duration(behind-1) * gap
		if got := line.lag(batches - behind); got < want || got > want+want/3 {
			t.Errorf("%d batches behind: a lag of %v, want about %v", behind, got, want)
		}
	}
	if len(line.spans) > maxSpans {
		t.Errorf("%d spans", len(line.spans))
	}
}

func TestLagIsNotDatedFromWhatHasBeenRead(t *testing.T) {
	var line timeline
	line.add(1, 0)
	line.add(2, time.Hour)
	line.add(3, time.Hour+time.Second)
	if got := line.lag(1); got != time.Second {
		t.Errorf("lag = %v", got)
	}
}
