package wal

import "time"

const (
	smallFrameBytes = 96 << 10
	minRunFrames    = 8
	minZeroBytes    = 16 << 10
	maxZeroBytes    = 1 << 20

	// Zeros are slow if they add this long to an append, at under this rate.
	slowZeroTime     = 2 * time.Millisecond
	slowZeroPerMilli = 80 << 10

	minRestFrames, maxRestFrames = 256, 64 << 10
)

// writeAhead decides how many zeros to write past the end of a new file.
//
// A sync over blocks that were written before changes no metadata, and costs
// about half as much. So once a run of small frames shows that syncs are the
// cost, zeros go ahead of them, twice as many each time. On a disk where that
// holds up a write, bandwidth is the cost, and it rests, for longer each time.
type writeAhead struct {
	run   int           // small frames in a row; negative while resting
	last  int64         // the zeros last written, if that was quick
	rest  int           // the length of the last rest
	plain time.Duration // what the last append without zeros took
}

func (w *writeAhead) zeros(frameBytes int) int64 {
	if frameBytes > smallFrameBytes || w.run < minRunFrames {
		return 0
	}
	return min(max(2*w.last, 2*int64(frameBytes), minZeroBytes), maxZeroBytes)
}

func (w *writeAhead) observe(frameBytes int, zeros int64, took time.Duration) {
	if w.run = min(w.run+1, minRunFrames); frameBytes > smallFrameBytes {
		w.run = min(w.run, 0)
	}
	switch extra := took - w.plain; {
	case zeros == 0:
		w.plain = took
	case extra > slowZeroTime && zeros < slowZeroPerMilli*extra.Milliseconds():
		w.rest = min(max(4*w.rest, minRestFrames), maxRestFrames)
		w.run, w.last = -w.rest, 0
	default:
		if w.last = zeros; zeros == maxZeroBytes {
			w.rest = 0
		}
	}
}
