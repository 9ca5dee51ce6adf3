package admit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// party makes a party of n lanes, which are called prefix0, prefix1 and so on.
func (s *script) party(prefix string, n int) (names []string) {
	p := new(Party[string])
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i))
		s.laneOf(names[i]).Party = p
	}
	return names
}

// offerEach offers n tickets to each lane in turn, and returns how many were let in.
func (s *script) offerEach(names []string, n int, cost int64) (admitted int) {
	for range n {
		for _, name := range names {
			admitted += s.offer(name, 1, cost, patient)
		}
	}
	return admitted
}

func sum(got map[string]int64, prefix string) (bytes int64) {
	for name, n := range got {
		if strings.HasPrefix(name, prefix) {
			bytes += n
		}
	}
	return bytes
}

func TestPartiesShareFirstAndThenTheirLanes(t *testing.T) {
	s := newScript(roomy)
	s.offerEach(s.party("wide", 100), 100, 10)
	s.party("pair", 2)
	s.offer("pair0", 1000, 10, patient)
	s.offer("pair1", 1000, 50, patient)
	s.offer("lone", 1000, 100, patient)
	got := s.take(30_000, open)
	for prefix, want := range map[string]int64{"wide": 10_000, "wide99": 100, "pair0": 5000, "pair1": 5000, "lone": 10_000} {
		expect(t, prefix, sum(got, prefix), want)
	}
}

func TestAPartyGainsNothingByTurningToNewLanes(t *testing.T) {
	s := newScript(roomy)
	s.offer("steady", 1000, 100, patient)
	var steady int64
	for _, name := range s.party("fickle", 100) {
		s.offer(name, 2, 100, patient)
		steady += s.take(200, open)["steady"]
	}
	expect(t, "the steady lane's half", steady, 10_000)
}

func TestAQuietLaneGoesNextInsideAFloodingPartyOrOutside(t *testing.T) {
	s := newScript(roomy)
	s.offerEach(s.party("flood", 101)[1:], 10, 1000)
	for range 20 {
		s.offer("quiet", 1, 10, patient)
		s.offer("flood0", 1, 10, patient)
		got := s.take(2000, open)
		expect(t, "outside", got["quiet"], 10)
		expect(t, "inside", got["flood0"], 10)
	}
}

func TestAFullQueueIsPaidForByItsLongestPartyThoughEachOfItsLanesIsShort(t *testing.T) {
	for name, limits := range map[string]Limits{
		"bytes": {Bytes: 10_000, Count: 1000},
		"count": {Bytes: 1 << 20, Count: 100},
	} {
		s := newScript(limits)
		flood := s.party("flood", 200)
		expect(t, name+": flood admitted", s.offerEach(flood[:100], 2, 100), 100)
		expect(t, name+": one lane admitted", s.offer("lone", 100, 100, patient), 50)
		expect(t, name+": flood admitted by new lanes", s.offerEach(flood[100:], 1, 100), 0)
		if len(s.evicted) != 50 || slices.Contains(s.evicted, "lone") {
			t.Errorf("%s: evicted %q", name, s.evicted)
		}
	}
}

func TestALaneGetsRoomFromALongerOneOfItsOwnParty(t *testing.T) {
	s := newScript(Limits{Bytes: 1 << 20, Count: 100})
	s.party("own", 2)
	s.offer("other", 40, 100, patient)
	s.offer("own0", 60, 100, patient)
	expect(t, "admitted", s.offer("own1", 100, 100, patient), 30)
	expect(t, "left of the other party", s.laneOf("other").Len(), 40)
}

func TestAPartyOfManyLanesCannotSpendTheWholeReserve(t *testing.T) {
	s := newScript(roomy)
	flood := s.party("flood", 101)
	s.offer(flood[0], 1000, 100, patient)
	s.take(50_000, open)
	s.offerEach(flood[1:], 1, 10)
	expect(t, "its quiet lanes", sum(s.take(50_000, 0), "flood"), roomy.Reserve/2)
	s.offer("quiet", 100, 10, patient)
	expect(t, "another party", s.take(50_000, 0)["quiet"], roomy.Reserve/2)
}

func TestOnlyTheBusyLanesOfABusyPartyAnswerForTheBacklog(t *testing.T) {
	s := newScript(roomy)
	s.offerEach(s.party("flood", 101)[1:], 10, 100)
	s.offer("flood0", 1, 100, patient)
	s.offer("lone", 20, 100, patient) // twice what any lane of the flood takes
	s.take(1<<20, open)
	for name, want := range map[string]bool{"flood1": true, "flood0": false, "lone": false} {
		_, over := s.Share(s.laneOf(name))
		expect(t, name, over, want)
	}
}

func TestAWaitIsPredictedFromThePartysShare(t *testing.T) {
	s := newScript(roomy)
	s.offerEach(s.party("flood", 10), 30, 1000)
	for range 100 { // 100 kB/s, which leaves two seconds of work.
		s.take(1000, open)
		s.now += 10 * ms
	}
	expect(t, "the flood admitted with 1 s", s.offer("flood0", 1, 1000, 1000*ms), 0)
	expect(t, "another party admitted with 500 ms", s.offer("lone", 20, 1000, 500*ms), 20)
}

func TestALaneTakenSinglyHoldsUpNoOther(t *testing.T) {
	s := newScript(roomy)
	s.laneOf("settings").Singly = true
	s.offer("settings", 3, 10, patient)
	for range 3 {
		s.offer("a", 5, 100, patient)
		got := s.take(10_000, open)
		expect(t, "settings", got["settings"], 10)
		expect(t, "a", got["a"], 500)
	}
}
