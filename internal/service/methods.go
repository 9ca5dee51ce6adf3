package service

import (
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/token"
)

// Methods is every RPC by name, with the role that it needs. Multiplex is a transport's.
var Methods = byName(
	unary("Get", token.Read, get),
	unary("GetMany", token.Read, getMany),
	unary("Page", token.Read, page),
	replying("Scan", token.Read, scan),
	unary("GetField", token.Read, onTree(getField)),
	unary("OpenSnapshot", token.Read, openSnapshot),
	unary("CloseSnapshot", token.Read, closeSnapshot),

	unary("Set", token.Write, onTree(set)),
	unary("GetOrSet", token.Write, onTree(getOrSet)),
	unary("Delete", token.Write, onTree(deleteKey)),
	unary("SetMany", token.Write, setMany),
	unary("DeleteRange", token.Write, deleteRange),
	unary("SetManyAtomic", token.Write, setManyAtomic),
	unary("ApplyDeltas", token.Write, onTree(applyDeltas)),
	unary("Increment", token.Write, onTree(increment)),
	unary("BulkAppendChunk", token.Write, onTree(bulkAppendChunk)),
	unary("Merge", token.Write, merge),
	streaming[pb.WriteRequest]("Write", token.Write, write),
	streaming[pb.BulkLoadRequest]("BulkLoad", token.Write, bulkLoad),

	// A cursor creates its tree, holds the log and can slow writers, so a reader may only use one.
	unary("OpenCursor", token.Read, openCursor),
	replying("ReadFeed", token.Read, readFeed),
	unary("CommitCursor", token.Read, onTree(commitCursor)),
	unary("ResetCursor", token.Read, onTree(resetCursor)),
	unary("DropCursor", token.Write, onTree(dropCursor)),

	unary("GetState", token.Read, onTree(getState)),
	replying("Watch", token.Read, watch),
	unary("WaitHealthy", token.Read, waitHealthy),

	unary("Identify", token.Read, identify),
	unary("ListTrees", token.Read, listTrees),
	unary("GetRules", token.Read, getRules),
	unary("GetUsage", token.Read, getUsage),
	unary("GetOverview", token.Read, getOverview),
	replying("Backup", token.Read, backup),
	unary("CreateTree", token.Write, onTree(createTree)),
	unary("DropTree", token.Write, dropTree),
	unary("SetAlias", token.Write, setAlias),
	unary("DropAlias", token.Write, dropAlias),
	unary("SetDefaultTTL", token.Write, onTree(setDefaultTTL)),

	unary("SetLimit", token.Admin, setLimit),
	unary("ListTenants", token.Admin, listTenants),
	unary("CreateTenant", token.Admin, onTenant((*tenant).Create)),
	unary("PauseTenant", token.Admin, onTenant((*tenant).Pause)),
	unary("ResumeTenant", token.Admin, onTenant((*tenant).Resume)),
	unary("DropTenant", token.Admin, dropTenant),
	unary("Compact", token.Admin, compact),
	unary("GetStatus", token.Admin, getStatus),
	replying("WatchAll", token.Admin, watchAll),
	unary("Override", token.Admin, override),
	unary("CreateToken", token.Admin, createToken),
	unary("ListTokens", token.Admin, listTokens),
	unary("RevokeToken", token.Admin, revokeToken),
)

func byName(methods ...*Method) map[string]*Method {
	all := make(map[string]*Method, len(methods))
	for _, m := range methods {
		all[m.Name] = m
	}
	return all
}
