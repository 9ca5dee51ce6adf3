package server

import (
	"cmp"
	"os"
	"runtime/debug"

	"github.com/lattice-kv/lattice"
)

// TuneProcess sets up Go's garbage collector for a process that only serves, unless GOMEMLIMIT is
// set. With the default RequestMemory, the heap's limit is twice the MemoryBudget plus 64 MiB, less
// room for the cache and the program. Below that it collects less often, unless GOGC is set.
func (s *Server) TuneProcess() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	budget := cmp.Or(s.cfg.Store.MemoryBudget, lattice.DefaultMemoryBudget)
	debug.SetMemoryLimit(budget + budget/8 + s.cfg.RequestMemory + 40<<20)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
