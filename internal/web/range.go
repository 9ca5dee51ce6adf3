package web

import (
	"net/http"
	"net/url"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

type pageJSON struct {
	Entries []entryJSON `json:"entries"`
	// Next is the path and query of the next page, if there is one.
	Next string `json:"next,omitempty"`
}

type countJSON struct {
	Count int64 `json:"count"`
}

func (q *query) bounds() lattice.Range {
	return lattice.Range{Prefix: q.text("prefix"), From: q.text("from"), To: q.text("to")}
}

// rangeQuery returns the parameters that ask for a range.
func rangeQuery(r *pb.Range) url.Values {
	q := url.Values{}
	for name, bound := range map[string][]byte{"prefix": r.GetPrefix(), "from": r.GetFrom(), "to": r.GetTo()} {
		if len(bound) > 0 {
			q.Set(name, string(bound))
		}
	}
	if r.GetReverse() {
		q.Set("reverse", "true")
	}
	return q
}

func listKeys(c *call) error {
	keys := c.query.bounds()
	keys.Reverse = c.query.flag("reverse")
	limit, snapshot := c.query.count("limit"), c.query.text("snapshot")
	if c.query.flag("stream") {
		return c.scan(&pb.ScanRequest{Tree: c.tree, Range: wire.Range(keys), Snapshot: snapshot, Limit: limit})
	}
	r := &pb.PageRequest{Tree: c.tree, Range: wire.Range(keys), Snapshot: snapshot, Size: int32(min(limit, lattice.PageEntries))}
	return c.answer("Page", r, func(reply proto.Message) ([]byte, error) {
		p := reply.(*pb.PageResponse)
		page := pageJSON{Entries: wire.Each(p.Entries, entryOf), Next: nextLink(r, p.Rest)}
		if page.Entries == nil {
			page.Entries = []entryJSON{}
		}
		return encodeJSON(page)
	})
}

func nextLink(r *pb.PageRequest, rest *pb.Range) string {
	if rest == nil {
		return ""
	}
	q := rangeQuery(rest)
	if r.Size > 0 {
		q.Set("limit", strconv.Itoa(int(r.Size)))
	}
	if r.Snapshot != "" {
		q.Set("snapshot", r.Snapshot)
	}
	return "/v1/trees/" + url.PathEscape(r.Tree) + "/keys?" + q.Encode()
}

func (c *call) scan(r *pb.ScanRequest) error {
	return c.stream("Scan", only(r), func(reply proto.Message) ([]byte, error) {
		return encodeJSON(wire.Each(reply.(*pb.ScanResponse).Entries, entryOf)...)
	})
}

func deleteRange(c *call) error {
	r, all := &pb.DeleteRangeRequest{Tree: c.tree, Range: wire.Range(c.query.bounds()), Options: c.options()}, c.query.flag("all")
	if where, given := c.query.lookup("where"); given {
		r.Where = &where
	}
	if err := c.understood(); err != nil {
		return err
	}
	// An empty prefix is more often a shell's unset variable than a wish.
	if all != (r.Range == nil) {
		return invalid("give a prefix, from or to that is not empty, or else all=true for every key")
	}
	if r.Where != nil {
		return c.answer("DeleteRange", r, func(reply proto.Message) ([]byte, error) {
			return encodeJSON(countJSON{reply.(*pb.CountResponse).Count})
		})
	}
	_, err := invoke[*pb.CountResponse](c, "DeleteRange", r)
	if err == nil {
		c.start(http.StatusNoContent, nil)
	}
	return err
}
