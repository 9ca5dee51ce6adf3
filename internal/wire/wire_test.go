package wire_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/wire"
)

func roundTrip(t *testing.T, err error) error {
	t.Helper()
	encoded, failed := proto.Marshal(wire.Failure(err))
	f := new(pb.Failure)
	if failed = errors.Join(failed, proto.Unmarshal(encoded, f)); failed != nil {
		t.Fatal(failed)
	}
	return wire.Error(f, "acme")
}

func sameAs[T error](a, b error) bool {
	x, _ := errors.AsType[T](a)
	y, _ := errors.AsType[T](b)
	return reflect.DeepEqual(x, y)
}

func TestErrorsSurviveTheWire(t *testing.T) {
	const tree = "t/acme/a"
	all := []error{
		errors.New("of no kind"),
		&lattice.SaturatedError{Tree: tree, Source: lattice.SourceEnvelope, Cause: lattice.CauseBacklog, Waited: 3, RetryAfter: 4, AtGate: 1, InQueue: 2},
		&lattice.SaturatedError{Source: lattice.SourceQueue, RetryAfter: 4},
		&lattice.QuotaExceededError{Tree: tree, Dimension: lattice.DimensionKeys, Current: 1, Requested: 2, Limit: 3},
		&lattice.QuotaExceededError{Tree: tree, Tenant: "acme", Dimension: lattice.DimensionMemory, Limit: 3, RetryAfter: 4},
		&lattice.MismatchError{Tree: tree, Key: "\xff", Current: lattice.Version{Clock: 1, Origin: 2}},
		fmt.Errorf("%w: %w", lattice.ErrOutcomeUnknown, context.DeadlineExceeded),
		fmt.Errorf("%w: %w", lattice.ErrOutcomeUnknown, lattice.ErrClosed),
	}
	for _, kind := range fault.Kinds {
		all = append(all, fmt.Errorf("%w: and why", kind.Err))
	}
	for _, err := range slices.Clone(all) {
		all = append(all, &lattice.PartialError{Done: 1, Unknown: 2, Rest: lattice.Range{Prefix: "p", From: "\xff", Reverse: true}, Err: err})
	}
	for _, want := range all {
		got := roundTrip(t, want)
		wantPause, wantRetry := lattice.RetryAfter(want)
		gotPause, gotRetry := lattice.RetryAfter(got)
		same := got.Error() == want.Error() && lattice.IsRefusal(got) == lattice.IsRefusal(want) && gotPause == wantPause && gotRetry == wantRetry &&
			sameAs[*lattice.SaturatedError](got, want) && sameAs[*lattice.QuotaExceededError](got, want) && sameAs[*lattice.MismatchError](got, want)
		for _, kind := range fault.Kinds {
			same = same && errors.Is(got, kind.Err) == errors.Is(want, kind.Err)
		}
		if p, ok := errors.AsType[*lattice.PartialError](want); ok {
			q, ok := errors.AsType[*lattice.PartialError](got)
			same = same && ok && p.Done == q.Done && p.Unknown == q.Unknown && p.Rest == q.Rest
		}
		if !same {
			t.Errorf("%v came back as %#v", want, got)
		}
	}
}

func TestEnumsAgreeWithTheLibrary(t *testing.T) {
	spell := strings.NewReplacer("plain value", "bytes", "multi-value", "multi", "-", "_", " ", "_")
	agree := func(prefix string, names map[int32]string, from int32, library func(int32) string) {
		for n := from; int(n) < len(names); n++ {
			if got := prefix + strings.ToUpper(spell.Replace(library(n))); got != names[n] && got != names[n]+"_BUDGET" {
				t.Errorf("%s is the library's %s", names[n], got)
			}
		}
		// The library has no more if it cannot tell the next from the one after.
		digits := regexp.MustCompile(`\d+`)
		if n := int32(len(names)); digits.ReplaceAllString(library(n), "") != digits.ReplaceAllString(library(n+9), "") {
			t.Errorf("the API lacks %s", library(n))
		}
	}
	agree("STATE_", pb.State_name, 0, func(n int32) string { return lattice.State(n).String() })
	agree("CAUSE_", pb.Cause_name, 0, func(n int32) string { return lattice.Cause(n).String() })
	agree("SOURCE_", pb.Failure_Source_name, 1, func(n int32) string { return lattice.Source(n).String() })
	agree("DIMENSION_", pb.Dimension_name, 1, func(n int32) string { return wire.FromDimension(pb.Dimension(n)).String() })
	agree("TYPE_", pb.Type_name, 0, func(n int32) string { return wire.FromType(pb.Type(n)).String() })
	for i, pair := range [][2]int{
		{int(pb.Op_KIND_SET), int(lattice.OpSet)}, {int(pb.Op_KIND_DELETE), int(lattice.OpDelete)}, {int(pb.Op_KIND_CHECK), int(lattice.OpCheck)},
		{int(pb.Mutation_KIND_SET), int(lattice.MutationSet)}, {int(pb.Mutation_KIND_DELETE), int(lattice.MutationDelete)},
		{int(pb.Mutation_KIND_DELETE_RANGE), int(lattice.MutationDeleteRange)}, {int(pb.Mutation_KIND_PATCH), int(lattice.MutationPatch)},
		{int(pb.Role_ROLE_READ), int(token.Read)}, {int(pb.Role_ROLE_WRITE), int(token.Write)}, {int(pb.Role_ROLE_ADMIN), int(token.Admin)},
	} {
		if pair[0] != pair[1] {
			t.Errorf("pair %d is %v", i, pair)
		}
	}
}

func TestWeighCountsNestedLists(t *testing.T) {
	request := &pb.WriteRequest{Writes: slices.Repeat([]*pb.WriteRequest_Write{{Entries: []*pb.Entry{{}, {}}}}, 100)}
	encoded, _ := proto.Marshal(request)
	if weight, err := wire.Weigh(encoded, request); weight != 300*wire.ElementBytes || err != nil {
		t.Errorf("%d, %v", weight, err)
	}
}
