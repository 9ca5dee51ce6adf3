package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lattice-kv/lattice/internal/spell"
)

// A query is a request's parameters. A handler takes those that it knows, and check refuses the rest.
type query struct {
	left  url.Values
	known []string
	err   error // the first
}

func (q *query) parse(raw string) {
	if raw == "" {
		return
	}
	var err error
	if q.left, err = url.ParseQuery(raw); err != nil {
		q.err = invalid("the query is not properly escaped: %v", err)
	}
}

func (q *query) lookup(name string) (value string, given bool) {
	if q.left == nil {
		return "", false
	}
	values := q.left[name]
	delete(q.left, name)
	if q.known = append(q.known, name); len(values) == 0 {
		return "", false
	} else if len(values) > 1 {
		q.err = cmp.Or(q.err, invalid("the parameter %s is given more than once", name))
	}
	return values[0], true
}

func (q *query) refuse(name, value, advice string) {
	q.err = cmp.Or(q.err, invalid("the parameter %s cannot be %.100q: %s", name, value, advice))
}

func (q *query) text(name string) string {
	value, _ := q.lookup(name)
	return value
}

// flag takes a bare name for true.
func (q *query) flag(name string) bool {
	value, given := q.lookup(name)
	if value == "" {
		return given
	}
	on, err := strconv.ParseBool(value)
	if err != nil {
		q.refuse(name, value, "write true or false")
	}
	return on
}

func (q *query) count(name string) int64 {
	value, given := q.lookup(name)
	if !given {
		return 0
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n <= 0 {
		q.refuse(name, value, "write a whole number above zero")
	}
	return n
}

func (q *query) duration(name string, parse func(string) (time.Duration, error)) time.Duration {
	value, given := q.lookup(name)
	if !given {
		return 0
	}
	d, err := parse(value)
	if err != nil {
		q.refuse(name, value, err.Error())
	}
	return d
}

func (q *query) timeout() time.Duration { return q.duration("timeout", spell.ParseDuration) }

func (q *query) ttl() time.Duration { return q.duration("ttl", spell.ParseTTL) }

func (q *query) check() error {
	if q.err != nil || len(q.left) == 0 {
		return q.err
	}
	unknown := slices.Min(slices.Collect(maps.Keys(q.left)))
	return invalid("there is no parameter %.100q here; this takes %s", unknown, cmp.Or(strings.Join(q.known, ", "), "none"))
}
