package client_test

import (
	"context"
	"iter"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/crdt"
)

// The suite uses the methods whose signatures are the same through these interfaces, and the rest through [via].

type (
	ctx    = context.Context
	option = lattice.WriteOption
)

type names interface {
	Trees(ctx) ([]string, error)
	DropTree(ctx, string, ...option) error
	SetAlias(_ ctx, alias, tree string) error
	DropAlias(ctx, string) error
	Aliases(ctx) (map[string]string, error)
	SetManyAtomic(ctx, []lattice.Op, ...option) (lattice.Version, error)
}

type store interface {
	names
	Tenants(ctx) ([]string, error)
	DropTenant(ctx, string) error
	Close() error
}

type limited interface {
	Dimensions() []lattice.Dimension
	SetLimit(ctx, lattice.Dimension, int64) error
	SetAdvisoryLimit(ctx, lattice.Dimension, int64) error
	ClearLimit(ctx, lattice.Dimension) error
	ClearAdvisoryLimit(ctx, lattice.Dimension) error
}

type metered interface {
	limited
	Name() string
	Create(ctx) error
	Usage(ctx) (lattice.Usage, error)
}

type tenant interface {
	names
	metered
	Pause(ctx) error
	Resume(ctx) error
}

type reader interface {
	Get(ctx, string) ([]byte, error)
	GetEntry(ctx, string) (lattice.Entry, error)
	GetMany(ctx, []string) (map[string][]byte, error)
	Page(ctx, lattice.Range, int) (lattice.Page, error)
	Scan(ctx, lattice.Range) iter.Seq2[lattice.Entry, error]
}

type tree interface {
	reader
	metered
	State() lattice.State
	Set(ctx, string, []byte, ...option) error
	SetIfVersion(ctx, string, []byte, lattice.Version, ...option) (lattice.Version, error)
	GetOrSet(ctx, string, []byte, ...option) ([]byte, bool, error)
	SetMany(ctx, []lattice.Entry, ...option) error
	SetManyAtomic(ctx, []lattice.Op, ...option) (lattice.Version, error)
	Delete(ctx, string, ...option) error
	DeleteIfVersion(ctx, string, lattice.Version, ...option) error
	DeleteRange(ctx, lattice.Range, ...option) error
	ApplyDelta(ctx, string, crdt.Delta, ...option) error
	ApplyDeltaMany(ctx, []lattice.KeyDelta, ...option) error
	BulkLoad(ctx, iter.Seq2[lattice.Entry, error]) (int64, error)
	BulkAppendChunk(ctx, string, int64, []lattice.Entry, ...option) (int64, error)
	SetDefaultTTL(ctx, time.Duration) error
	DropCursor(ctx, string) error
}

type writer interface {
	Set(ctx, string, []byte, ...option) (int64, error)
	SetMany(ctx, []lattice.Entry, ...option) (int64, error)
	Delete(ctx, string) (int64, error)
	Durable() int64
	Wait(ctx, int64) error
	Flush(ctx) error
	Close(ctx) error
}

type cursor interface {
	Name() string
	Read(ctx) iter.Seq2[lattice.Batch, error]
	Follow(ctx) iter.Seq2[lattice.Batch, error]
	Commit(ctx, lattice.Batch) error
	Reset(ctx) error
}

type snapshot interface {
	ID() string
	Close()
}

type signal interface {
	State(string) lattice.State
	Aggregate() lattice.State
	WaitHealthy(ctx, string) error
	ApplyBackPressure(ctx, string) error
	ApplyBackPressureWithDelay(ctx, string, time.Duration) error
	Subscribe(func(lattice.Change)) func()
	Watch(ctx, string) iter.Seq2[lattice.Change, error]
}

// A where is one predicate in both forms.
type where struct {
	cel string
	fn  lattice.Predicate
}

var contextType, errorType = reflect.TypeFor[ctx](), reflect.TypeFor[error]()

