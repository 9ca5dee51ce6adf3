package server_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

var acmeSubject = &pb.Subject{Is: &pb.Subject_Tenant{Tenant: "acme"}}

// A grpcRow is what a row of the table of errors must look like on the wire.
type grpcRow struct {
	code  codes.Code
	retry bool
	quota string // its dimension, current and limit
	// provoke is given a tenant's context.
	provoke func(r *grpcRig, ctx context.Context) error
}

func (r *grpcRig) repeat(call func() error) (err error) {
	r.until("a call fails", func() bool { err = call(); return err != nil })
	return err
}

func grpcRows() map[string]grpcRow {
	const id = "t/acme/a"
	get := &pb.GetRequest{Tree: "a", Key: []byte("k"), OnlyBytes: true}
	return map[string]grpcRow{
		"SATURATED": {codes.ResourceExhausted, true, "", func(r *grpcRig, ctx context.Context) error {
			r.shutGate(id)
			return errOf(r.data.Set(ctx, &pb.SetRequest{Tree: "a", Options: &pb.WriteOptions{NoWait: true}}))
		}},
		"RATE_LIMITED": {codes.ResourceExhausted, true, `ops-per-second \d+ 1`, func(r *grpcRig, ctx context.Context) error {
			r.limit(acmeSubject, pb.Dimension_DIMENSION_OPS_PER_SECOND, 1)
			return r.repeat(func() error { return r.set(ctx, "a", "k", nil) })
		}},
		"QUOTA_EXCEEDED": {codes.ResourceExhausted, false, "keys 1 1", func(r *grpcRig, ctx context.Context) error {
			r.limit(acmeSubject, pb.Dimension_DIMENSION_KEYS, 1)
			r.ok(r.set(ctx, "a", "k", nil))
			return r.set(ctx, "a", "l", nil)
		}},
		"PAUSED": {codes.FailedPrecondition, false, "", func(r *grpcRig, ctx context.Context) error {
			r.ok(r.set(ctx, "a", "k", nil))
			sure(r.admin.PauseTenant(r.ctx, &pb.TenantRequest{Tenant: "acme"}))
			return r.set(ctx, "a", "k", nil)
		}},
		"TOO_LARGE": {codes.InvalidArgument, false, "", func(r *grpcRig, ctx context.Context) error {
			return r.set(ctx, "a", strings.Repeat("k", lattice.MaxKeySize+1), nil)
		}},
		"SHUTTING_DOWN": {codes.Unavailable, false, "", func(r *grpcRig, ctx context.Context) error {
			r.ok(r.DB().Close())
			return r.set(ctx, "a", "k", nil)
		}},
		"VERSION_MISMATCH": {codes.Aborted, false, "", func(r *grpcRig, ctx context.Context) error {
			return errOf(r.data.Set(ctx, &pb.SetRequest{Tree: "a", Key: make([]byte, lattice.MaxKeySize), IfVersion: &pb.Version{Clock: 1}}))
		}},
		"OUTCOME_UNKNOWN": {codes.Unknown, false, "", func(r *grpcRig, ctx context.Context) error {
			sure(r.admin.Override(r.ctx, &pb.OverrideRequest{Tree: id, Options: map[string]string{"admission.dispatch-timeout": "50ms"}}))
			r.hang()
			return r.set(ctx, "a", "k", nil)
		}},
		"WRONG_TYPE": {codes.FailedPrecondition, false, "", func(r *grpcRig, ctx context.Context) error {
			sure(r.data.Increment(ctx, &pb.IncrementRequest{Tree: "a", Key: get.Key, Amount: 1}))
			return errOf(r.data.Get(ctx, get))
		}},
		"CORRUPT": {codes.DataLoss, false, "", func(r *grpcRig, ctx context.Context) error {
			return r.failFeed(ctx, lattice.ErrCorrupt)
		}},
		"INTERNAL":  {codes.Internal, false, "", func(r *grpcRig, ctx context.Context) error { return r.failFeed(ctx, nil) }},
		"INVALID":   {codes.InvalidArgument, false, "", func(r *grpcRig, ctx context.Context) error { return r.set(ctx, "", "k", nil) }},
		"NOT_FOUND": {codes.NotFound, false, "", func(r *grpcRig, ctx context.Context) error { return errOf(r.data.Get(ctx, get)) }},
		"CURSOR_GAP": {codes.OutOfRange, false, "", func(r *grpcRig, ctx context.Context) error {
			sure(r.admin.SetAlias(ctx, &pb.SetAliasRequest{Alias: "l", Tree: "a"}))
			sure(r.data.OpenCursor(ctx, &pb.CursorRequest{Tree: "l", Cursor: "c"}))
			sure(r.admin.SetAlias(ctx, &pb.SetAliasRequest{Alias: "l", Tree: "b"}))
			return errOf(endOf(sure(r.data.ReadFeed(ctx, &pb.ReadFeedRequest{Tree: "l", Cursor: "c"}))))
		}},
		"SNAPSHOT_EXPIRED": {codes.FailedPrecondition, false, "", func(r *grpcRig, ctx context.Context) error {
			return errOf(r.data.Get(ctx, &pb.GetRequest{Tree: "a", Snapshot: "none"}))
		}},
		"UNAUTHENTICATED": {codes.Unauthenticated, false, "", func(r *grpcRig, _ context.Context) error {
			return r.set(r.as(&pb.Token{Secret: "bad"}), "a", "k", nil)
		}},
		"FORBIDDEN": {codes.PermissionDenied, false, "", func(r *grpcRig, ctx context.Context) error { return r.set(ctx, "t/other/a", "k", nil) }},
	}
}

