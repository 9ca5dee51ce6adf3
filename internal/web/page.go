package web

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/page"
)

const indexText = `Lattice, a sorted durable key-value store. In a browser, this is its status page.

PUT, GET, DELETE /v1/trees/TREE/keys/KEY   the body is the value
GET /v1/trees/TREE/keys?prefix=            a page of entries
POST /v1/rpc/GetOverview                   what is wrong, who is causing it, and what to run
GET /openapi.yaml                          every route
`

func index(c *call) error {
	h := c.w.Header()
	h.Set("Vary", "Accept")
	if !strings.Contains(c.r.Header.Get("Accept"), "text/html") {
		return c.sendFixed(typeText, indexText)
	}
	if err := c.understood(); err != nil {
		return err
	}
	h.Set(securityPolicy, page.Policy)
	h.Set("X-Frame-Options", "DENY")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin") // With no-referrer, a browser may send the Origin as null.
	c.send(http.StatusOK, typeHTML, []byte(page.HTML))
	return nil
}

func pageFile(c *call) error {
	content, contentType, ok := page.File(c.file)
	if !ok {
		return fmt.Errorf("%w: the status page has no file %.100q", lattice.ErrNotFound, c.file)
	}
	return c.sendFixed([]string{contentType}, content)
}
