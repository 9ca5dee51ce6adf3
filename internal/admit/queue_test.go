package admit

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const (
	patient = time.Hour
	open    = math.MaxInt64
	ms      = time.Millisecond
)

// A script drives a queue whose writes are known by the names of their lanes.
type script struct {
	*Queue[string]
	lane    map[string]*Lane[string]
	now     time.Duration
	evicted []string

	laneCount        int
	shrinks, hurried bool
}

func newScript(limits Limits) *script {
	return &script{Queue: NewQueue[string](limits), lane: map[string]*Lane[string]{}, laneCount: 1 << 20}
}

var roomy = Limits{Bytes: 1 << 30, Count: 1 << 20, Reserve: 1000}

func (s *script) laneOf(name string) *Lane[string] {
	if s.lane[name] == nil {
		s.lane[name] = new(Lane[string])
	}
	return s.lane[name]
}

func (s *script) depth(name string) float64 {
	depth, _ := s.Depth(s.laneOf(name), s.laneCount, s.now)
	return depth
}

// offer returns how many of n tickets were let in.
func (s *script) offer(name string, n int, cost int64, patience time.Duration) (admitted int) {
	for range n {
		t := &Ticket[string]{Write: name, Cost: cost, Shrinks: s.shrinks}
		if s.Offer(t, s.laneOf(name), Terms{s.now, patience, s.hurried, s.laneCount}, func(w string) { s.evicted = append(s.evicted, w) }) {
			admitted++
		}
	}
	return admitted
}

