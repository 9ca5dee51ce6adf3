// Package page holds the status page, whose files are served as they are written.
package page

import (
	"embed"
	"path"
)

// HTML is the page. It has no data, and asks for the other files under "page/".
//
//go:embed index.html
var HTML string

// Policy is its Content-Security-Policy. With no trusted types, a browser refuses to parse any
// string as markup.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed assets
var assets embed.FS

// Package mime would ask the system, which may be wrong about scripts.
var types = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

// File returns one of the files that the page loads.
func File(name string) (content, contentType string, ok bool) {
	data, err := assets.ReadFile("assets/" + name)
	return string(data), types[path.Ext(name)], err == nil
}
