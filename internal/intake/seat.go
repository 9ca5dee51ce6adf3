package intake

import "sync"

// The buffers of a Writer, and of a load.
const writerBytes, loadBytes = 512 << 10, 2 << 20

// A Seat counts a call as enough calls for its buffers. It is safe for concurrent use, as a
// stream's reader may outlast it.
type Seat struct {
	in     *Intake
	party  Party
	method string

	mu    sync.Mutex
	calls int64
	left  bool
}

// Enter counts a call of a method, or refuses it. Leave must follow.
func (s *Seat) Enter(in *Intake, party Party, method string) error {
	s.in, s.party, s.method = in, party, method
	return s.Grow(0)
}

// Grow is told the size of each request. A load keeps two entries, however large. A Writer does
// too, but their requests are held until they are written.
func (s *Seat) Grow(size int64) error {
	calls := int64(1)
	switch s.method {
	case "Write":
		calls = writerBytes / CallBytes
	case "BulkLoad":
		calls = max(loadBytes, 2*size) / CallBytes
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.left || calls <= s.calls {
		return nil
	}
	err := s.in.Recount(s.party, s.calls, calls)
	if err == nil {
		s.calls = calls
	}
	return err
}

// Leave ends the call, if it was let in.
func (s *Seat) Leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.left = true; s.calls > 0 {
		_ = s.in.Recount(s.party, s.calls, 0) // Only more can be refused.
	}
}