// take returns what each lane got of one group.
func (s *script) take(size, room int64) map[string]int64 {
	got := map[string]int64{}
	for _, share := range s.Take(nil, size, room, s.now) {
		got[share.Write] += share.Cost
	}
	return got
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestLanesShareByBytesNotByWrites(t *testing.T) {
	s := newScript(roomy)
	s.offer("small", 1000, 10, patient)
	s.offer("large", 1000, 500, patient)
	got := s.take(10_000, open)
	expect(t, "small", got["small"], 5000)
	expect(t, "large", got["large"], 5000)
}

func TestANewLaneGoesFirstButEarnsNoCredit(t *testing.T) {
	s := newScript(roomy)
	s.offer("flood", 1000, 100, patient)
	s.take(50_000, open)
	s.offer("late", 1000, 100, patient)
	expect(t, "the next write", s.take(100, open)["late"], 100)
	expect(t, "its share after that", s.take(2000, open)["late"], 1000)
}

func TestALargeTicketIsTakenInPartsWithOthersBetween(t *testing.T) {
	s := newScript(roomy)
	s.offer("huge", 1, 2500, patient)
	var shares []Share[string]
	for s.Len() > 0 {
		if shares = s.Take(shares, 1000, open, 0); len(shares) == 1 {
			s.offer("quiet", 1, 10, patient)
		}
	}
	want := []Share[string]{{"huge", 1000, false}, {"quiet", 10, true}, {"huge", 990, false}, {"huge", 510, true}}
	if !slices.Equal(shares, want) {
		t.Errorf("shares = %v, want %v", shares, want)
	}
}

func TestAFullQueueIsPaidForByItsLongestLane(t *testing.T) {
	for name, limits := range map[string]Limits{
		"bytes": {Bytes: 1000, Count: 100},
		"count": {Bytes: 1 << 20, Count: 10},
	} {
		s := newScript(limits)
		expect(t, name+": flood admitted", s.offer("flood", 50, 100, patient), 10)
		expect(t, name+": quiet admitted", s.offer("quiet", 2, 100, patient), 2)
		expect(t, name+": flood admitted after that", s.offer("flood", 50, 100, patient), 0)
		if !slices.Equal(s.evicted, []string{"flood", "flood"}) {
			t.Errorf("%s: evicted %q", name, s.evicted)
		}
	}
}

func TestATicketLargerThanTheQueuePassesAloneAndLeavesRoom(t *testing.T) {
	s := newScript(Limits{Bytes: 1000, Count: 100})
	expect(t, "huge admitted", s.offer("huge", 2, 5000, patient), 1)
	expect(t, "quiet admitted", s.offer("quiet", 1, 100, patient), 1)
	expect(t, "evictions", len(s.evicted), 0)
}

func TestAWaitThatCannotFitIsRefusedOnArrival(t *testing.T) {
	s := newScript(roomy)
	s.offer("flood", 200, 1000, patient)
	for range 100 { // 100 kB/s, which leaves a second of work.
		s.take(1000, open)
		s.now += 10 * ms
	}
	expect(t, "admitted with 900 ms", s.offer("flood", 1, 1000, 900*ms), 0)
	expect(t, "admitted with 1100 ms", s.offer("flood", 1, 1000, 1100*ms), 1)
	expect(t, "quiet admitted with none", s.offer("quiet", 1, 10, 0), 1)
	expect(t, "depth of the flood", s.depth("flood"), 1)
	if d := s.depth("quiet"); d > 0.01 {
		t.Errorf("depth of the quiet lane = %v", d)
	}
}

func TestASlowCallerIsNotTakenForASlowStore(t *testing.T) {
	s := newScript(roomy)
	for range 100 {
		s.offer("a", 1, 10, patient)
		s.take(1000, open)
		s.now += time.Second
	}
	expect(t, "a burst admitted", s.offer("a", 1000, 10_000, ms), 1000)
}

func TestOnlyQuietLanesAreServedOnceRoomIsSpent(t *testing.T) {
	s := newScript(roomy)
	s.offer("flood", 1000, 100, patient)
	expect(t, "taken with room for 9950", s.take(50_000, 9950)["flood"], 10_000)
	s.offer("quiet", 1000, 100, patient)
	got := s.take(50_000, 0)
	expect(t, "flood", got["flood"], 0)
	expect(t, "quiet", got["quiet"], roomy.Reserve)
}

// Whatever is offered, parked, taken and removed, the limits hold, lanes keep their
// order, and every ticket leaves exactly once.
func TestQueueInvariants(t *testing.T) {
	type write struct{ lane int }
	rapid.Check(t, func(t *rapid.T) {
		limits := Limits{Bytes: 2000, Count: 12, Reserve: 100}
		q := NewQueue[*write](limits)
		type ticket = Ticket[*write]
		var lanes [4]Lane[*write]
		var parties [3]Party[*write]
		for i := range lanes {
			lanes[i].Party = &parties[rapid.IntRange(0, 2).Draw(t, "party")]
		}
		var waiting [4][]*ticket
		leave := func(id *write) (at int) {
			at = slices.IndexFunc(waiting[id.lane], func(w *ticket) bool { return w.Write == id })
			waiting[id.lane] = slices.Delete(waiting[id.lane], at, at+1)
			return at
		}
		t.Repeat(map[string]func(*rapid.T){
			"offer": func(t *rapid.T) {
				l := rapid.IntRange(0, 3).Draw(t, "lane")
				w := &ticket{Write: &write{lane: l}, Cost: rapid.Int64Range(1, 3000).Draw(t, "cost")}
				if q.Offer(w, &lanes[l], Terms{Patience: patient, LaneCount: 8}, func(id *write) { leave(id) }) {
					waiting[l] = append(waiting[l], w)
				} else if q.Len() == 0 {
					t.Fatal("an empty queue refused")
				}
			},
			"take": func(t *rapid.T) {
				size := rapid.Int64Range(1, 1000).Draw(t, "size")
				for _, share := range q.Take(nil, size, rapid.Int64Range(0, 2000).Draw(t, "room"), 0) {
					if size -= share.Cost; size < 0 || share.Final && leave(share.Write) != 0 {
						t.Fatal("a group is too large, or out of order")
					}
				}
			},
			"gate": func(t *rapid.T) {
				l := &lanes[rapid.IntRange(0, 3).Draw(t, "lane")]
				q.SetGate(l, rapid.SampledFrom([]Gate{Open, Open, ShutToNew, Shut}).Draw(t, "gate"), 0)
				q.Release(l, 2, 0)
			},
			"cancel": func(t *rapid.T) {
				if lane := waiting[rapid.IntRange(0, 3).Draw(t, "lane")]; len(lane) > 0 {
					w := rapid.SampledFrom(lane).Draw(t, "ticket")
					q.Remove(w)
					leave(w.Write)
				}
			},
			"": func(t *rapid.T) {
				var count int
				var bytes, largest int64
				for _, w := range slices.Concat(waiting[:]...) {
					count, bytes, largest = count+1, bytes+w.Cost, max(largest, w.Cost)
				}
				if count != q.Len() || count != len(q.Tickets(nil)) || bytes != q.Bytes() || count > limits.Count || bytes > limits.Bytes+max(largest-limits.Bytes*3/4, 0) {
					t.Fatalf("the queue has %d tickets and %d bytes; the model %d and %d", q.Len(), q.Bytes(), count, bytes)
				}
			},
		})
	})
}

func TestAPartTakenTicketIsHurriedOnceItOutlastsARound(t *testing.T) {
	s := newScript(roomy)
	s.offer("huge", 1, 10_000, patient)
	s.take(1000, open)
	for i := range 100 {
		s.offer(string(rune(i)), 100, 100, patient)
	}
	expect(t, "its share among 100 lanes", s.take(1000, open)["huge"], 0)
	s.NewRound()
	expect(t, "its share in the next round", s.take(1000, open)["huge"], 500)
}

func TestWithNoRoomALoneWriterIsRefusedRatherThanLeftToTimeOut(t *testing.T) {
	s := newScript(roomy)
	s.offer("a", 100, 100, patient)
	s.take(50_000, 10_000)
	expect(t, "admitted with no patience", s.offer("a", 1, 100, 0), 0)
	s.now = time.Second
	s.take(50_000, 0)
	expect(t, "depth", s.depth("a"), 1)
	expect(t, "admitted with 500 ms", s.offer("a", 1, 100, 500*ms), 0)
	expect(t, "admitted with 2 s", s.offer("a", 1, 100, 2*time.Second), 1)
	expect(t, "quiet admitted with no patience", s.offer("quiet", 1, 100, 0), 1)
}

func TestOnlyLanesNearTheMeanAnswerForTheBacklog(t *testing.T) {
	s := newScript(roomy)
	over := func(name string) bool { _, over := s.Share(s.laneOf(name)); return over }
	s.offer("flood", 100, 100, patient)
	s.offer("other flood", 70, 100, patient)
	s.offer("quiet", 3, 100, patient)
	s.take(1<<20, open)
	for _, want := range []bool{true, true, false} { // in this round, the next and the one after
		expect(t, "flood", over("flood"), want)
		expect(t, "other flood", over("other flood"), want)
		expect(t, "quiet", over("quiet"), false)
		s.NewRound()
	}
}

func TestHurryingOneTicketBlocksNoOther(t *testing.T) {
	s := newScript(roomy)
	s.offer("huge", 1, 100_000, patient)
	s.take(1000, open)
	s.NewRound()
	s.offer("medium", 1, 600, patient) // more than the half of a group that is left
	expect(t, "medium, in two groups", s.take(1000, open)["medium"]+s.take(1000, open)["medium"], 600)
}

func TestASmallWriteDoesNotWaitForARoundOfLargeOnes(t *testing.T) {
	s := newScript(roomy)
	for i := range 100 {
		s.offer(string(rune(i)), 10, 1000, patient)
	}
	for range 20 {
		s.offer("quiet", 1, 10, patient)
		expect(t, "quiet", s.take(2000, open)["quiet"], 10)
	}
}

func TestASwampedLaneKeepsAShortQueueForCallsWithDeadlines(t *testing.T) {
	s := newScript(roomy)
	s.hurried = true
	flood := func(times int) (queued int) {
		for i := range 300 { // It drains one ticket in 10 ms.
			s.offer("a", times, 1000, 500*ms)
			s.take(1000, open)
			if s.now += 10 * ms; i%20 == 0 {
				s.depth("a")
			}
		}
		return s.Len()
	}
	expect(t, "queued at twice capacity", flood(2), 50)
	expect(t, "queued at ten times", flood(10), 10)
	s.hurried = false
	expect(t, "admitted with no deadline", s.offer("a", 100, 1000, patient), 100)
}

func TestNothingIsTakenForATreeBetweenThePartsOfATicket(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q, lanes := NewQueue[*[]int](roomy), make([]Lane[*[]int], 4)
		holders, left := make([]*[]int, len(lanes)), 0
		take := func() {
			for _, share := range q.Take(nil, 100, open, 0) {
				for _, tree := range *share.Write {
					if holders[tree] != nil && holders[tree] != share.Write {
						t.Fatalf("a ticket for trees %v came between the parts of one for %v", *share.Write, *holders[tree])
					}
					if holders[tree] = share.Write; share.Final {
						holders[tree] = nil
					}
				}
				if share.Final {
					left--
				}
			}
		}
		for range rapid.IntRange(1, 40).Draw(t, "tickets") {
			trees := rapid.SliceOfNDistinct(rapid.IntRange(0, len(lanes)-1), 1, 3, rapid.ID).Draw(t, "trees")
			ticket := &Ticket[*[]int]{Write: &trees, Cost: rapid.Int64Range(1, 350).Draw(t, "cost")}
			for _, tree := range trees[1:] {
				ticket.Also = append(ticket.Also, &lanes[tree])
			}
			q.Offer(ticket, &lanes[trees[0]], Terms{Patience: patient, LaneCount: 100}, nil)
			if left++; rapid.Bool().Draw(t, "take") {
				take()
			}
		}
		for groups := 0; left > 0; groups++ {
			if take(); groups > 400 {
				t.Fatalf("%d tickets are never taken", left)
			}
		}
		if slices.ContainsFunc(lanes, func(l Lane[*[]int]) bool { return l.Visited() || l.holder != nil || l.reserver != nil }) {
			t.Fatal("an empty queue still has a lane visited or held")
		}
	})
}

