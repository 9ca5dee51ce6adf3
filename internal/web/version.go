package web

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

const ifMatch, ifNoneMatch = "If-Match", "If-None-Match"

func etag(v lattice.Version) string { return `"` + v.String() + `"` }

// parseVersion takes one with or without an ETag's quotes, which a shell tends to eat.
func parseVersion(text string) (*pb.Version, error) {
	left, right, _ := strings.Cut(strings.Trim(text, `"`), "-")
	clock, clockErr := strconv.ParseUint(left, 16, 64)
	origin, originErr := strconv.ParseUint(right, 16, 64)
	if clockErr != nil || originErr != nil || len(left) != 16 || len(right) != 16 {
		return nil, invalid("%.100q is not one version, as a key's ETag is", text)
	}
	return &pb.Version{Clock: clock, Origin: origin}, nil
}

// conditionOf returns that of a write, or nil.
func conditionOf(h http.Header) (*pb.Version, error) {
	switch match, none := h[ifMatch], h[ifNoneMatch]; {
	case match == nil && none == nil:
		return nil, nil
	case len(match) == 1 && none == nil && match[0] != "*":
		return parseVersion(match[0])
	case len(none) == 1 && match == nil && none[0] == "*":
		return &pb.Version{}, nil
	}
	return nil, invalid("a write takes either %s with one version, or %s: *", ifMatch, ifNoneMatch)
}

// matches reports whether the lists of a read's condition have an ETag.
func matches(lists []string, tag string) bool {
	for _, list := range lists {
		for item := range strings.SplitSeq(list, ",") {
			item = strings.TrimPrefix(strings.TrimSpace(item), "W/") // A proxy that compresses adds this.
			if item == "*" || strings.Trim(item, `"`) == strings.Trim(tag, `"`) {
				return true
			}
		}
	}
	return false
}
