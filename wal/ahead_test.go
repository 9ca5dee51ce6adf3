package wal

import (
	"testing"
	"time"
)

func TestZerosGoAheadOnlyOnADiskWithBandwidthToSpare(t *testing.T) {
	const frames, frameBytes = 20_000, 4 << 10
	for _, disk := range []struct {
		perSecond   int64
		least, most int64 // of zeros, in all
	}{
		{400e6, frames * frameBytes * 9 / 10, frames*frameBytes + maxZeroBytes},
		{16e6, 0, 1 << 20},
		{4e6, 0, 128 << 10},
	} {
		var (
			w            writeAhead
			ahead, total int64
		)
		for range frames {
			var zeros int64
			if ahead -= frameBytes; ahead < 0 {
				zeros = w.zeros(frameBytes)
				ahead, total = zeros, total+zeros
			}
			w.observe(frameBytes, zeros, 100*time.Microsecond+time.Duration((frameBytes+zeros)*int64(time.Second)/disk.perSecond))
		}
		if total < disk.least || total > disk.most {
			t.Errorf("%+v: %d bytes of zeros", disk, total)
		}
	}
}
