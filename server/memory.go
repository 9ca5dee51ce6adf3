package server

import (
	"cmp"

	"github.com/lattice-kv/lattice"
)

// HeapLimit returns a limit for [runtime/debug.SetMemoryLimit] in a process that only serves. With
// the default RequestMemory, it is twice the MemoryBudget plus 64 MiB, less room for what is not on
// Go's heap: the cache and the program.
func (s *Server) HeapLimit() int64 {
	budget := cmp.Or(s.cfg.Store.MemoryBudget, lattice.DefaultMemoryBudget)
	return budget + budget/8 + s.cfg.RequestMemory + 40<<20
}
