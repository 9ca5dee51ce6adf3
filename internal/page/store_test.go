package page_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

// A store is a server on a disk of its own.
type store struct {
	*server.Server
	t     *testing.T
	disk  *latticetest.Disk
	admin string // a token, if it requires them
}

// newStore skips the test if there is no browser, and otherwise makes it parallel.
func newStore(t *testing.T, cfg server.Config) *store {
	t.Helper()
	needBrowser(t)
	t.Parallel()
	s := &store{t: t, disk: latticetest.NewDisk(vfs.NewMem())}
	s.disk.SetCapacity(100 << 30)
	cfg.GRPC, cfg.HTTP, cfg.Store.FS = "127.0.0.1:0", "127.0.0.1:0", s.disk
	if cfg.RequireTokens {
		first := cfg
		first.RequireTokens = false
		s.start(first)
		_, s.admin = s.newToken("ADMIN", "")
		s.ok(s.Shutdown())
	}
	s.start(cfg)
	t.Cleanup(func() { s.ok(s.Shutdown()) })
	return s
}

func (s *store) start(cfg server.Config) {
	s.t.Helper()
	var err error
	s.Server, err = server.Start(cfg)
	s.ok(err)
}

func (s *store) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *store) url() string { return "http://" + s.HTTPAddr() + "/" }

func (s *store) tree(id string) *lattice.Tree {
	s.t.Helper()
	tree, err := s.DB().TreeByID(id)
	s.ok(err)
	return tree
}

func (s *store) set(tree, key, value string) {
	s.t.Helper()
	s.ok(s.tree(tree).Set(s.t.Context(), key, []byte(value)))
}

func (s *store) createTrees(n int) {
	s.t.Helper()
	var creating errgroup.Group
	creating.SetLimit(64)
	for i := range n {
		tree := s.tree(fmt.Sprintf("tree-%04d", i))
		creating.Go(func() error { return tree.Set(s.t.Context(), "k", nil) })
	}
	s.ok(creating.Wait())
}

func (s *store) call(method, request string) []byte {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url()+"v1/rpc/"+method, strings.NewReader(request))
	s.ok(err)
	if r.Close = true; s.admin != "" {
		r.Header.Set("Authorization", "Bearer "+s.admin)
	}
	reply, err := http.DefaultClient.Do(r)
	s.ok(err)
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	if s.ok(err); reply.StatusCode != http.StatusOK {
		s.t.Fatalf("%s: %s", method, body)
	}
	return body
}

func (s *store) newToken(role, tenant string) (id, secret string) {
	s.t.Helper()
	var made struct{ ID, Secret string }
	s.ok(json.Unmarshal(s.call("CreateToken", fmt.Sprintf(`{"role":"ROLE_%s","tenant":%q}`, role, tenant)), &made))
	return made.ID, made.Secret
}
