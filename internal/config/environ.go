package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const prefix = "LATTICE_"

// The variables that are not options of the server.
const (
	FileVariable  = prefix + "CONFIG"
	AddrVariable  = prefix + "ADDR"
	TokenVariable = prefix + "TOKEN"
	CAVariable    = prefix + "CA"
)

// serviceLink matches what Kubernetes tells every pod of a Service whose name starts with "lattice".
var serviceLink = regexp.MustCompile(`^\w*_(SERVICE_(HOST|PORT\w*)=|PORT=(tcp|udp)://|PORT_\d+_(TCP|UDP))`)

var underscores = strings.NewReplacer("-", "_", ".", "_")

// Variable returns the name of the variable that sets a key.
func Variable(key string) string { return prefix + strings.ToUpper(underscores.Replace(key)) }

// readEnviron takes an empty variable for one that is not set.
func (r *reader) readEnviron(environ []string) {
	r.beginSource()
	for _, variable := range slices.Sorted(slices.Values(environ)) {
		name, text, _ := strings.Cut(variable, "=")
		key, ours := strings.CutPrefix(name, prefix)
		switch {
		case !ours || text == "" || serviceLink.MatchString(variable):
		case slices.Contains([]string{FileVariable, AddrVariable, TokenVariable, CAVariable}, name):
		case r.options.Find(key) == nil:
			r.fail(name, fmt.Errorf("there is no such option; the nearest is %s", Variable(r.options.Nearest(key).Key)))
		default:
			r.set(name, key, text)
		}
	}
}
