package service

import (
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/token"
)

// operator is the party of an admin's looks and levers. No tenant has that name.
const operator = "\x00operator"

// operating is those calls, and the stream that carries them.
var operating = func() map[string]bool {
	names := map[string]bool{"DeleteRange": true, "DropCursor": true, "Multiplex": true}
	for _, m := range pb.Admin_ServiceDesc.Methods {
		names[m.MethodName] = true
	}
	return names
}()

// Party returns whose room a call takes. An admin's writes may be stuck, and may have taken all that
// one party can, so the calls that deal with that are another party's.
func (c *Caller) Party(method, lane string) intake.Party {
	if c.Role == token.Admin && operating[method] {
		return intake.Party{Tenant: operator, Lane: "\x00" + method}
	}
	return intake.Party{Tenant: c.Tenant, Lane: lane}
}
