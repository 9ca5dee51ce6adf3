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
}

func newScript(limits Limits) *script {
	return &script{Queue: NewQueue[string](limits), lane: map[string]*Lane[string]{}}
}

var roomy = Limits{Bytes: 1 << 30, Count: 1 << 20, LaneCount: 1 << 20, Reserve: 1000}

// offer returns how many of n tickets were let in.
func (s *script) offer(name string, n int, cost int64, patience time.Duration) (admitted int) {
	if s.lane[name] == nil {
		s.lane[name] = new(Lane[string])
	}
	for range n {
		if s.Offer(&Ticket[string]{Write: name, Cost: cost}, s.lane[name], s.now, patience, func(w string) { s.evicted = append(s.evicted, w) }) {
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
		"bytes": {Bytes: 1000, Count: 100, LaneCount: 100},
		"count": {Bytes: 1 << 20, Count: 10, LaneCount: 100},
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
	s := newScript(Limits{Bytes: 1000, Count: 100, LaneCount: 100})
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
	expect(t, "depth of the flood", s.Depth(s.lane["flood"], s.now), 1)
	if d := s.Depth(s.lane["quiet"], s.now); d > 0.01 {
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

func TestExpireSparesATicketThatIsGettingSomewhere(t *testing.T) {
	s := newScript(roomy)
	s.offer("a", 1, 5000, patient)
	s.offer("a", 2, 10, patient)
	s.now = time.Second
	s.take(1000, open)
	expired := 0
	oldest, _ := s.Expire(500*ms, func(string) { expired++ })
	expect(t, "expired", expired, 2)
	expect(t, "oldest", oldest, time.Second)
}

// Whatever is offered, taken and removed, the limits hold, lanes keep their
// order, and every ticket leaves exactly once.
func TestQueueInvariants(t *testing.T) {
	type write struct{ lane int }
	rapid.Check(t, func(t *rapid.T) {
		limits := Limits{Bytes: 2000, Count: 12, LaneCount: 8, Reserve: 100}
		q := NewQueue[*write](limits)
		type ticket = Ticket[*write]
		var lanes [4]Lane[*write]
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
				if q.Offer(w, &lanes[l], 0, patient, func(id *write) { leave(id) }) {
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
				if count != q.Len() || bytes != q.Bytes() || count > limits.Count || bytes > limits.Bytes+max(largest-limits.Bytes*3/4, 0) {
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
	expect(t, "depth", s.Depth(s.lane["a"], s.now), 1)
	expect(t, "admitted with 500 ms", s.offer("a", 1, 100, 500*ms), 0)
	expect(t, "admitted with 2 s", s.offer("a", 1, 100, 2*time.Second), 1)
	expect(t, "quiet admitted with no patience", s.offer("quiet", 1, 100, 0), 1)
}
