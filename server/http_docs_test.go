package server_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/service"
	"github.com/lattice-kv/lattice/internal/web"
	"github.com/lattice-kv/lattice/server"
)

func webSame(t *testing.T, described, served []string) {
	t.Helper()
	if slices.Sort(described); !slices.Equal(described, slices.Sorted(slices.Values(served))) {
		t.Errorf("openapi.yaml has %q, and the server %q", described, served)
	}
}

func webEnum(s *openapi3.SchemaRef) (names []string) {
	for _, name := range s.Value.Enum {
		names = append(names, name.(string))
	}
	return names
}

func TestHTTPIsAsOpenAPISays(t *testing.T) {
	r := newWebRig(t, server.Config{})
	doc, err := openapi3.NewLoader().LoadFromData([]byte(r.do("GET /openapi.yaml", "").is(200).body))
	r.ok(err)
	r.ok(doc.Validate(t.Context()))

	var described, served []string
	for path, item := range doc.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	for _, route := range web.Routes {
		served = append(served, route.Method+" "+route.Path)
	}
	webSame(t, described, served)
	webSame(t, webEnum(doc.Components.Parameters["method"].Value.Schema), slices.Collect(maps.Keys(service.Methods)))
	reasons := []string{fault.Other.Reason}
	for _, kind := range fault.Kinds {
		reasons = append(reasons, kind.Reason)
	}
	webSame(t, webEnum(doc.Components.Schemas["Problem"].Value.Properties["reason"]), reasons)

	for _, route := range web.Routes {
		op := doc.Paths.Value(route.Path).GetOperation(route.Method)
		if public := op.Security != nil && len(*op.Security) == 0; public != (route.Need == 0) {
			t.Errorf("%s is wrong about tokens", op.OperationID)
		}
		requests, body := webRequests(route)
		for _, request := range requests {
			r.do("PUT /v1/trees/t%2Facme%2Fa/keys/k?ttl=1h", "\xff").is(204)
			got := r.do(request, body)
			response := op.Responses.Status(got.status)
			if got.must(response != nil, "a status that is described"); got.body == "" {
				continue
			}
			content := response.Value.Content.Get(got.header.Get("Content-Type"))
			if got.must(content != nil, "a type that is described"); got.header.Get("Content-Type") == "application/json" {
				var value map[string]any
				r.ok(json.Unmarshal([]byte(got.body), &value))
				r.ok(content.Schema.Value.VisitJSON(value))
			}
		}
	}
}

// In the page, a command follows "$ " and goes on in indented lines, and "..." is any text.
func TestHTTPExamplesWorkWithCurl(t *testing.T) {
	for _, program := range []string{"curl", "sh"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	t.Parallel()
	r := newWebRig(t, server.Config{})
	page, err := os.ReadFile("../docs/http.md")
	r.ok(err)
	examples := regexp.MustCompile("(?m)^\\$ (.*\n(?: .*\n)*)((?:[^$`].*\n)*)").FindAllStringSubmatch(string(page), -1)
	// The last is a body that curl has not been let send.
	examples = append(examples, []string{"", "head -c 17000000 /dev/zero | curl -X PUT --data-binary @- 127.0.0.1:7421/v1/trees/a/keys/k\n", `..."status":413...`})
	const gap = "<next>"
	script := `curl() { command curl -q --silent --noproxy '*' "$@"; }` + "\n"
	for _, e := range examples {
		script += fmt.Sprintf("%secho '%s'\n", strings.ReplaceAll(e[1], server.DefaultHTTP, r.HTTPAddr()), gap)
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", script)
	shell.Dir = t.TempDir()
	out, err := shell.CombinedOutput()
	r.ok(err)
	outputs := strings.Split(string(out), gap)
	if len(examples) < 10 || len(outputs) != len(examples)+1 {
		t.Fatalf("%d examples printed:\n%s", len(examples), out)
	}
	for i, e := range examples {
		want := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(e[2])), `\.\.\.`, ".*")
		if !regexp.MustCompile("^" + want + "$").MatchString(strings.TrimSpace(outputs[i])) {
			t.Errorf("$ %sprinted %s\nwant %s", e[1], outputs[i], e[2])
		}
	}
}
