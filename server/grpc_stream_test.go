package server_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

// grpcWrites returns a request to set the keys numbered [from, to).
func grpcWrites(tree string, from, to int, value []byte) *pb.WriteRequest {
	r := &pb.WriteRequest{Tree: tree}
	for i := from; i < to; i++ {
		r.Writes = append(r.Writes, &pb.WriteRequest_Write{Entries: []*pb.Entry{{Key: fmt.Appendf(nil, "%06d", i), Value: value}}})
	}
	return r
}

// still waits until a count has stopped rising, and returns it.
func (r *grpcRig) still(count func() int64) (n int64) {
	same := 0
	r.until("it is still", func() bool {
		if same++; count() != n {
			n, same = count(), 0
		}
		return n > 0 && same > 50
	})
	return n
}

func TestStreamKeepsToItsTree(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	s := sure(r.data.Write(r.ctx))
	r.ok(s.Send(grpcWrites("a", 0, 2, nil)))
	r.ok(s.Send(grpcWrites("b", 2, 3, nil)))
	_, err := endOf(s)
	r.want("INVALID", err)

	load := sure(r.data.BulkLoad(r.ctx))
	r.ok(load.Send(&pb.BulkLoadRequest{Tree: "c", Entries: []*pb.Entry{{Key: []byte("1")}}}))
	r.ok(load.Send(&pb.BulkLoadRequest{Tree: "b", Entries: []*pb.Entry{{Key: []byte("2")}}}))
	r.want("INVALID", errOf(load.CloseAndRecv()))
	sure(r.data.Get(r.ctx, &pb.GetRequest{Tree: "a", Key: []byte("000001")}))
	r.want("NOT_FOUND", errOf(r.data.Get(r.ctx, &pb.GetRequest{Tree: "a", Key: []byte("000002")})))
}

func TestHealthWatchersCannotHoldEveryConnection(t *testing.T) {
	r := newGRPCRig(t, server.Config{MaxConnections: 4})
	r.ok(r.set(r.ctx, "a", "k", nil))
	for range 6 {
		watch := sure(healthpb.NewHealthClient(r.dial()).Watch(r.ctx, &healthpb.HealthCheckRequest{}))
		sure(watch.Recv())
	}
	sure(pb.NewDataClient(r.dial()).Get(r.ctx, &pb.GetRequest{Tree: "a", Key: []byte("k")}))
}

func TestWriteStreamStopsReadingAtAShutGate(t *testing.T) {
	cfg := hasty()
	cfg.Store.Admission = lattice.AdmissionOptions{WaitBudget: time.Millisecond}
	r := newGRPCRig(t, cfg)
	hang, s := r.shutGate("a"), sure(r.data.Write(r.ctx))
	const writes, size = 256, 16 << 10
	var sent atomic.Int64
	go func() {
		for i := 0; i < writes && s.Send(grpcWrites("a", i, i+1, make([]byte, size))) == nil; i++ {
			sent.Add(size)
		}
		_ = s.CloseSend() // Recv says why.
	}()
	if n := r.still(sent.Load); n > 1<<20 {
		t.Errorf("%d bytes went past a shut gate", n)
	}
	hang.Heal()
	if last, err := endOf(s); !errors.Is(err, io.EOF) || last.GetCount() != writes {
		t.Errorf("it ended with %v, %v", last, err)
	}
	r.settle()
}

func TestWriteStreamAcknowledgesExactlyAtACap(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	r.limit(treeSubject("a"), pb.Dimension_DIMENSION_KEYS, 137)
	s := sure(r.data.Write(r.ctx))
	for i := 0; i < 500; i += 50 {
		_ = s.Send(grpcWrites("a", i, i+50, nil)) // Recv says why.
	}
	last, err := endOf(s)
	r.want("QUOTA_EXCEEDED", err)
	if stored := sure(r.data.Page(r.ctx, &pb.PageRequest{Tree: "a"})).Entries; last.GetCount() != 137 || len(stored) != 137 || string(stored[136].Key) != "000136" {
		t.Errorf("%v is acknowledged, and %d are stored", last, len(stored))
	}
	r.settle()
}

// An hour's DrainTimeout shows that nothing waits for it.
func TestShutdownEndsOpenStreams(t *testing.T) {
	r := newGRPCRig(t, server.Config{DrainTimeout: time.Hour})
	silent := sure(net.Dial("tcp", r.GRPCAddr()))
	defer func() { _ = silent.Close() }()
	streams, health := r.openStreams(r.ctx), sure(healthpb.NewHealthClient(r.conn).Watch(r.ctx, nil))
	sure(health.Recv())
	r.ok(r.Shutdown())
	for name, end := range streams {
		if err := end(); reasonOf(err) != "SHUTTING_DOWN" || name == "BulkLoad" && detailOf[*pb.Failure](err).Partial.GetDone() != 1 {
			t.Errorf("%s ended with %v", name, err)
		}
	}
	if last, err := endOf(health); last.GetStatus() != healthpb.HealthCheckResponse_NOT_SERVING || status.Code(err) != codes.Unavailable {
		t.Errorf("health ended with %v, %v", last, err)
	}
}

// stuckWrites hangs the log, and returns once a write made in each way is queued behind it.
func (r *grpcRig) stuckWrites() (hang *latticetest.Fault, results chan error) {
	hang, results = r.hang(), make(chan error, 3)
	go func() { _ = r.set(r.ctx, "first", "k", nil) }()
	<-hang.Hit()
	go func() { results <- r.set(r.ctx, "a", "k", nil) }()
	go func() {
		reply, err := r.multiplexed(r.ctx, "Set", &pb.SetRequest{Tree: "b"})
		if reply.GetFailure() != nil {
			err = errors.New(reply.Failure.Message)
		}
		results <- err
	}()
	s := sure(r.data.Write(r.ctx))
	r.ok(s.Send(grpcWrites("c", 0, 1, nil)))
	go func() { results <- errOf(s.Recv()) }()
	for _, tree := range []string{"a", "b", "c"} {
		r.until("a write is queued", func() bool { return sure(r.DB().Tree(tree)).Status().QueuedWrites > 0 })
	}
	return hang, results
}

func TestShutdownLetsCallsFinish(t *testing.T) {
	r := newGRPCRig(t, server.Config{DrainTimeout: time.Hour})
	watch := sure(r.data.Watch(r.ctx, &pb.TreeRequest{Tree: "a"}))
	sure(watch.Recv())
	hang, results := r.stuckWrites()
	stopped := make(chan error)
	go func() { stopped <- r.Shutdown() }()
	r.want("SHUTTING_DOWN", errOf(endOf(watch)))
	hang.Heal()
	r.ok(errors.Join(<-results, <-results, <-results, <-stopped))
}

func TestShutdownGivesUpOnAHungDisk(t *testing.T) {
	cfg := server.Config{DrainTimeout: 20 * time.Millisecond}
	cfg.Store.Admission = lattice.AdmissionOptions{DispatchTimeout: time.Hour, CallBudget: lattice.Forever}
	r := newGRPCRig(t, cfg)
	hang, results := r.stuckWrites()
	stopped := make(chan error)
	go func() { stopped <- r.Shutdown() }()
	for range cap(results) {
		if err := <-results; err == nil || r.ctx.Err() != nil {
			t.Errorf("a write ended with %v", err)
		}
	}
	r.until("the store is closing", func() bool { return errors.Is(errOf(r.DB().Tree("a")), lattice.ErrClosed) })
	hang.Heal()
	r.ok(<-stopped)
}
