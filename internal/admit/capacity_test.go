package admit

import (
	"testing"
	"time"
)

func TestRoomFollowsTheMaterialiser(t *testing.T) {
	expect(t, "with nothing sealed", Room(5000, 1000, false, 0), open)
	expect(t, "before it starts", Room(0, 1000, true, 0), 250)
	expect(t, "half way", Room(600, 1000, true, 0.5), 25)
	expect(t, "at its end", Room(1000, 1000, true, 1), 0)
}

func TestGroupsAreSizedByDiskTime(t *testing.T) {
	for _, disk := range []struct {
		sync      time.Duration
		perSecond int64
		want      int64
	}{
		{100 * time.Microsecond, 16e6, 96e3},
		{100 * time.Microsecond, 4e6, 40e3},
		{100 * time.Microsecond, 2e9, 4 << 20},
		{50 * ms, 16e6, 400e3}, // Smaller groups would only add syncs.
	} {
		g := NewGroupSizer(4 << 20)
		for range 200 {
			g.Observe(g.Size(), disk.sync+time.Duration(g.Size()*int64(time.Second)/disk.perSecond))
		}
		if g.Size() < disk.want/2 || g.Size() > disk.want*3/2 {
			t.Errorf("%+v: size = %d", disk, g.Size())
		}
	}
}

func TestGroupsSoonGrowOnADiskWithSlowSyncs(t *testing.T) {
	g := NewGroupSizer(4 << 20)
	for range 8 {
		g.Observe(g.Size(), 10*ms+time.Duration(g.Size())) // a byte in a nanosecond
	}
	if g.Size() < 512<<10 {
		t.Errorf("size = %d", g.Size())
	}
}
