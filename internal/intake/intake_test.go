package intake

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice"
)

// A request is a hold, and the wait that it may be in.
type request struct {
	hold   *Hold
	cancel context.CancelFunc
	done   chan bool // nil unless it has begun to wait
}

func (r *request) await(ctx context.Context, n int64) {
	ctx, r.cancel = context.WithCancel(ctx)
	r.done = make(chan bool, 1)
	go func() { r.done <- r.hold.Await(ctx, n) == nil }()
	synctest.Wait()
}

func (r *request) waiting() bool { return r.done != nil && len(r.done) == 0 }

func (r *request) end() {
	if r.done != nil {
		r.cancel()
		<-r.done
		r.done = nil
	}
	r.hold.Release()
}

func TestIntakeKeepsItsPromises(t *testing.T) {
	const limit = 1 << 20
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			in, requests := New(1, limit), make([]*request, 12)
			for i := range requests {
				requests[i] = &request{hold: in.Hold(Party{Tenant: fmt.Sprint(i % 2), Lane: fmt.Sprint(i % 3)})}
			}
			defer func() {
				for _, r := range requests {
					r.end()
				}
			}()
			sizes := rapid.SampledFrom([]int64{1, Free + 1, limit / 20, limit / 5, limit / 2, limit, 3 * limit})
			for range rapid.IntRange(1, 60).Draw(t, "steps") {
				switch r, action := requests[rapid.IntRange(0, 11).Draw(t, "request")], rapid.IntRange(0, 3).Draw(t, "action"); {
				case action == 0:
					r.end()
				case r.waiting():
				case action == 1:
					_ = r.hold.Try(sizes.Draw(t, "size")) // Either outcome must keep them.
				default:
					r.await(t.Context(), sizes.Draw(t, "size"))
				}
				synctest.Wait()
				checkBooks(t, in, requests)
			}
			// If those that can finish do, so can all the rest.
			for range requests {
				for _, r := range requests {
					if !r.waiting() {
						r.end()
						synctest.Wait()
					}
				}
			}
			if _, bytes := in.Used(); bytes != 0 || in.overdraft != nil || len(in.waiting)+len(in.bytes.byParty) > 0 {
				t.Fatalf("left behind: %+v", in)
			}
		})
	})
}

func checkBooks(t *rapid.T, in *Intake, requests []*request) {
	var held, overdrafts int64
	for _, r := range requests {
		if held += r.hold.bytes; r.hold.over {
			overdrafts++
		}
	}
	if held != in.bytes.used || held > in.bytes.limit || overdrafts > 1 || overdrafts == 0 && in.overdrawn != 0 {
		t.Fatalf("%d bytes are held, and %d overdrafts: %+v", held, overdrafts, in)
	}
	for party, queue := range in.waiting {
		if w := queue.Front().Value.(*waiter); in.bytes.fits(party, w.n) || in.overdraft == nil && w.hold.hasSome() {
			t.Fatalf("%v waits for %d bytes that it could have", party, w.n)
		}
	}
}

func TestFloodLeavesRoomForOthers(t *testing.T) {
	in := New(1000, 100<<20)
	flood := func(party Party) {
		for more := true; more; {
			entered, held := in.Enter(party), in.Hold(party).Try(1<<20)
			more = entered == nil || held == nil
		}
	}
	served := func(party Party) {
		t.Helper()
		if err := errors.Join(in.Enter(party), in.Hold(party).Try(1<<20)); err != nil {
			t.Errorf("%v: %v", party, err)
		}
	}
	if err := in.Hold(Party{Tenant: "huge"}).Try(1 << 30); err != nil {
		t.Fatal(err)
	}
	flood(Party{Tenant: "loud", Lane: "a"})
	served(Party{Tenant: "loud", Lane: "b"})
	served(Party{Tenant: "loud", Lane: "a", Replies: true})
	for i := range 100 {
		flood(Party{Tenant: "loud", Lane: fmt.Sprint(i)})
	}
	served(Party{Tenant: "quiet", Lane: "a"})
}

func TestOneRequestCannotTakeThePool(t *testing.T) {
	const limit = 1 << 20
	for n := int64(limit / 2); n <= limit; n += limit / 16 {
		in := New(1, limit)
		if err := in.Hold(Party{Tenant: "loud", Lane: "a"}).Take(t.Context(), n); err != nil {
			t.Fatal(err)
		}
		if !in.bytes.fits(Party{Tenant: "quiet", Lane: "a"}, limit/8) {
			t.Errorf("a request of %d left no room", n)
		}
	}
}

func TestTakeIsRefusedInTimeToSaySo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, party := New(1, 1<<20), Party{Lane: "a"}
		in.Hold(party).Force(1 << 20)
		in.Hold(party).Force(1 << 19)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := in.Hold(party).Take(ctx, 1<<19)
		if e, ok := errors.AsType[*lattice.SaturatedError](err); !ok || !Refused(err) || e.Tree != "a" || e.Waited != time.Second/2 || ctx.Err() != nil {
			t.Errorf("%v", err)
		}
	})
}
