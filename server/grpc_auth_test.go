package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/server"
)

// grpcRoles is the least role for each RPC. One that is not here must need an admin.
var grpcRoles = map[pb.Role]string{
	pb.Role_ROLE_READ: `Get GetMany Page Scan GetField OpenSnapshot CloseSnapshot ReadFeed CommitCursor ResetCursor
		GetState Watch WaitHealthy Multiplex Identify ListTrees GetRules GetUsage GetOverview Backup`,
	// To a reader, OpenCursor is forbidden unless the cursor exists.
	pb.Role_ROLE_WRITE: `Set GetOrSet Delete SetMany DeleteRange SetManyAtomic ApplyDeltas Increment BulkAppendChunk Merge
		Write BulkLoad OpenCursor DropCursor CreateTree DropTree SetAlias DropAlias SetDefaultTTL`,
}

func leastRole(m protoreflect.MethodDescriptor) pb.Role {
	for role, names := range grpcRoles {
		if slices.Contains(strings.Fields(names), string(m.Name())) {
			return role
		}
	}
	return pb.Role_ROLE_ADMIN
}

func everyRPC() (all []protoreflect.MethodDescriptor) {
	for _, file := range []protoreflect.FileDescriptor{pb.File_lattice_v1_data_proto, pb.File_lattice_v1_admin_proto} {
		for i := range file.Services().Len() {
			for methods, j := file.Services().Get(i).Methods(), 0; j < methods.Len(); j++ {
				all = append(all, methods.Get(j))
			}
		}
	}
	return all
}

// A grpcOutcome is a call's reason for failing, if any, and all that it was told first.
type grpcOutcome struct{ reason, told string }

// everyWay makes a call directly and, if it is unary, through Multiplex.
func (r *grpcRig) everyWay(ctx context.Context, m protoreflect.MethodDescriptor, request proto.Message) []grpcOutcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	desc := &grpc.StreamDesc{ClientStreams: m.IsStreamingClient(), ServerStreams: m.IsStreamingServer()}
	s, reply := sure(r.conn.NewStream(ctx, desc, fmt.Sprintf("/%s/%s", m.Parent().FullName(), m.Name()))), dynamicpb.NewMessage(m.Output())
	_, _ = s.SendMsg(request), s.CloseSend() // RecvMsg says why.
	err := s.RecvMsg(reply)
	outcomes := []grpcOutcome{{reasonOf(err), fmt.Sprint(reply, err, detailOf[*pb.Failure](err))}}
	if desc.ClientStreams || desc.ServerStreams {
		return outcomes
	}
	shared, err := r.multiplexed(ctx, string(m.Name()), request)
	return append(outcomes, grpcOutcome{shared.GetFailure().GetReason() + reasonOf(err), fmt.Sprint(shared, err)})
}

// closedRig returns a server that needs tokens, and an admin's.
func closedRig(t *testing.T) (*grpcRig, *pb.Token) {
	t.Helper()
	cfg := server.Config{Store: lattice.Options{FS: vfs.NewMem()}}
	first := newGRPCRig(t, cfg)
	admin := first.token(pb.Role_ROLE_ADMIN, "")
	first.ok(first.Shutdown())
	cfg.RequireTokens = true
	return newGRPCRig(t, cfg), admin
}

func TestEveryRPCChecksItsCallersRole(t *testing.T) {
	r, admin := closedRig(t)
	create := func(role pb.Role, tenant string) *pb.Token {
		return sure(r.admin.CreateToken(r.as(admin), &pb.Token{Role: role, Tenant: tenant}))
	}
	revoked := create(pb.Role_ROLE_ADMIN, "")
	sure(r.admin.RevokeToken(r.as(admin), &pb.RevokeTokenRequest{Id: revoked.Id}))
	strangers := map[string]context.Context{"no token": r.ctx, "a bad one": r.as(&pb.Token{Secret: admin.Secret + "x"}), "a revoked one": r.as(revoked)}
	tokens := []*pb.Token{create(pb.Role_ROLE_READ, "own"), create(pb.Role_ROLE_WRITE, "own"), admin}

	for _, m := range everyRPC() {
		request := dynamicpb.NewMessage(m.Input())
		if tree := m.Input().Fields().ByName("tree"); tree != nil {
			request.Set(tree, protoreflect.ValueOfString("a"))
		}
		for who, ctx := range strangers {
			for _, got := range r.everyWay(ctx, m, request) {
				if got.reason != "UNAUTHENTICATED" {
					t.Errorf("%s with %s: %+v", m.Name(), who, got)
				}
			}
		}
		for _, token := range tokens {
			for _, got := range r.everyWay(r.as(token), m, request) {
				if (got.reason == "FORBIDDEN") != (token.Role < leastRole(m)) || got.reason == "UNAUTHENTICATED" || got.reason == "INTERNAL" {
					t.Errorf("%s with %v: %+v", m.Name(), token.Role, got)
				}
			}
		}
	}
	r.settle()
}

