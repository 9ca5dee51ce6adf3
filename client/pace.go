package client

import (
	"cmp"
	"time"

	"github.com/lattice-kv/lattice"
)

const (
	// A Throttled tree is paced by the server too, and still needs enough writes to share a sync.
	throttledWindow = 32
	minWindow       = 4
	// maxWindow is that of a tree under no pressure. More writes would only wait in the server.
	maxWindow = 256
	// queuedWindows is how many windows of writes may wait ahead of one that has a deadline.
	queuedWindows = 2
	// cutInterval keeps the replies to one burst from each shrinking the window.
	cutInterval = 50 * time.Millisecond
	// maxPause bounds a shared pause, since a hint may be long only for a write that is large.
	maxPause = 250 * time.Millisecond
	// staleAfter is how long what was heard of a tree is believed, once no write awaits an answer.
	staleAfter = 2 * time.Second
)

// A pace is what has been heard of one tree, and how fast it may be written to. The zero pace is Healthy.
type pace struct {
	state    lattice.State
	inFlight int
	window   int // how many may be; zero is maxWindow
	heard    time.Time
	cut      time.Time // when the window last shrank
	resume   time.Time // the end of a pause
}

// wear forgets what is stale.
func (p *pace) wear(now time.Time) {
	if p.inFlight == 0 && now.Sub(p.heard) > staleAfter {
		*p = pace{}
	}
}

func (p *pace) hasRoom() bool { return p.inFlight < cmp.Or(p.window, maxWindow) }

// hopeless reports whether a write behind so many others is better refused than left to wait.
func (p *pace) hopeless(waiting int) bool {
	return waiting >= queuedWindows*max(cmp.Or(p.window, maxWindow), throttledWindow)
}

// idle reports whether there is nothing to remember.
func (p *pace) idle() bool { return p.state == lattice.Healthy && p.inFlight == 0 && p.window == 0 }

// accepted takes in the state that came with the success of a write in flight.
func (p *pace) accepted(state lattice.State, now time.Time) {
	switch p.state, p.heard = state, now; {
	case state == lattice.Saturated:
		p.shrink(minWindow, now)
	case state == lattice.Throttled && (p.window == 0 || p.window >= throttledWindow):
		p.shrink(throttledWindow, now)
	case p.window > 0:
		p.window = (p.window + 1) % maxWindow
	}
}

// refused takes in a refusal of a write in flight, and the state that it shows.
func (p *pace) refused(state lattice.State, hint time.Duration, now time.Time) {
	p.state, p.heard = state, now
	p.shrink(minWindow, now)
	if resume := now.Add(min(hint, maxPause)); resume.After(p.resume) {
		p.resume = resume
	}
}

func (p *pace) shrink(floor int, now time.Time) {
	if now.Sub(p.cut) >= cutInterval {
		// A window that is not in use would have to shrink many times to bite.
		p.window, p.cut = max(min(cmp.Or(p.window, maxWindow), p.inFlight)/2, floor), now
	}
}