// via calls a method of either package, with a context if it takes one, and returns its first result.
func via[T any](receiver any, name string, args ...any) (result T, err error) {
	method := reflect.ValueOf(receiver).MethodByName(name)
	if method.Type().NumIn() > 0 && method.Type().In(0) == contextType {
		args = append([]any{context.Background()}, args...)
	}
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		if w, ok := arg.(where); ok {
			if arg = w.fn; method.Type().In(i).Kind() == reflect.String {
				arg = w.cel
			}
		}
		in[i] = reflect.ValueOf(arg)
	}
	for i, out := range method.Call(in) {
		if out.Type() == errorType {
			err, _ = out.Interface().(error)
		} else if i == 0 {
			result = out.Interface().(T)
		}
	}
	return result, err
}

func act(receiver any, name string, args ...any) error {
	return failure(via[any](receiver, name, args...))
}

func treeOf(n names, name string) tree { return must(via[tree](n, "Tree", name)) }

// both runs a test against the library and against the client, each with a tree named a.
func both(t *testing.T, test func(s *site, db store, a tree)) {
	t.Helper()
	t.Run("library", func(t *testing.T) {
		s := serve(t)
		test(s, s.DB(), treeOf(s.DB(), "a"))
	})
	t.Run("client", func(t *testing.T) {
		s := serve(t)
		db := dial(t, s.GRPCAddr(), nil)
		test(s, db, treeOf(db, "a"))
	})
}

func TestClientHasTheLibrarysMethods(t *testing.T) {
	// The server's own options for trees are in its configuration, and Overview is made of the other two.
	absent := []string{"DB.TreeOptions", "DB.Survey", "DB.Totals"}
	remote := []string{"Limit", "Paused", "DefaultTTL", "Status", "Stats", "Options", "Override", "ClearOverrides"}
	same := func(theirs, ours reflect.Type) bool {
		return theirs == ours || theirs == reflect.TypeFor[lattice.Predicate]() && ours.Kind() == reflect.String ||
			bare(ours).PkgPath() == reflect.TypeFor[client.DB]().PkgPath() && bare(ours).Name() == bare(theirs).Name()
	}
	for _, pair := range [][2]any{
		{&lattice.DB{}, &client.DB{}}, {&lattice.Tenant{}, &client.Tenant{}}, {&lattice.Tree{}, &client.Tree{}},
		{&lattice.Signal{}, &client.Signal{}}, {&lattice.Cursor{}, &client.Cursor{}}, {&lattice.Writer{}, &client.Writer{}},
		{&lattice.Snapshot{}, &client.Snapshot{}}, {&lattice.TreeSnapshot{}, &client.TreeSnapshot{}},
		{&lattice.ReadOnlyTree{}, &client.ReadOnlyTree{}}, {&lattice.TenantDefaults{}, &client.TenantDefaults{}},
		{lattice.Counter{}, client.Counter{}}, {lattice.ORSet{}, client.ORSet{}}, {lattice.Map{}, client.Map{}},
		{lattice.Register{}, client.Register{}}, {lattice.MultiRegister{}, client.MultiRegister{}},
	} {
		for theirs := range reflect.TypeOf(pair[0]).Methods() {
			name := bare(reflect.TypeOf(pair[0])).Name() + "." + theirs.Name
			ours, ok := reflect.TypeOf(pair[1]).MethodByName(theirs.Name)
			if !ok {
				if !slices.Contains(absent, name) {
					t.Errorf("the client has no %s", name)
				}
				continue
			}
			in, out := slices.Collect(theirs.Type.Ins()), slices.Collect(theirs.Type.Outs())
			if slices.Contains(remote, theirs.Name) {
				if in = slices.Insert(in, 1, contextType); !slices.Contains(out, errorType) {
					out = append(out, errorType)
				}
			}
			if !slices.EqualFunc(in, slices.Collect(ours.Type.Ins()), same) || !slices.EqualFunc(out, slices.Collect(ours.Type.Outs()), same) {
				t.Errorf("%s is %v in the library, and %v in the client", name, theirs.Type, ours.Type)
			}
		}
	}
}

func bare(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
