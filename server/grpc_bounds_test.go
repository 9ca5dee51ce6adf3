package server_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/encoding"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/server"
)

// sharedBytes sends messages that are encoded already, so that the clients of a test have no copies.
type sharedBytes struct{ encoding.CodecV2 }

func (c sharedBytes) Marshal(v any) (mem.BufferSlice, error) {
	if encoded, ok := v.([]byte); ok {
		return mem.BufferSlice{mem.SliceBuffer(encoded)}, nil
	}
	return c.CodecV2.Marshal(v)
}

func rawCall(ctx context.Context, conn *grpc.ClientConn, method string) (grpc.ClientStream, error) {
	return conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/lattice.v1.Data/"+method,
		grpc.ForceCodecV2(sharedBytes{encoding.GetCodecV2("proto")}))
}

func grpcLiveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // Pools last for two.
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestGRPCFloodOfLargeValuesIsBounded(t *testing.T) {
	const clients, connections, budget, requestMemory = 500, 25, 32 << 20, 12 << 20
	value := make([]byte, 1<<20)
	set := sure(proto.Marshal(&pb.SetRequest{Tree: "flood", Value: value}))
	for method, request := range map[string][]byte{
		"Set":       set,
		"Multiplex": sure(proto.Marshal(&pb.Calls{Calls: []*pb.Call{{Method: "Set", Request: set}}})),
		"Write":     sure(proto.Marshal(grpcWrites("flood", 0, 1, value))),
	} {
		t.Run(method, func(t *testing.T) {
			r := newGRPCRig(t, server.Config{Dir: t.TempDir(), Store: lattice.Options{FS: vfs.Default, MemoryBudget: budget}})
			flood, stop := context.WithCancel(r.as(r.token(pb.Role_ROLE_WRITE, "loud")))
			var running sync.WaitGroup
			defer running.Wait()
			defer stop()
			quiet, before := r.as(r.token(pb.Role_ROLE_WRITE, "quiet")), grpcLiveHeap()
			r.disk.SetBandwidth(20 << 20)
			for range connections {
				conn := r.dial()
				for range clients / connections {
					running.Go(func() { floodWith(flood, conn, method, request) })
				}
			}
			check := func(when string) {
				_, held := r.Held()
				// The formula of docs/server.md. No call here has buffers but its window, and there is one overdraft at most.
				bound := int64(budget + 2*(requestMemory+len(request)) + clients*(128<<10) + 2*connections*(128<<10))
				heap := grpcLiveHeap() - before
				for i := 0; i < 10 && heap > bound; i++ { // What is allocated during a collection counts as live.
					heap = grpcLiveHeap() - before
				}
				if t.Logf("%s: %d MiB of heap, of %d; %d MiB held", when, heap>>20, bound>>20, held>>20); heap > bound || held > requestMemory+2<<20 {
					t.Error("that is too much")
				}
			}
			r.until("the flood has come", func() bool {
				calls, held := r.Held()
				return calls >= clients/2 && held > requestMemory/2
			})
			for i := range 3 {
				r.ok(r.set(quiet, "a", "k", make([]byte, 64<<10)))
				r.ok(r.set(r.ctx, "t/loud/quiet", "k", nil))
				sure(r.data.Get(quiet, &pb.GetRequest{Tree: "a", Key: []byte("k")}))
				check(fmt.Sprint("slow ", i))
			}
			hang := r.hang()
			<-hang.Hit()
			for i := range 2 {
				time.Sleep(100 * time.Millisecond)
				check(fmt.Sprint("hung ", i))
			}
			sure(r.data.Get(quiet, &pb.GetRequest{Tree: "a", Key: []byte("k")}))
			stop()
			r.disk.SetBandwidth(0)
			hang.Heal()
			r.settle()
		})
	}
}

