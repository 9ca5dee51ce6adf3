package store

import "context"

// maxAside bounds the goroutines that a hung disk can strand.
const maxAside = 256

// Aside reads the tables for a write, whose caller may leave before the disk answers. So the
// read must not touch that caller's memory.
func Aside[T any](ctx context.Context, s *Store, read func() (T, error)) (none T, _ error) {
	if ctx.Done() == nil {
		return read()
	}
	select {
	case s.aside <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	var found T
	done := make(chan error, 1)
	go func() {
		var err error
		found, err = read()
		<-s.aside
		done <- err
	}()
	select {
	case err := <-done:
		return found, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