// textPaths returns the way to each field of a message that has text or bytes.
func textPaths(m protoreflect.MessageDescriptor) (paths [][]protoreflect.FieldDescriptor) {
	for i := range m.Fields().Len() {
		switch f := m.Fields().Get(i); {
		case f.IsMap():
		case f.Message() != nil:
			for _, rest := range textPaths(f.Message()) {
				paths = append(paths, append([]protoreflect.FieldDescriptor{f}, rest...))
			}
		case f.Kind() == protoreflect.StringKind || f.Kind() == protoreflect.BytesKind:
			paths = append(paths, []protoreflect.FieldDescriptor{f})
		}
	}
	return paths
}

func setText(m protoreflect.Message, path []protoreflect.FieldDescriptor, text string) {
	f, value := path[0], protoreflect.ValueOfString(text)
	if f.Kind() == protoreflect.BytesKind {
		value = protoreflect.ValueOfBytes([]byte(text))
	}
	switch {
	case len(path) > 1 && f.IsList():
		list := m.Mutable(f).List()
		if list.Len() == 0 {
			list.AppendMutable()
		}
		setText(list.Get(0).Message(), path[1:], text)
	case len(path) > 1:
		setText(m.Mutable(f).Message(), path[1:], text)
	case f.IsList():
		m.Mutable(f).List().Append(value)
	default:
		m.Set(f, value)
	}
}

func TestNoFieldOfAnyRPCLeadsToAnotherTenant(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	const theirs = "t/other/a"
	sure(r.data.OpenCursor(r.ctx, &pb.CursorRequest{Tree: theirs, Cursor: "c"}))
	r.ok(r.set(r.ctx, theirs, "k", []byte("secret value")))
	r.ok(r.set(r.ctx, "t/other/secret-tree", "secret key", nil))
	r.ok(r.set(r.ctx, "a", "k", []byte("secret of no tenant")))
	firstBatch := func() *pb.Batch {
		return sure(endOfFeed(sure(r.data.ReadFeed(r.ctx, &pb.ReadFeedRequest{Tree: theirs, Cursor: "c"}))))
	}
	snapshot := sure(r.data.OpenSnapshot(r.ctx, &pb.OpenSnapshotRequest{Tenant: "other"})).Id
	position := string(firstBatch().Position)
	view := func() string {
		return fmt.Sprint(
			sure(r.admin.ListTrees(r.ctx, &pb.TenantRequest{Tenant: "other"})), sure(r.admin.GetRules(r.ctx, treeSubject(theirs))), firstBatch(),
			sure(r.data.Page(r.ctx, &pb.PageRequest{Tree: theirs})), sure(r.data.Page(r.ctx, &pb.PageRequest{Tree: theirs, Snapshot: snapshot})),
			sure(r.data.Page(r.ctx, &pb.PageRequest{Tree: "a"})))
	}
	before, own := view(), r.as(r.token(pb.Role_ROLE_WRITE, "own"))

	// Each name goes in every field, but these must refuse it outright.
	foreign := map[string]string{"tree": theirs, "source": theirs, "alias": theirs, "tenant": "other", "snapshot": snapshot, "id": snapshot, "position": position}
	// These are names within a tenant that another field gives.
	relative := []protoreflect.FullName{"lattice.v1.Op.tree", "lattice.v1.SetAliasRequest.tree"}
	usual := map[protoreflect.Name]string{"tree": "a", "source": "b", "alias": "l", "cursor": "c", "key": "k", "keys": "k", "load": "l"}
	for _, m := range everyRPC() {
		sure(r.data.OpenCursor(own, &pb.CursorRequest{Tree: "a", Cursor: "c"}))
		paths := textPaths(m.Input())
		for _, path := range paths {
			field := path[len(path)-1]
			for _, name := range []string{theirs, "other", snapshot, position, "../other/a"} {
				if name == position && field.Kind() == protoreflect.StringKind {
					continue
				}
				request := dynamicpb.NewMessage(m.Input())
				for _, other := range paths {
					if text := usual[other[len(other)-1].Name()]; text != "" && (m.Name() != "SetManyAtomic" || len(other) > 1) {
						setText(request, other, text)
					}
				}
				setText(request, path, name)
				refused := foreign[string(field.Name())] == name && !slices.Contains(relative, field.FullName())
				for _, got := range r.everyWay(own, m, request) {
					if strings.Contains(got.told, "secret") || refused && !slices.Contains([]string{"FORBIDDEN", "SNAPSHOT_EXPIRED", "INVALID"}, got.reason) {
						t.Errorf("%s with %s = %q: %+v", m.Name(), field.FullName(), name, got)
					}
				}
			}
		}
	}
	for _, tree := range sure(r.admin.ListTrees(own, nil)).Trees {
		if got := sure(r.data.Page(own, &pb.PageRequest{Tree: "t/own/" + tree})); strings.Contains(got.String(), "secret") {
			t.Errorf("%s came to have %v", tree, got)
		}
	}
	if after := view(); after != before {
		t.Errorf("another tenant had\n%s\nand has\n%s", before, after)
	}
	r.want("FORBIDDEN", errOf(r.admin.GetRules(own, &pb.Subject{Is: &pb.Subject_Defaults{Defaults: true}})))
}