// failFeed reads a feed from a log that cannot be read.
func (r *grpcRig) failFeed(ctx context.Context, with error) error {
	sure(r.data.OpenCursor(ctx, &pb.CursorRequest{Tree: "a", Cursor: "c"}))
	for range 4 {
		r.ok(r.set(ctx, "a", "k", make([]byte, 1<<20)))
	}
	defer r.disk.Fail(with, latticetest.OpRead, "log/*").Heal()
	err := errOf(endOf(sure(r.data.ReadFeed(ctx, &pb.ReadFeedRequest{Tree: "a", Cursor: "c"}))))
	if strings.Contains(err.Error(), "log/") {
		r.Errorf("a tenant is told of files: %v", err)
	}
	return err
}

// trailersOf has a rig's calls note the trailers of the last that failed.
type trailersOf struct {
	grpc.ClientStream
	last *atomic.Pointer[metadata.MD]
}

func (s trailersOf) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if err != nil {
		s.last.Store(new(s.Trailer()))
	}
	return err
}

func (r *grpcRig) noteTrailers() *atomic.Pointer[metadata.MD] {
	last := new(atomic.Pointer[metadata.MD])
	r.data = pb.NewDataClient(r.dial(
		grpc.WithUnaryInterceptor(func(ctx context.Context, name string, in, out any, cc *grpc.ClientConn, call grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			var trailers metadata.MD
			err := call(ctx, name, in, out, cc, append(opts, grpc.Trailer(&trailers))...)
			if err != nil {
				last.Store(&trailers)
			}
			return err
		}),
		grpc.WithStreamInterceptor(func(ctx context.Context, d *grpc.StreamDesc, cc *grpc.ClientConn, name string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			s, err := open(ctx, d, cc, name, opts...)
			return trailersOf{s, last}, err
		})))
	return last
}

func TestEveryRowOfTheTableOverGRPC(t *testing.T) {
	rows := grpcRows()
	for _, kind := range fault.Kinds {
		if _, ok := rows[kind.Reason]; !ok && kind.HTTP != 504 {
			t.Errorf("%s is not tested", kind.Reason)
		}
	}
	for reason, row := range rows {
		t.Run(reason, func(t *testing.T) {
			r := newGRPCRig(t, server.Config{Store: lattice.Options{MemoryBudget: 8 << 20}})
			if reason == "SATURATED" {
				r = newGRPCRig(t, hasty())
			}
			noted := r.noteTrailers()
			err := row.provoke(r, r.as(r.token(pb.Role_ROLE_WRITE, "acme")))
			info, f, hint := detailOf[*errdetails.ErrorInfo](err), detailOf[*pb.Failure](err), detailOf[*errdetails.RetryInfo](err)
			if status.Code(err) != row.code || info.GetReason() != reason || info.Domain != "lattice" || f.GetReason() != reason {
				t.Fatalf("%v, with %v and %v", err, info, f)
			}
			trailers, pushback := *noted.Load(), "-1"
			if row.retry {
				pushback = fmt.Sprint((hint.GetRetryDelay().AsDuration() + time.Millisecond - 1).Milliseconds())
			} else if row.code == codes.Unavailable {
				pushback = ""
			}
			if got := strings.Join(trailers["grpc-retry-pushback-ms"], ","); got != pushback || got == "0" || (hint != nil) != row.retry {
				t.Errorf("the pushback is %q, and the hint %v", got, hint)
			}
			quota := strings.Join(slices.Concat(trailers["lattice-quota-dimension"], trailers["lattice-quota-current"], trailers["lattice-quota-limit"]), " ")
			violations := detailOf[*errdetails.QuotaFailure](err).GetViolations()
			if !regexp.MustCompile("^"+row.quota+"$").MatchString(quota) || (len(violations) == 1) != (row.quota != "") {
				t.Errorf("the quota is %q, and %v", quota, violations)
			}
			if size := len(fmt.Sprint(trailers)) + proto.Size(status.Convert(err).Proto()); size > 4<<10 || (reason == "VERSION_MISMATCH") != (info.Metadata["omitted"] == "mismatch.key") {
				t.Errorf("the trailers have %d bytes, and omit %v", size, info.Metadata)
			}
			delete(trailers, "grpc-status-details-bin") // It repeats the message.
			if all := fmt.Sprint(trailers, status.Convert(err).Details()); strings.Contains(all, "acme") {
				t.Errorf("the tenant is in %s", all)
			}
		})
	}
}

