package store

import (
	"testing"
	"time"
)

const second = int64(time.Second)

func TestARoundIsDueOnlyIfItCouldFindSomething(t *testing.T) {
	var r orphanRounds
	now := second
	want := func(when string, due bool) {
		t.Helper()
		if r.due(now, false) != due {
			t.Fatalf("%s: due = %v", when, !due)
		}
	}
	round := func(deadlines ...int64) {
		r.begin([]byte("start"))
		for _, deadline := range deadlines {
			r.kept(deadline)
		}
		r.reached(nil, now)
		now += int64(sweepPause)
	}
	want("after Open", true)
	round()
	r.loaded(false)
	want("after a load, with no fields", false)
	r.loaded(true)
	want("after the first fields", true)

	round(0, 200*second, 100*second, 0)
	want("with nothing changed", false)
	now = 100 * second
	want("at the first deadline", true)

	round(0)
	r.loaded(false)
	want("after a load", true)
	if now--; !r.due(now, true) {
		t.Error("a disk that is short had to wait")
	}
	want("soon after a round", false)

	round()
	r.failed()
	want("after a failure", true)
}

func TestRoundsKeepToTheirShareOfTheTime(t *testing.T) {
	const step, total = 30 * second / 1000, 1000 * second
	for short, share := range map[bool]int64{false: orphanShare, true: shortOrphanShare} {
		r, busy := orphanRounds{from: []byte("endless")}, int64(0)
		for now := second; now < total; now += second - now%second {
			for ; r.due(now, short); now, busy = now+step, busy+step {
				r.spent(now, now+step, short)
			}
		}
		if want := total / share; busy < want*9/10 || busy > want*11/10 {
			t.Errorf("short = %v: busy for %v of %v", short, time.Duration(busy), time.Duration(total))
		}
	}
}
