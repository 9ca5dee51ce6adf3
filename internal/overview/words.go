package overview

import (
	"fmt"
	"time"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/spell"
)

// causes has each in a few words, and what it means.
var causes = map[lattice.Cause]struct{ brief, means string }{
	lattice.CauseDiskSpace: {"the disk is short of space",
		"Writes that add data are slowed as free space nears the reserve, and refused once it gets there. Reads and deletes carry on."},
	lattice.CauseProviderFailures: {"the log cannot be written",
		"Writes wait and are then refused, until a retry works. Reads carry on."},
	lattice.CauseDispatchTimeouts: {"the disk has stopped answering",
		"A write to the log has timed out. Writes wait and are then refused, until the disk answers in time."},
	lattice.CauseFlushLatency: {"the disk is slow to sync the log",
		"Writes wait and are then refused, until syncs are quick again."},
	lattice.CauseAdmissionDepth: {"writes arrive faster than the disk takes them",
		"The trees that send too much are slowed, and refused when their queues are full. The others are not."},
	lattice.CauseMaterialiserDrainLag: {"a consumer of the log has fallen behind",
		"Writes to its tree are slowed until it catches up."},
	lattice.CauseMaterialiserPinLatency: {"the disk is slow to take new tables",
		"Writes are slowed, so that memory and the log do not fill."},
	lattice.CauseBacklog: {"writing and compacting tables is not keeping up",
		"The trees that have written the most are slowed. The others are not."},
}

// why gives the reason for a state, in a few words.
func why(state lattice.State, cause lattice.Cause) string {
	switch {
	case state == lattice.Healthy:
		return "recovered"
	case cause == lattice.CauseNone:
		return "recovering"
	}
	return causes[cause].brief
}

func span(d time.Duration) string { return spell.Duration(max(d.Round(time.Second), time.Second)) }

// maxNamed is how many a finding names. It counts the rest.
const maxNamed = 5

// name has a finding name the first few of some who are to blame, and give the steps for the first.
func name[T any](f *pb.Finding, all []T, describe func(T) string, steps func(T) []*pb.Step) {
	for _, one := range first(all, maxNamed) {
		f.Who = append(f.Who, describe(one))
	}
	if len(all) > maxNamed {
		f.Who = append(f.Who, fmt.Sprintf("And %s more.", spell.Rounded(float64(len(all)-maxNamed))))
	}
	if len(all) > 0 {
		f.Steps = append(f.Steps, steps(all[0])...)
	}
}

func run(purpose, command string, args ...string) *pb.Step {
	return &pb.Step{Purpose: purpose, Command: command, Args: args, Line: spell.Command(command, args...)}
}

func do(what string) *pb.Step { return &pb.Step{Purpose: what} }

// adminOnly returns some steps, or what a tenant can do in their place.
func (s *scene) adminOnly(steps ...*pb.Step) []*pb.Step {
	if s.tenant != "" {
		return []*pb.Step{do("Ask the store's operator")}
	}
	return steps
}
