package client_test

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

func TestDial(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	equal(t, dial(t, s.GRPCAddr(), nil).Identity(), client.Identity{Role: client.RoleAdmin, ServerVersion: "v-test"})
	is(t, failure(client.Dial(ctx, "no port", nil)), lattice.ErrInvalid)
	is(t, failure(client.Dial(ctx, s.GRPCAddr(), &client.Options{RetryBudget: lattice.Forever})), lattice.ErrInvalid)
	is(t, failure(client.Dial(ctx, s.GRPCAddr(), &client.Options{Token: "wrong"})), lattice.ErrUnauthenticated)
	p := s.proxy(t)
	p.down()
	refused(t, failure(client.Dial(ctx, p.addr, nil)), client.ErrUnreachable, false)
}

// abroad is a connection to a test's server that claims to lead off the machine.
type abroad struct{ net.Conn }

func (abroad) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestTokenStaysOnTheMachineWithoutTLS(t *testing.T) {
	s := serve(t)
	opts := &client.Options{Dialer: func(context.Context, string) (net.Conn, error) {
		return abroad{must(net.Dial("tcp", s.GRPCAddr()))}, nil
	}}
	opts.Token = must(dial(t, "mine", opts).CreateToken(t.Context(), client.RoleAdmin, "", "")).Secret
	is(t, failure(client.Dial(t.Context(), "mine", opts)), client.ErrUnreachable)
}

func TestTokens(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	admin := dial(t, s.GRPCAddr(), nil)
	token := must(admin.CreateToken(ctx, client.RoleWrite, "acme", "note"))
	db := dial(t, s.GRPCAddr(), &client.Options{Token: token.Secret})
	x := must(db.Tree("x"))
	equal(t, x.Name(), "t/acme/x")
	v := must(x.SetIfVersion(ctx, "k", nil, lattice.Version{}))
	equal(t, *as[*lattice.MismatchError](t, x.DeleteIfVersion(ctx, "k", lattice.Version{})), lattice.MismatchError{Tree: x.Name(), Key: "k", Current: v})
	equal(t, must(db.Trees(ctx)), []string{"x"})
	is(t, x.SetLimit(ctx, lattice.DimensionKeys, 1), lattice.ErrForbidden)
	is(t, must(db.TreeByID("t/other/x")).Set(ctx, "k", nil), lattice.ErrForbidden)

	changes := make(chan lattice.Change, 10)
	defer db.Signal().Subscribe(func(c lattice.Change) { changes <- c })()
	s.saturate(t)
	is(t, x.Set(ctx, "k", nil, lattice.NoWait()), lattice.ErrSaturated)
	equal(t, (<-changes).Tree, x.Name())

	token.Secret = ""
	equal(t, must(admin.Tokens(ctx)), []client.Token{token})
	is(t, admin.RevokeToken(ctx, token.ID), nil)
	for range 3 {
		err := x.Set(ctx, "k", nil)
		is(t, err, lattice.ErrUnauthenticated)
		equal(t, errors.Is(err, lattice.ErrOutcomeUnknown), false)
	}
}

func TestFatesAreSeparate(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	a := must(dial(t, s.GRPCAddr(), nil).Tree("a"))
	is(t, a.Set(ctx, "k", []byte("old")), nil)
	hang := s.hang(t)
	slow := later(func() error { return a.Set(ctx, "k", []byte("new")) })
	<-hang.Hit()

	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	equal(t, a.Set(brief, "brief", nil) != nil, true)
	is(t, a.Set(ctx, "k", nil, lattice.RequestID("\xff")), lattice.ErrInvalid)
	is(t, a.Set(ctx, "k", make([]byte, 1<<20), lattice.RequestID("\xff")), lattice.ErrInvalid)
	is(t, a.Set(ctx, "k", nil, lattice.TTL(-1)), lattice.ErrInvalid)
	equal(t, string(must(a.Get(ctx, "k"))), "old")
	hang.Heal()
	is(t, <-slow, nil)
}

func TestCancellationReachesTheServer(t *testing.T) {
	s := serve(t)
	a, local := must(dial(t, s.GRPCAddr(), nil).Tree("a")), must(s.DB().Tree("a"))
	is(t, local.Override(func(o *lattice.TreeOptions) {
		o.Admission.WaitBudget, o.Admission.CallBudget = lattice.Forever, lattice.Forever
	}), nil)
	is(t, local.Create(t.Context()), nil)
	s.saturate(t)
	ctx, cancel := context.WithCancel(t.Context())
	done := later(func() error { return a.Set(ctx, "k", nil) })
	eventually(func() bool { return local.Status().QueuedWrites == 1 })
	cancel()
	is(t, <-done, context.Canceled)
	eventually(func() bool { return local.Status().QueuedWrites == 0 })
}

