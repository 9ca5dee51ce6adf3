package admit

import (
	"testing"
	"time"

	"github.com/lattice-kv/lattice/internal/saturation"
)

// gate moves the gate of lane a.
func (s *script) gate(g Gate) { s.SetGate(s.laneOf("a"), g, s.now) }

func TestGatePositions(t *testing.T) {
	type verdict = saturation.Verdict
	var (
		healthy   = verdict{}
		throttled = verdict{State: saturation.Throttled}
		failing   = verdict{State: saturation.Saturated, Cause: saturation.CauseProviderFailures}
		atCap     = verdict{State: saturation.Saturated, Cause: saturation.CauseAdmissionDepth}
	)
	for _, c := range []struct {
		rule                              string
		from                              Gate
		v                                 verdict
		disabled, saturateAtCap, diskFull bool
		want                              Gate
	}{
		{rule: "Throttled does not shut it", v: throttled, saturateAtCap: true, want: Open},
		{rule: "Saturated shuts it", v: failing, want: Shut},
		{rule: "a full queue must drain", v: atCap, saturateAtCap: true, want: ShutToNew},
		{rule: "it opens on leaving Saturated", from: Shut, v: throttled, want: Open},
		{rule: "with SaturateAtCap it waits for Healthy", from: Shut, v: throttled, saturateAtCap: true, want: ShutToNew},
		{rule: "and then opens", from: ShutToNew, v: healthy, saturateAtCap: true, want: Open},
		{rule: "it can be turned off", v: failing, disabled: true, want: Open},
		{rule: "but not for a full disk", v: healthy, disabled: true, diskFull: true, want: ShutToGrowth},
	} {
		expect(t, c.rule, c.from.Next(&c.v, !c.disabled, c.saturateAtCap, c.diskFull), c.want)
	}
}

func TestAShutGateHoldsItsOwnLaneOnly(t *testing.T) {
	for gate, queuedPass := range map[Gate]int64{Shut: 0, ShutToNew: 30} {
		s := newScript(roomy)
		s.offer("a", 3, 10, patient)
		s.gate(gate)
		expect(t, "admitted to the gate with no patience", s.offer("a", 2, 100, 0), 2)
		s.offer("b", 1, 10, patient)
		s.Release(s.lane["a"], 16, s.now)
		got := s.take(1000, open)
		expect(t, "a", got["a"], queuedPass)
		expect(t, "b", got["b"], 10)
	}
}

func TestReleaseIsPacedAndOldestFirst(t *testing.T) {
	s := newScript(roomy)
	s.gate(Shut)
	s.offer("a", 2, 1, patient)
	s.offer("a", 3, 10, patient)
	s.gate(Open)
	s.offer("a", 50, 100, patient) // These never met a shut gate.
	for _, want := range []int64{0, 1 + 1, 10 + 10, 10 + 50*100} {
		expect(t, "taken", s.take(1<<20, open)["a"], want)
		s.Release(s.lane["a"], 2, s.now)
	}
	s.offer("a", 1, 7, patient)
	expect(t, "taken once all have gone", s.take(1<<20, open)["a"], 7)
}

func TestAPartWrittenTicketIsNotCalledBack(t *testing.T) {
	s := newScript(roomy)
	s.offer("a", 2, 1500, patient)
	s.take(1000, open)
	s.gate(Shut)
	expect(t, "taken", s.take(1000, open)["a"], 500)
}

func TestDeletesPassAFullDisksGateAndItsFullQueue(t *testing.T) {
	s := newScript(Limits{Bytes: 1000, Count: 100})
	s.laneCount = 10
	s.gate(Shut)
	s.shrinks = true
	s.offer("a", 1, 100, patient)
	s.gate(ShutToGrowth)
	expect(t, "the delete that was waiting", s.take(1000, open)["a"], 100)

	s.shrinks = false
	expect(t, "sets admitted", s.offer("a", 20, 100, patient), 10)
	s.shrinks = true
	expect(t, "deletes admitted", s.offer("a", 2, 20, patient), 2)
	expect(t, "sets evicted", len(s.evicted), 1)
	expect(t, "taken", s.take(1000, open)["a"], 40)
}

func TestWhatWaitsAtAGateCannotKeepItShut(t *testing.T) {
	s := newScript(roomy)
	s.laneCount = 4
	expect(t, "admitted", s.offer("a", 9, 10, patient), 4)
	_, full := s.Depth(s.lane["a"], s.laneCount, s.now)
	expect(t, "full", full, true)

	s.gate(ShutToNew)
	s.take(1000, open)
	s.depth("a")
	expect(t, "admitted to the gate", s.offer("a", 9, 10, patient), 4)
	s.now += time.Second
	expect(t, "depth behind a shut gate", s.depth("a"), 0)
	s.gate(Open)
	depth, full := s.Depth(s.lane["a"], s.laneCount, s.now)
	expect(t, "depth until they are released", depth, 1)
	expect(t, "full until they are released", full, false)
}

func TestTimeAtTheGateIsKeptApart(t *testing.T) {
	s := newScript(roomy)
	s.offer("a", 1, 10, patient)
	ticket := s.Tickets(nil)[0]
	s.now = 1 * time.Second
	s.gate(Shut)
	s.now = 2 * time.Second
	s.gate(ShutToGrowth)
	at, stopped := ticket.StoppedAt()
	expect(t, "stopped", stopped, true)
	expect(t, "stopped at", at, time.Second)
	s.now = 4 * time.Second
	s.gate(Open)
	s.Release(s.lane["a"], 1, s.now)
	expect(t, "time at the gate", ticket.AtGate(9*time.Second), 3*time.Second)
}

func TestBudgetsAreOneDeadlineThatRemembersItsSource(t *testing.T) {
	const s, never = time.Second, saturation.Never
	b := Budgets{Wait: 5 * s, Call: 15 * s, Envelope: 12 * s}
	for _, c := range []struct {
		rule              string
		call              Call
		stoppedAt         time.Duration
		stopped, pressure bool
		at                time.Duration
		source            Source
	}{
		{"in the queue", Call{Deadline: never}, 0, false, true, 15 * s, SourceCallBudget},
		{"at the gate", Call{Deadline: never}, 2 * s, true, true, 7 * s, SourceGate},
		{"at the gate again, late in the call", Call{Deadline: never}, 13 * s, true, true, 15 * s, SourceCallBudget},
		{"no stage is over its own budget", Call{Deadline: never, Batch: true}, 8 * s, true, true, 12 * s, SourceEnvelope},
		{"each part renews them", Call{Since: 40 * s, Deadline: never, Batch: true}, 0, false, true, 52 * s, SourceEnvelope},
		{"the context narrows the gate", Call{Deadline: 800 * ms}, 0, true, true, 700 * ms, SourceGate},
		{"and the queue", Call{Deadline: 800 * ms}, 0, false, true, 700 * ms, SourceCallBudget},
		{"NoWait, caught by a stall", Call{Deadline: never, NoWait: true}, 0, false, false, s, SourceCallBudget},
		{"NoWait, called back to the gate", Call{Deadline: never, NoWait: true}, ms, true, true, ms, SourceGate},
		{"but a healthy tree refuses nothing", Call{Deadline: 800 * ms}, 0, false, false, 15 * s, SourceCallBudget},
	} {
		at, source := b.End(&c.call, c.stoppedAt, c.stopped, c.pressure)
		expect(t, c.rule, at, c.at)
		expect(t, c.rule, source, c.source)
	}
}