func TestContextsErrorsOverMultiplex(t *testing.T) {
	r := newGRPCRig(t, hasty())
	r.shutGate("a")
	s, wait := sure(r.data.Multiplex(r.ctx)), sure(proto.Marshal(&pb.TreeRequest{Tree: "a"}))
	for reason, calls := range map[string]*pb.Calls{
		"DEADLINE_EXCEEDED": {Calls: []*pb.Call{{Id: 1, Method: "WaitHealthy", Request: wait, TimeoutNanos: 1e6}}},
		"CANCELED":          {Calls: []*pb.Call{{Id: 2, Method: "WaitHealthy", Request: wait}}, Cancel: []uint64{2}},
		"INVALID":           {Calls: []*pb.Call{{Id: 3, Method: "Watch", Request: wait}}},
	} {
		r.ok(s.Send(calls))
		if got := sure(s.Recv()).Replies[0]; got.Failure.GetReason() != reason {
			t.Errorf("not %s: %v", reason, got)
		}
	}
	if got := sure(healthpb.NewHealthClient(r.conn).Check(r.ctx, nil)); got.Status != healthpb.HealthCheckResponse_SERVING {
		t.Errorf("under saturation, health is %v", got)
	}
}

func TestPartialOutcomeOverGRPC(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	r.limit(treeSubject("a"), pb.Dimension_DIMENSION_KEYS, 2)
	load := sure(r.data.BulkLoad(r.ctx))
	r.ok(load.Send(&pb.BulkLoadRequest{Tree: "a", Entries: []*pb.Entry{{Key: []byte("1")}, {Key: []byte("2")}, {Key: []byte("3")}}}))
	err := errOf(load.CloseAndRecv())
	if r.want("QUOTA_EXCEEDED", err); detailOf[*pb.Failure](err).GetPartial().GetDone() != 2 {
		t.Errorf("%v", err)
	}
}

func TestStockClientObeysThePushback(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	// Without the pushback, its own pause would outlast the test.
	r.data = pb.NewDataClient(r.dial(grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 5,
		"initialBackoff": "3600s", "maxBackoff": "3600s", "backoffMultiplier": 1, "retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}`)))
	refused := func(s *pb.Subject, d pb.Dimension) int64 { return sure(r.admin.GetUsage(r.ctx, s)).Quotas[d-1].Refused }

	r.limit(acmeSubject, pb.Dimension_DIMENSION_BYTES_PER_SECOND, 1<<20)
	r.until("a write has been refused", func() bool {
		r.ok(r.set(r.ctx, "t/acme/a", "k", make([]byte, 128<<10)))
		return refused(acmeSubject, pb.Dimension_DIMENSION_BYTES_PER_SECOND) > 0
	})

	r.limit(treeSubject("full"), pb.Dimension_DIMENSION_KEYS, 0)
	r.want("QUOTA_EXCEEDED", r.set(r.ctx, "full", "k", nil))
	if n := refused(treeSubject("full"), pb.Dimension_DIMENSION_KEYS); n != 1 {
		t.Errorf("a cap was tried %d times", n)
	}
}