func floodWith(ctx context.Context, conn *grpc.ClientConn, method string, request []byte) {
	for ctx.Err() == nil {
		s, err := rawCall(ctx, conn, method)
		for err == nil {
			if err = s.SendMsg(request); method != "Write" {
				err = s.RecvMsg(new(pb.Done))
			}
			if method == "Set" && err == nil {
				err = s.RecvMsg(new(pb.Done))
			}
			if method == "Multiplex" { // Its refusals are prompt.
				select {
				case <-ctx.Done():
				case <-time.After(time.Second):
				}
			}
		}
	}
}

// stallReads makes calls whose replies it does not read, until the server holds some.
func (r *grpcRig) stallReads(ctx context.Context, conn *grpc.ClientConn, method string, request proto.Message) {
	r.ok(sure(rawCall(ctx, conn, method)).SendMsg(request))
	r.until("a reply is held", func() bool {
		_, held := r.Held()
		return held >= 1<<20
	})
}

func (r *grpcRig) slowReader() *grpc.ClientConn {
	return r.dial(grpc.WithStaticStreamWindowSize(64 << 10))
}

func TestRepliesAreHeldUntilTheyAreTaken(t *testing.T) {
	get := &pb.GetRequest{Tree: "a", Key: []byte("k")}
	for method, request := range map[string]proto.Message{
		"Get": get, "GetMany": &pb.GetManyRequest{Tree: "a", Keys: [][]byte{get.Key}},
		"Page": &pb.PageRequest{Tree: "a"}, "Scan": &pb.ScanRequest{Tree: "a"}, "ReadFeed": &pb.ReadFeedRequest{Tree: "a", Cursor: "c"},
		"Multiplex": &pb.Calls{Calls: []*pb.Call{{Method: "Get", Request: sure(proto.Marshal(get))}}},
	} {
		t.Run(method, func(t *testing.T) {
			r := newGRPCRig(t, server.Config{BodyTimeout: time.Hour})
			sure(r.data.OpenCursor(r.ctx, &pb.CursorRequest{Tree: "a", Cursor: "c"}))
			r.ok(r.set(r.ctx, "a", "k", make([]byte, 1<<20)))
			r.settle()
			conn := r.slowReader()
			ctx, reset := context.WithCancel(r.ctx)
			r.stallReads(ctx, conn, method, request)
			r.ok(r.set(r.ctx, "a", "l", nil))
			reset()
			r.settle()
			r.stallReads(r.ctx, conn, method, request)
			r.ok(conn.Close())
			r.settle()
		})
	}
}

func TestOnlyAReadsReplyIsRefused(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	r := newGRPCRig(t, server.Config{RequestMemory: 256 << 10, Store: lattice.Options{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))}})
	get := &pb.GetRequest{Tree: "a", Key: []byte("k")}
	r.ok(r.set(r.ctx, "a", "k", make([]byte, 1<<20)))
	r.stallReads(r.ctx, r.slowReader(), "Get", get)
	err := errOf(r.data.Get(r.ctx, get))
	if r.want("SATURATED", err); detailOf[*pb.Failure](err).GetTree() != "a" {
		t.Errorf("it names no tree: %v", err)
	}
	r.want("SATURATED", errOf(r.data.GetOrSet(r.ctx, &pb.GetOrSetRequest{Tree: "a", Key: get.Key})))
	if got := sure(r.multiplexed(r.ctx, "Get", get)).Failure; got.GetReason() != "SATURATED" || got.Tree != "a" {
		t.Errorf("through Multiplex: %v", got)
	}
	// There is room for its request, but not for its reply besides.
	sure(r.setWhere("true", false, strings.Repeat("1", 30<<10), strings.Repeat("2", 30<<10), strings.Repeat("3", 30<<10),
		strings.Repeat("4", 30<<10), strings.Repeat("5", 30<<10)))

	var all metricdata.ResourceMetrics
	r.ok(reader.Collect(r.ctx, &all))
	var counted int64
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name == "lattice.server.rejected" {
				counted = m.Data.(metricdata.Sum[int64]).DataPoints[0].Value
			}
		}
	}
	if counted != 3 {
		t.Errorf("%d refusals are counted", counted)
	}
}

// A stalledConn stops sending after some bytes.
type stalledConn struct {
	net.Conn
	left int
}