// endOfFeed returns a feed's last batch.
func endOfFeed(s pb.Data_ReadFeedClient) (*pb.Batch, error) {
	last, err := endOf(s)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return last, err
}

func TestTenantCannotShedATreesLimit(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	own := r.as(r.token(pb.Role_ROLE_WRITE, "own"))
	sure(r.admin.SetAlias(own, &pb.SetAliasRequest{Alias: "live", Tree: "capped"}))
	r.limit(treeSubject("t/own/live"), pb.Dimension_DIMENSION_KEYS, 0)
	for _, name := range []string{"capped", "live", "t/own/capped"} {
		r.want("FORBIDDEN", errOf(r.admin.DropTree(own, &pb.DropTreeRequest{Tree: name})))
	}
	r.want("FORBIDDEN", errOf(r.admin.SetAlias(own, &pb.SetAliasRequest{Alias: "live", Tree: "free"})))
	r.want("FORBIDDEN", errOf(r.admin.DropAlias(own, &pb.TreeRequest{Tree: "live"})))
	r.want("INVALID", errOf(r.admin.SetAlias(r.ctx, &pb.SetAliasRequest{Alias: "t/own/capped", Tree: "free"})))
	r.want("QUOTA_EXCEEDED", r.set(own, "live", "k", nil))

	r.ok(r.set(own, "free", "k", nil))
	sure(r.admin.DropTree(own, &pb.DropTreeRequest{Tree: "free"}))
	sure(r.admin.DropTree(r.ctx, &pb.DropTreeRequest{Tree: "t/own/capped"}))
}

func (r *grpcRig) reflect(ctx context.Context) (reflectionpb.ServerReflection_ServerReflectionInfoClient, error) {
	s := sure(reflectionpb.NewServerReflectionClient(r.conn).ServerReflectionInfo(ctx))
	_ = s.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}) // Recv says why.
	return s, errOf(s.Recv())
}

func TestReflectionNeedsATokenAndHealthDoesNot(t *testing.T) {
	r, admin := closedRig(t)
	r.want("UNAUTHENTICATED", errOf(r.reflect(r.ctx)))
	r.ok(errOf(r.reflect(r.as(admin))))
	health := healthpb.NewHealthClient(r.conn)
	sure(health.Check(r.ctx, &healthpb.HealthCheckRequest{Service: "lattice.v1.Data"}))
	sure(health.List(r.ctx, nil))
	r.want("NOT_FOUND", errOf(health.Check(r.ctx, &healthpb.HealthCheckRequest{Service: "none"})))
}

