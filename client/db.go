package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/valid"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A DB is a connection to a server's store. With a tenant's token, its trees are that tenant's.
type DB struct {
	namespace
	conn     *grpc.ClientConn
	addr     string
	budget   time.Duration // zero if there are no retries
	identity Identity

	mux    *mux
	ids    *idSource
	pacer  pacer
	host   host
	signal Signal

	closed     atomic.Bool
	life       context.Context // ends at Close
	end        context.CancelFunc
	starting   sync.Mutex // orders spawn and Close
	background sync.WaitGroup
}

func newDB(conn *grpc.ClientConn, addr string, budget time.Duration) *DB {
	db := &DB{conn: conn, addr: addr, budget: budget, ids: newIDSource()}
	db.life, db.end = context.WithCancel(context.Background())
	db.db, db.mux = db, newMux(db)
	db.pacer.init(db.life.Done())
	db.signal.db, db.host.venues = db, map[string]*venue{}
	db.spawn(db.mux.send)
	return db
}

// spawn starts a goroutine that Close waits for, unless it is too late.
func (db *DB) spawn(run func()) (started bool) {
	db.starting.Lock()
	defer db.starting.Unlock()
	if started = !db.closed.Load(); started {
		db.background.Go(run)
	}
	return started
}

// Close closes the connection, and leaves the server running. Writes that have been sent and not
// answered get [lattice.ErrOutcomeUnknown]. All other calls get [lattice.ErrClosed], a second Close included.
func (db *DB) Close() error {
	db.starting.Lock()
	again := db.closed.Swap(true)
	if db.starting.Unlock(); again {
		return lattice.ErrClosed
	}
	db.end()
	defer db.background.Wait()
	return db.conn.Close()
}

func (db *DB) usable(ctx context.Context) error {
	if db.closed.Load() {
		return lattice.ErrClosed
	}
	return ctx.Err()
}

func (db *DB) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-db.life.Done():
	}
	return db.usable(ctx)
}

// TreeByID is [lattice.DB.TreeByID].
func (db *DB) TreeByID(id string) (*Tree, error) {
	name, tree := lattice.SplitID(id)
	if name == "" {
		return db.Tree(id)
	}
	tenant, err := db.Tenant(name)
	if err != nil {
		return nil, err
	}
	return tenant.Tree(tree)
}

// Tenants is [lattice.DB.Tenants]. It needs an admin's token.
func (db *DB) Tenants(ctx context.Context) ([]string, error) {
	reply, err := do[pb.TenantList](ctx, db.scope, call{method: pb.Admin_ListTenants_FullMethodName, request: &pb.Done{}})
	return reply.GetTenants(), err
}

// DropTenant is [lattice.DB.DropTenant], and revokes the tenant's tokens too.
func (db *DB) DropTenant(ctx context.Context, name string) error {
	if err := valid.TenantName(name); err != nil {
		return err
	}
	return db.arrange(ctx, pb.Admin_DropTenant_FullMethodName, &pb.TenantRequest{Tenant: name})
}

// Status is [lattice.DB.Status]. It needs an admin's token.
func (db *DB) Status(ctx context.Context) (lattice.Status, error) {
	reply, err := do[pb.Status](ctx, db.scope, call{method: pb.Admin_GetStatus_FullMethodName, request: &pb.Done{}})
	if err != nil {
		return lattice.Status{}, err
	}
	return wire.FromStatus(reply), nil
}

// Stats is [lattice.DB.Stats]. It costs as much as Status.
func (db *DB) Stats(ctx context.Context) (lattice.Stats, error) {
	status, err := db.Status(ctx)
	return status.Stats, err
}
