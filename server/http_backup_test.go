package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/server"
)

func webRestore(t *testing.T, file io.Reader) (lattice.BackupSummary, error) {
	t.Helper()
	return lattice.Restore(t.Context(), file, "restored", &lattice.Options{FS: vfs.NewMem()})
}

func TestHTTPBackupIsTheFileItself(t *testing.T) {
	r := newWebRig(t, server.Config{})
	acme := r.as(r.newToken("READ", "acme"))
	r.do("PUT /v1/trees/a/keys/k", "v").is(204)
	r.do("PUT /v1/trees/t%2Facme%2Fa/keys/k", "v").is(204)
	for _, c := range []struct {
		who           *webRig
		query, tenant string
		entries       int64
	}{{r, "", "", 2}, {r, "?tenant=acme", "acme", 1}, {acme, "", "acme", 1}} {
		got := c.who.do("GET /v1/backup"+c.query, "").is(200).with("Content-Type", "application/octet-stream")
		s, err := webRestore(t, strings.NewReader(got.body))
		if r.ok(errors.Join(got.err, err)); s.Tenant != c.tenant || s.Entries != c.entries {
			t.Errorf("got %+v, want %d entries of %q", s, c.entries, c.tenant)
		}
	}
	acme.do("GET /v1/backup?tenant=other", "").fails(403, "FORBIDDEN")
	r.do("GET /v1/backup?tree=a", "").invalid("tree")
	r.read(r.raw("GET /v1/backup HTTP/1.0\r\n\r\n")).fails(505, "INVALID", "HTTP/1.1")
	r.idle()
}

func TestHTTPBackupThatFailsMidwayFailsCurl(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	r := newWebRig(t, server.Config{})
	secret := r.newToken("READ", "acme")
	tree, err := r.DB().TreeByID("t/acme/a")
	r.ok(err)
	// It is far more than the sockets hold, so it cannot end before it is read.
	value := make([]byte, 1<<20)
	for i := range 48 {
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(value)
		r.ok(tree.Set(t.Context(), fmt.Sprint(i), value))
	}

	curl := exec.CommandContext(t.Context(), "curl", "-q", "--noproxy", "*", "-f", "-H", "Authorization: Bearer "+secret, r.url+"/v1/backup")
	out, err := curl.StdoutPipe()
	r.ok(err)
	r.ok(curl.Start())
	var file bytes.Buffer
	_, err = io.CopyN(&file, out, 1)
	r.ok(err)
	r.do("PUT /v1/trees/t%2Facme%2Fa/keys/k", "while its reader is stalled").is(204)
	r.do("POST /v1/rpc/DropTenant", `{"tenant":"acme"}`).is(200)
	_, err = io.Copy(&file, out)
	r.ok(err)
	if err := curl.Wait(); curl.ProcessState.ExitCode() != 18 {
		t.Errorf("curl ended with %v, after %d bytes", err, file.Len())
	}
	if _, err := webRestore(t, &file); !errors.Is(err, lattice.ErrCorrupt) {
		t.Errorf("restoring it gave %v", err)
	}
	r.idle()
}
