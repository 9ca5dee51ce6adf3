package expiry

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

const (
	second = int64(time.Second)
	hour   = int64(time.Hour)
	year   = 365 * 24 * hour
)

func TestAClockResumesByTheWallClockButNeverBackwards(t *testing.T) {
	for name, c := range map[string]struct{ from, stamped, closed, want int64 }{
		"closed for an hour":     {0, year, hour, year + hour},
		"a year forward":         {0, hour, year, year + hour},
		"an hour back":           {0, year, -hour, year},
		"a year back":            {0, hour, -year, hour},
		"the tables know better": {3 * hour, hour, hour, 3 * hour},
		"two centuries forward":  {0, hour, 200 * year, endOfTime},
		"past the end of time":   {0, endOfTime + hour, year, endOfTime + hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			clock := NewClock(c.from)
			clock.Resume(Stamp{c.stamped, time.Now().UnixNano() - c.closed})
			time.Sleep(time.Second)
			if got := clock.ForRead(); got != c.want+second {
				t.Errorf("%s: it reads %d, want %d", name, got, c.want+second)
			}
		})
	}
}

func TestAStampIsOutdatedByAStepOrByAnExpiryThatWasSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := NewClock(0)
		if clock.Now() == 0 || clock.Outdates(Stamp{}) {
			t.Error("a new clock reads zero, or wants a stamp")
		}
		clock.Use()
		stamp := clock.Stamp()
		time.Sleep(time.Hour)
		for step, want := range map[int64]bool{0: false, second / 2: false, year: true, -year: true, -hour: true} {
			if got := clock.Outdates(Stamp{stamp.Time, stamp.Wall - step}); got != want {
				t.Errorf("after a step of %v: %v", time.Duration(step), got)
			}
		}
		if clock.Hid(stamp.Time); clock.Outdates(stamp) {
			t.Error("outdated by a deadline that it covers")
		}
		clock.Hid(stamp.Time + 1)
		if clock.Hid(stamp.Time); !clock.Outdates(stamp) || clock.Outdates(clock.Stamp()) {
			t.Error("a later deadline must call for one new stamp")
		}
	})
}

func TestDeadline(t *testing.T) {
	for ttl, want := range map[int64]int64{0: 0, -1: 0, 1: hour + 1, year: hour + year, math.MaxInt64 - hour: 0, math.MaxInt64: 0} {
		if got := Deadline(hour, time.Duration(ttl)); got != want {
			t.Errorf("a TTL of %d ends at %d, want %d", ttl, got, want)
		}
	}
}
