package wal

import "time"

const (
	smallFrameBytes = 96 << 10
	minRunFrames    = 8
	maxZeroBytes    = 1 << 20
	maxZeroTime     = 4 * time.Millisecond
	restFrames      = 256
)

// writeAhead decides how many zeros to write past the end of a new file.
//
// A sync over blocks that were written before changes no metadata, and costs
// about half as much. So once a run of small frames shows that syncs are the
// cost, zeros go ahead of them, in proportion to the run. On a disk where that
// holds up a write noticeably, bandwidth is the cost, and it backs off.
type writeAhead struct {
	run   int           // small frames in a row; negative while resting
	plain time.Duration // what the last append without zeros took
}

func (w *writeAhead) zeros(frameBytes int) int64 {
	if frameBytes > smallFrameBytes || w.run < minRunFrames {
		return 0
	}
	return min(int64(w.run)*int64(frameBytes), maxZeroBytes)
}

func (w *writeAhead) observe(frameBytes int, withZeros bool, took time.Duration) {
	if w.run = min(w.run+1, maxZeroBytes/frameBytes); frameBytes > smallFrameBytes {
		w.run = min(w.run, 0)
	}
	if !withZeros {
		w.plain = took
	} else if took > w.plain+maxZeroTime {
		if w.run /= 4; w.run < minRunFrames {
			w.run = -restFrames
		}
	}
}