// openStreams opens one of each kind that waits, and returns what waits for each to end.
func (r *grpcRig) openStreams(ctx context.Context) map[string]func() error {
	r.ok(errOf(r.data.OpenCursor(ctx, &pb.CursorRequest{Tree: "a", Cursor: "c"})))
	r.settle()
	watch, all := sure(r.data.Watch(ctx, &pb.TreeRequest{Tree: "a"})), sure(r.admin.WatchAll(ctx, nil))
	feed := sure(r.data.ReadFeed(ctx, &pb.ReadFeedRequest{Tree: "a", Cursor: "c", Follow: true}))
	write, mute := sure(r.data.Write(ctx)), sure(r.data.BulkLoad(ctx))
	load, mux, reflection := sure(r.data.BulkLoad(ctx)), sure(r.data.Multiplex(ctx)), sure(r.reflect(ctx))
	r.ok(load.Send(&pb.BulkLoadRequest{Tree: "a", Entries: []*pb.Entry{{Key: []byte("loaded")}}}))
	r.until("the load has begun", func() bool { return errOf(r.data.Get(ctx, &pb.GetRequest{Tree: "a", Key: []byte("loaded")})) == nil })
	r.ok(write.Send(grpcWrites("a", 0, 1, nil)))
	r.ok(mux.Send(&pb.Calls{Calls: []*pb.Call{{Method: "Identify"}}}))
	r.ok(errors.Join(errOf(watch.Recv()), errOf(all.Recv()), errOf(feed.Recv()), errOf(write.Recv()), errOf(mux.Recv())))
	return map[string]func() error{
		"Watch": func() error { return errOf(endOf(watch)) }, "WatchAll": func() error { return errOf(endOf(all)) },
		"ReadFeed": func() error { return errOf(endOf(feed)) }, "Write": func() error { return errOf(endOf(write)) },
		"Multiplex": func() error { return errOf(endOf(mux)) }, "reflection": func() error { return errOf(endOf(reflection)) },
		"BulkLoad":               func() error { return load.RecvMsg(new(pb.CountResponse)) },
		"BulkLoad with no entry": func() error { return mute.RecvMsg(new(pb.CountResponse)) },
	}
}

func TestRevocationEndsOpenStreams(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	token := r.token(pb.Role_ROLE_ADMIN, "")
	streams := r.openStreams(r.as(token))
	sure(r.admin.RevokeToken(r.ctx, &pb.RevokeTokenRequest{Id: token.Id}))
	for name, end := range streams {
		if err := end(); reasonOf(err) != "UNAUTHENTICATED" {
			t.Errorf("%s ended with %v", name, err)
		}
	}
	r.settle()
}

func TestTokensAreHashedAndSurviveAPowerCut(t *testing.T) {
	disk := vfs.NewCrashableMem()
	r := newGRPCRig(t, server.Config{Dir: "store", Store: lattice.Options{FS: disk}})
	kept, revoked, dropped := r.token(pb.Role_ROLE_READ, "own"), r.token(pb.Role_ROLE_ADMIN, ""), r.token(pb.Role_ROLE_WRITE, "gone")
	sure(r.admin.RevokeToken(r.ctx, &pb.RevokeTokenRequest{Id: revoked.Id}))
	sure(r.admin.DropTenant(r.ctx, &pb.TenantRequest{Tenant: "gone"}))
	crashed := disk.CrashClone(vfs.CrashCloneCfg{})

	stored := string(sure(io.ReadAll(sure(crashed.Open("store/TOKENS"))))) + sure(r.admin.ListTokens(r.ctx, nil)).String()
	if random := kept.Secret[strings.LastIndex(kept.Secret, "_"):]; strings.Contains(stored, random) {
		t.Errorf("the secret is in %s", stored)
	}
	r = newGRPCRig(t, server.Config{Dir: "store", RequireTokens: true, Store: lattice.Options{FS: crashed}})
	if who := sure(r.admin.Identify(r.as(kept), nil)); who.Role != pb.Role_ROLE_READ || who.Tenant != "own" {
		t.Errorf("the token is %v", who)
	}
	r.want("UNAUTHENTICATED", errOf(r.admin.Identify(r.as(revoked), nil)))
	r.want("UNAUTHENTICATED", errOf(r.admin.Identify(r.as(dropped), nil)))
}