func (c *stalledConn) Write(b []byte) (int, error) {
	if c.left -= len(b); c.left < 0 {
		return len(b), nil
	}
	return c.Conn.Write(b)
}

func TestSlowClientLosesItsConnection(t *testing.T) {
	r := newGRPCRig(t, server.Config{BodyTimeout: 100 * time.Millisecond})
	r.ok(sure(r.DB().Tree("a")).Set(r.ctx, "k", make([]byte, 1<<20)))
	stalled := grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return &stalledConn{c, 100 << 10}, err
	})
	for name, call := range map[string]struct {
		conn    *grpc.ClientConn
		method  string
		request proto.Message
	}{
		"no request":      {r.dial(), "Set", nil},
		"half a request":  {r.dial(stalled), "Write", grpcWrites("a", 0, 1, make([]byte, 1<<20))},
		"a reply untaken": {r.slowReader(), "Get", &pb.GetRequest{Tree: "a", Key: []byte("k")}},
	} {
		if s := sure(rawCall(r.ctx, call.conn, call.method)); call.request != nil {
			_ = s.SendMsg(call.request) // It may have been cut off already.
		}
		if !call.conn.WaitForStateChange(r.ctx, connectivity.Ready) {
			t.Errorf("%s kept its connection", name)
		}
		r.settle()
	}
}

func TestCallsAndConnectionsAreBounded(t *testing.T) {
	r := newGRPCRig(t, server.Config{MaxCalls: 32, MaxConnections: 1})
	loud, quiet := r.as(r.token(pb.Role_ROLE_READ, "loud")), r.as(r.token(pb.Role_ROLE_WRITE, "quiet"))
	r.want("SATURATED", r.repeat(func() error { return errOf(sure(r.data.Watch(loud, &pb.TreeRequest{Tree: "a"})).Recv()) }))
	r.ok(r.set(quiet, "a", "k", nil))
	sure(healthpb.NewHealthClient(r.conn).Check(r.ctx, nil))

	second := pb.NewAdminClient(r.dial())
	brief, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer cancel()
	if err := errOf(second.Identify(brief, nil)); status.Code(err) != codes.DeadlineExceeded {
		t.Errorf("a second connection: %v", err)
	}
	r.ok(r.conn.Close())
	sure(second.Identify(r.ctx, nil))
	r.settle()
}

func TestStreamsCountAsTheirBuffers(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	counts := func(want int64) {
		r.until(fmt.Sprint(want, " calls are counted"), func() bool {
			calls, _ := r.Held()
			return calls == want
		})
	}
	sure(r.data.Write(r.ctx))
	counts(8)
	load := sure(r.data.BulkLoad(r.ctx))
	counts(8 + 32)
	r.ok(load.Send(&pb.BulkLoadRequest{Tree: "a", Entries: []*pb.Entry{{Value: make([]byte, 2<<20)}}}))
	counts(8 + 64)
	sure(load.CloseAndRecv())
	counts(8)
}

func TestBadRequestsOverGRPC(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	empties := func(field byte, n int) []byte {
		return append([]byte("\x0a\x01a"), bytes.Repeat([]byte{field<<3 | 2, 0}, n)...)
	}
	for _, c := range []struct {
		method, reason string
		request        []byte
	}{
		{"SetMany", "TOO_LARGE", empties(2, 3e6)}, {"GetMany", "TOO_LARGE", empties(2, 3e6)}, {"Write", "TOO_LARGE", empties(2, 3e6)},
		{"Watch", "TOO_LARGE", empties(9, 1e5)}, {"Multiplex", "TOO_LARGE", empties(9, 1e6)},
		{"Set", "INVALID", []byte{0xff}}, {"Set", "INVALID", nil}, {"BulkLoad", "INVALID", nil},
	} {
		s := sure(rawCall(r.ctx, r.conn, c.method))
		if c.request != nil {
			_ = s.SendMsg(c.request) // RecvMsg says why.
		}
		r.ok(s.CloseSend())
		r.want(c.reason, s.RecvMsg(new(pb.Done)))
	}
	r.settle()
}