func TestATicketThatYieldsGetsAFifthBesideABusyLane(t *testing.T) {
	s := newScript(roomy)
	s.offer("live", 1000, 10, patient)
	for range 1000 {
		s.Offer(&Ticket[string]{Write: "bulk", Cost: 10, Yields: true}, s.laneOf("bulk"), Terms{Patience: patient, LaneCount: 1000}, nil)
	}
	taken := map[string]int{}
	for _, share := range s.Take(nil, 5000, open, 0) {
		taken[share.Write]++
	}
	if taken["bulk"] < 99 || taken["bulk"] > 101 {
		t.Errorf("took %v", taken)
	}
}

func TestALargeTicketIsNotEvictedForAnother(t *testing.T) {
	s := newScript(Limits{Bytes: 100, Count: 100})
	if s.offer("larger", 1, 200, patient) != 1 || s.offer("large", 1, 199, patient) != 0 || s.offer("small", 1, 20, patient) != 1 || s.evicted != nil {
		t.Errorf("%d are queued, and %v were evicted", s.Len(), s.evicted)
	}
}

func TestATicketForSeveralTreesGetsThemThoughEachIsNearlyAlwaysHeld(t *testing.T) {
	s := newScript(roomy)
	s.offer("a", 50, 7*minGroupBytes, patient)
	s.offer("b", 50, 11*minGroupBytes+1, patient)
	s.offer("c", 50, 13*minGroupBytes+2, patient)
	s.Take(nil, minGroupBytes, open, 0)
	s.Take(nil, minGroupBytes, open, 0)
	all := &Ticket[string]{Write: "all", Cost: 1, Also: []*Lane[string]{s.laneOf("a"), s.laneOf("b"), s.laneOf("c")}}
	s.Offer(all, s.laneOf("own"), Terms{Patience: patient, LaneCount: 1}, nil)
	for groups := 0; !s.laneOf("own").Idle(); groups++ {
		if s.Take(nil, minGroupBytes, open, 0); groups > 7+11+13 {
			t.Fatal("it has waited for more than one ticket of each")
		}
	}
}
