package monitoring

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/server"
)

func TestPrometheusScrapesWithTheToken(t *testing.T) {
	t.Parallel()
	prometheus, dir := program(t, "prometheus"), t.TempDir()
	var secret string
	s := serve(t, func(c *server.Config) { c.RequireTokens, secret = true, adminToken(c.Store.FS, c.Dir) })
	if status, _ := s.call(http.MethodGet, "/metrics"); status != http.StatusUnauthorized {
		t.Fatalf("without a token, /metrics answered %d", status)
	}

	config := string(must(os.ReadFile("prometheus.yml")))
	if !strings.Contains(config, server.DefaultHTTP) {
		t.Fatal("the configuration is for another server")
	}
	for name, text := range map[string]string{
		"prometheus.yml": strings.NewReplacer(server.DefaultHTTP, s.HTTPAddr(), "15s", "500ms").Replace(config),
		"alerts.yml":     string(must(os.ReadFile("alerts.yml"))),
		"lattice.token":  secret + "\n",
	} {
		check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	api := start(t, prometheus, dir)
	s.until(func() bool {
		return holds(api, `lattice_wal_saturation_enabled{job="lattice"} == 1 and on (instance) up == 1`)
	})
}

func adminToken(disk vfs.FS, dir string) string {
	check(must(lattice.Open(dir, &lattice.Options{FS: disk})).Close())
	_, secret, err := must(token.Open(disk, dir)).Create(token.Admin, "", "prometheus")
	return must(secret, err)
}

var listening = regexp.MustCompile(`"Listening on".* address=(\S+)`)

// start runs Prometheus in a directory until the test ends, and returns its address.
func start(t *testing.T, prometheus, dir string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), prometheus, "--config.file=prometheus.yml", "--storage.tsdb.path=data",
		"--web.listen-address="+anyPort)
	cmd.Dir = dir
	log := must(cmd.StderrPipe())
	check(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // It has been killed.
	var said strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(log, &said)); lines.Scan(); {
		if m := listening.FindStringSubmatch(lines.Text()); m != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return m[1]
		}
	}
	t.Fatalf("Prometheus did not start:\n%s", &said)
	return ""
}

// holds reports whether a query has a result.
func holds(api, query string) bool {
	response := must(http.Get("http://" + api + "/api/v1/query?query=" + url.QueryEscape(query))) //nolint:bodyclose // It is, below.
	defer func() { _ = response.Body.Close() }()
	var reply struct {
		Data struct{ Result []json.RawMessage }
	}
	return json.NewDecoder(response.Body).Decode(&reply) == nil && len(reply.Data.Result) > 0
}
