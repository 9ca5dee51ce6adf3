package server_test

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

// A grpcRig is a server on a disk that can fail, and a stock client of it.
type grpcRig struct {
	*testing.T
	*server.Server
	disk  *latticetest.Disk
	ctx   context.Context
	conn  *grpc.ClientConn
	data  pb.DataClient
	admin pb.AdminClient
}

func newGRPCRig(t *testing.T, cfg server.Config) *grpcRig {
	t.Helper()
	if cfg.Store.FS == nil {
		cfg.Store.FS = vfs.NewMem()
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &grpcRig{T: t, disk: latticetest.NewDisk(cfg.Store.FS), ctx: ctx}
	cfg.GRPC, cfg.HTTP, cfg.Store.FS = "127.0.0.1:0", "127.0.0.1:0", r.disk
	var err error
	r.Server, err = server.Start(cfg)
	r.ok(err)
	t.Cleanup(func() { _ = r.Shutdown() }) // Some tests break the disk.
	r.conn = r.dial()
	r.data, r.admin = pb.NewDataClient(r.conn), pb.NewAdminClient(r.conn)
	return r
}

func (r *grpcRig) dial(opts ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient(r.GRPCAddr(), append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}, opts...)...)
	r.ok(err)
	r.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (r *grpcRig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// sure is for the calls that set a test up.
func sure[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func (r *grpcRig) until(what string, done func() bool) {
	r.Helper()
	for !done() {
		if time.Sleep(2 * time.Millisecond); r.ctx.Err() != nil {
			r.Fatalf("it never came about that %s", what)
		}
	}
}

// settle waits until the server holds nothing for anybody.
func (r *grpcRig) settle() {
	r.Helper()
	r.until("nothing is held", func() bool {
		calls, bytes := r.Held()
		return calls == 0 && bytes == 0
	})
}

// shutGate hangs the log until a tree is saturated.
func (r *grpcRig) shutGate(tree string) *latticetest.Fault {
	hang := r.hang()
	go func() { _ = r.set(r.ctx, tree, "stuck", nil) }()
	r.until("the gate is shut", func() bool {
		return sure(r.data.GetState(r.ctx, &pb.TreeRequest{Tree: tree})).State == pb.State_STATE_SATURATED
	})
	return hang
}

// hasty returns a configuration under which a hung log soon shuts the gate.
func hasty() server.Config {
	return server.Config{Store: lattice.Options{
		Saturation: lattice.SaturationOptions{SampleInterval: 5 * time.Millisecond, RecoveryWindow: 10 * time.Millisecond, FlushLatencyThreshold: 50 * time.Millisecond, FlushLatencyWindows: 1},
	}}
}

// hang stops the log's syncs.
func (r *grpcRig) hang() *latticetest.Fault {
	f := r.disk.Hang(latticetest.OpSync, "log/*")
	r.Cleanup(f.Heal)
	return f
}

func (r *grpcRig) set(ctx context.Context, tree, key string, value []byte) error {
	return errOf(r.data.Set(ctx, &pb.SetRequest{Tree: tree, Key: []byte(key), Value: value}))
}

func (r *grpcRig) limit(s *pb.Subject, d pb.Dimension, n int64) {
	sure(r.admin.SetLimit(r.ctx, &pb.SetLimitRequest{Subject: s, Dimension: d, To: &pb.SetLimitRequest_Limit{Limit: n}}))
}

func treeSubject(name string) *pb.Subject { return &pb.Subject{Is: &pb.Subject_Tree{Tree: name}} }

func (r *grpcRig) token(role pb.Role, tenant string) *pb.Token {
	return sure(r.admin.CreateToken(r.ctx, &pb.Token{Role: role, Tenant: tenant}))
}

func (r *grpcRig) as(t *pb.Token) context.Context {
	return metadata.AppendToOutgoingContext(r.ctx, "authorization", "Bearer "+t.Secret)
}

// multiplexed makes one call on a stream of its own.
func (r *grpcRig) multiplexed(ctx context.Context, method string, request proto.Message) (*pb.Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := r.data.Multiplex(ctx)
	if err != nil {
		return nil, err
	}
	_ = s.Send(&pb.Calls{Calls: []*pb.Call{{Id: 1, Method: method, Request: sure(proto.Marshal(request))}}}) // Recv says why.
	replies, err := s.Recv()
	if err != nil {
		return nil, err
	}
	return replies.Replies[0], nil
}

// detailOf returns a detail of an error's status, or nil.
func detailOf[T proto.Message](err error) (none T) {
	for _, d := range status.Convert(err).Details() {
		if d, ok := d.(T); ok {
			return d
		}
	}
	return none
}

func reasonOf(err error) string {
	if f := detailOf[*pb.Failure](err); f != nil {
		return f.Reason
	} else if err != nil && err != io.EOF { //nolint:errorlint // gRPC returns it bare
		return err.Error()
	}
	return ""
}

func (r *grpcRig) want(reason string, err error) {
	r.Helper()
	if got := reasonOf(err); got != reason {
		r.Errorf("the reason is %q, not %q: %v", got, reason, err)
	}
}

// endOf reads a stream until it ends, and returns its last reply and why.
func endOf[T any](s interface{ Recv() (*T, error) }) (last *T, _ error) {
	for {
		reply, err := s.Recv()
		if err != nil {
			return last, err
		}
		last = reply
	}
}

func TestGRPCSetAndGet(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	for _, size := range []int{0, 1, 100 << 10, 3 << 20} {
		value := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(value)
		r.ok(r.set(r.ctx, "a", "k", value))
		get, shared := &pb.GetRequest{Tree: "a", Key: []byte("k")}, new(pb.GetResponse)
		alone := sure(r.data.Get(r.ctx, get))
		r.ok(proto.Unmarshal(sure(r.multiplexed(r.ctx, "Get", get)).Response, shared))
		// The replies' states may differ: a large write throttles its tree for a moment.
		if !bytes.Equal(alone.Entry.Value, value) || !proto.Equal(alone.Entry, shared.Entry) {
			t.Errorf("%d bytes came back changed, as %d and %d", size, len(alone.Entry.Value), len(shared.GetEntry().GetValue()))
		}
	}
}