func TestExactlyOnce(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	p := s.proxy(t)
	counter := must(dial(t, p.addr, &client.Options{RetryBudget: time.Minute}).Tree("a")).Counter("n")
	equal(t, must(counter.Add(ctx, 1)), 1)

	// The answer is lost once the write is past recall.
	hang := s.hang(t)
	var sum int64
	done := later(func() (err error) { sum, err = counter.Add(ctx, 1); return err })
	<-hang.Hit()
	p.down()
	hang.Heal()
	p.restart(t, s)
	is(t, <-done, nil)
	equal(t, sum, 2)

	const callers, each = 16, 100
	var adding sync.WaitGroup
	for range callers {
		adding.Go(func() {
			for range each {
				must(counter.Add(ctx, 1))
			}
		})
	}
	for i, upset := range []func(){p.cut, func() { p.restart(t, s) }, p.cut, p.cut} {
		eventually(func() bool { return must(must(s.DB().Tree("a")).Counter("n").Value(ctx)) > int64(i*300) })
		upset()
	}
	adding.Wait()
	equal(t, must(counter.Value(ctx)), 2+callers*each)
}

func TestLostAnswerIsNeverARefusal(t *testing.T) {
	for name, opts := range map[string]*client.Options{"off": noRetries, "spent": {RetryBudget: 200 * time.Millisecond}} {
		for _, size := range []int{1, 256 << 10} {
			t.Run(name+strconv.Itoa(size), func(t *testing.T) {
				ctx, s := t.Context(), serve(t)
				p := s.proxy(t)
				a := must(dial(t, p.addr, opts).Tree("a"))
				is(t, a.Create(ctx), nil)
				hang := s.hang(t)
				done := later(func() error { return a.Set(ctx, "k", make([]byte, size)) })
				<-hang.Hit()
				p.down()
				err := <-done
				is(t, err, lattice.ErrOutcomeUnknown)
				equal(t, lattice.IsRefusal(err), false)
				refused(t, failure(a.Get(ctx, "k")), client.ErrUnreachable, false)
				refused(t, a.Set(ctx, "k", make([]byte, size)), client.ErrUnreachable, false)
			})
		}
	}
}

func TestRefusalsAreRetried(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	local := must(s.DB().Tree("a"))
	is(t, local.Override(func(o *lattice.TreeOptions) { o.Admission.WaitBudget = time.Millisecond }), nil)
	is(t, local.Create(ctx), nil)
	fault := s.saturate(t)
	refused(t, must(dial(t, s.GRPCAddr(), noRetries).Tree("a")).Set(ctx, "k", nil), lattice.ErrSaturated, true)
	equal(t, local.Status().Refused, 1)

	a := must(dial(t, s.GRPCAddr(), &client.Options{RetryBudget: time.Minute}).Tree("a"))
	done := later(func() error { return a.Set(ctx, "k", nil) })
	eventually(func() bool { return local.Status().Refused > 1 })
	fault.Heal()
	is(t, <-done, nil)
}

func TestCloseWithCallsInFlight(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	db := dial(t, s.GRPCAddr(), nil)
	a := must(db.Tree("a"))
	c := must(a.Cursor(ctx, "c"))
	db.Signal().Subscribe(func(lattice.Change) {})
	hang := s.hang(t)
	write := later(func() error { return a.Set(ctx, "k", nil) })
	follow := later(func() error { return failure(collect(c.Follow(ctx))) })
	w := a.NewWriter()
	must(w.Set(ctx, "k", nil))
	<-hang.Hit()
	is(t, db.Close(), nil)
	is(t, <-write, lattice.ErrClosed)
	refused(t, <-follow, lattice.ErrClosed, false)
	is(t, w.Flush(ctx), lattice.ErrOutcomeUnknown)
}

func TestStreamsOutlastARestart(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	p := s.proxy(t)
	a := must(dial(t, p.addr, &client.Options{RetryBudget: time.Minute}).Tree("a"))
	c, w := must(a.Cursor(ctx, "c")), a.NewWriter()
	must(w.Set(ctx, "0", nil))
	next := 0
	for b, err := range c.Follow(ctx) {
		is(t, errors.Join(err, w.Flush(ctx)), nil)
		equal(t, b.Mutations[0].Key, strconv.Itoa(next))
		if next++; next == 3 {
			break
		}
		p.restart(t, s)
		must(w.Set(ctx, strconv.Itoa(next), nil))
	}
	is(t, w.Close(ctx), nil)
}

func TestCutWriterIsUnknown(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	p := s.proxy(t)
	w := must(dial(t, p.addr, nil).Tree("a")).NewWriter()
	is(t, w.Wait(ctx, must(w.Set(ctx, "1", nil))), nil)
	hang := s.hang(t)
	must(w.Set(ctx, "2", nil))
	<-hang.Hit()
	p.cut()
	is(t, w.Close(ctx), lattice.ErrOutcomeUnknown)
	equal(t, w.Durable(), 1)
}

func TestInterruptedLoad(t *testing.T) {
	s := serve(t)
	p := s.proxy(t)
	a := must(dial(t, p.addr, nil).Tree("a"))
	at := func(n int, upset func()) func(int) error {
		return func(i int) error {
			if i == n {
				upset()
			}
			return nil
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	loaded, err := a.BulkLoad(ctx, numbered(5000, at(1000, cancel)))
	equal(t, *as[*lattice.PartialError](t, err), lattice.PartialError{Done: 1000, Err: context.Canceled})
	equal(t, []int64{loaded, must(a.Usage(t.Context())).Keys}, []int64{1000, 1000})

	_, err = a.BulkLoad(t.Context(), numbered(50000, at(40000, p.down)))
	is(t, err, lattice.ErrOutcomeUnknown)
	equal(t, as[*lattice.PartialError](t, err).Unknown >= 40000, true)
}
