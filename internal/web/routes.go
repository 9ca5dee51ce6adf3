package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/token"
)

// A Route is a method of a path.
type Route struct {
	Method, Path string
	// Need is the least role for it, which is checked before a body is read. Zero is no token.
	Need   token.Role
	handle func(*call) error
}

const (
	treePath = "/v1/trees/{tree}"
	keysPath = treePath + "/keys"
	keyPath  = keysPath + "/{key}"
	rpcPath  = "/v1/rpc/{method}"
	filePath = "/page/{file}"
)

// Routes is all that is served.
var Routes = []Route{
	{http.MethodGet, keyPath, token.Read, getKey},
	{http.MethodHead, keyPath, token.Read, getKey},
	{http.MethodPut, keyPath, token.Write, putKey},
	{http.MethodDelete, keyPath, token.Write, deleteKey},

	{http.MethodGet, keysPath, token.Read, keyOr(getKey, listKeys)},
	{http.MethodHead, keysPath, token.Read, keyOr(getKey, needKey)},
	{http.MethodPut, keysPath, token.Write, keyOr(putKey, needKey)},
	{http.MethodDelete, keysPath, token.Write, keyOr(deleteKey, deleteRange)},

	{http.MethodPost, treePath + "/batch", token.Write, batch},
	{http.MethodGet, treePath + "/state", token.Read, getState},
	{http.MethodGet, "/v1/trees", token.Read, listTrees},
	{http.MethodGet, "/v1/status", token.Admin, getStatus},
	{http.MethodGet, "/v1/backup", token.Read, getBackup},
	{http.MethodPost, rpcPath, token.Read, callByName},

	{http.MethodGet, "/metrics", token.Admin, metrics},
	{http.MethodGet, "/healthz", 0, healthz},
	{http.MethodHead, "/healthz", 0, healthz},
	{http.MethodGet, "/readyz", 0, readyz},
	{http.MethodHead, "/readyz", 0, readyz},
	{http.MethodGet, "/openapi.yaml", 0, openAPI},
	{http.MethodGet, "/", 0, index},
	{http.MethodGet, filePath, 0, pageFile},
}

// A target is what a request's path names.
type target struct{ path, tree, key, method, file string }

// targetOf stands in for http.ServeMux, which would clean a key's slashes and dots.
func targetOf(u *url.URL) target {
	// EscapedPath alone forgets each %2F if any other byte has been left unescaped.
	raw := cmp.Or(u.RawPath, u.EscapedPath())
	if method, ok := strings.CutPrefix(raw, "/v1/rpc/"); ok {
		return target{path: rpcPath, method: method}
	}
	if file, ok := strings.CutPrefix(raw, "/page/"); ok {
		return target{path: filePath, file: file}
	}
	rest, ok := strings.CutPrefix(raw, "/v1/trees/")
	if !ok {
		return target{path: raw}
	}
	tree, rest, _ := strings.Cut(rest, "/")
	if key, ok := strings.CutPrefix(rest, "keys/"); ok {
		return target{path: keyPath, tree: unescape(tree), key: unescape(key)}
	}
	return target{path: treePath + "/" + rest, tree: unescape(tree)}
}

func unescape(part string) string {
	text, _ := url.PathUnescape(part) // net/http has refused a bad escape.
	return text
}

func (c *call) route() (*Route, error) {
	for i := range Routes {
		if r := &Routes[i]; r.Path == c.path && r.Method == c.r.Method {
			return r, nil
		}
	}
	var allowed []string
	for _, r := range Routes {
		if r.Path == c.path {
			allowed = append(allowed, r.Method)
		}
	}
	if allowed == nil {
		return nil, fmt.Errorf("%w: there is no route %.100q; /openapi.yaml lists them, and a / in a tree's id is written %%2F", lattice.ErrNotFound, c.r.URL.Path)
	}
	allow := strings.Join(allowed, ", ")
	c.w.Header().Set("Allow", allow)
	return nil, statusError{http.StatusMethodNotAllowed, invalid("%s takes %s, and not %.20q", c.path, allow, c.r.Method)}
}
