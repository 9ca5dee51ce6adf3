package server_test

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/server"
)

func (r *grpcRig) setWhere(where string, all bool, keys ...string) (written string, _ error) {
	request := &pb.SetManyRequest{Tree: "a", Where: &where, All: all}
	for _, key := range keys {
		request.Entries = append(request.Entries, &pb.Entry{Key: []byte(key), Value: []byte("new")})
	}
	reply, err := r.data.SetMany(r.ctx, request)
	return string(bytes.Join(reply.GetWritten(), []byte(" "))), err
}

func TestPredicatesVariables(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	for where, want := range map[string]string{
		`key.startsWith("j")`: "json", `!exists`: "none", `exists && size(value) == 0`: "empty", `value == b"\xff"`: "raw",
		`text.matches("^.\"n\"")`: "json", `json != null && json.n > 1 && json.tags.exists(t, t in ["x", "y"])`: "json",
	} {
		sure(r.data.DeleteRange(r.ctx, &pb.DeleteRangeRequest{Tree: "a"}))
		for key, value := range map[string]string{"json": `{"n": 2, "tags": ["y"]}` + strings.Repeat(" ", 2000), "empty": "", "raw": "\xff"} {
			r.ok(r.set(r.ctx, "a", key, []byte(value)))
		}
		if got, err := r.setWhere(where, false, "json", "empty", "raw", "none"); got != want || err != nil {
			t.Errorf("%s approved of %q: %v", where, got, err)
		}
	}
}

func TestFailedPredicateWritesNothing(t *testing.T) {
	r := newGRPCRig(t, server.Config{})
	r.ok(r.set(r.ctx, "a", "1", []byte(`{}`)))
	r.ok(r.set(r.ctx, "a", "2", []byte(`{"s": "`+strings.Repeat("x", 100<<10)+`", "l": [`+strings.Repeat("0,", 1000)+`0]}`)))
	r.ok(r.set(r.ctx, "a", "3", make([]byte, 1<<20+1)))
	view := func() *pb.PageResponse { return sure(r.data.Page(r.ctx, &pb.PageRequest{Tree: "a"})) }
	before := view()
	for where, want := range map[string]string{
		`key ==`: "Syntax error", `nothing`: "undeclared", `key`: "not true or false", strings.Repeat("true&&", 1000) + "true": "size",
		`key == "1" || json.missing`:                                         "no such key",
		`key == "1" ? true : json.s`:                                         "not true or false",
		`key == "1" || json.l.all(x, json.l.all(y, x == y))`:                 "cost limit",
		`key == "1" || json.s` + strings.Repeat(" + json.s", 100) + ` != ""`: "cost limit",
		`key == "1" || json.l` + strings.Repeat(" + json.l", 100) + ` != []`: "cost limit",
		`[json].map(x, [x, x]).map(x, [x, x]) != []`:                         "only constants",
		`[1]` + strings.Repeat(".map(x, {x: x})", 60) + ` != []`:             "only constants",
		`key == "1" || text.matches("[ab]{900}c")`:                           "cost limit",
		`text.matches("[ab]{900}[ab]{900}")`:                                 "instructions",
		`text.matches(key)`:                                                  "a constant",
		`key != "3" || json == null`:                                         "json is for",
	} {
		for _, err := range []error{
			errOf(r.setWhere(where, false, "1", "2", "3")), errOf(r.setWhere(where, true, "1", "2", "3")),
			errOf(r.data.DeleteRange(r.ctx, &pb.DeleteRangeRequest{Tree: "a", Where: &where})),
		} {
			if reasonOf(err) != "INVALID" || !strings.Contains(err.Error(), want) {
				t.Errorf("%.60s: %.300v", where, err)
			}
		}
		if !proto.Equal(view(), before) {
			t.Fatalf("%.60s changed the tree", where)
		}
	}
}
