package main

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

// contents is what an entry reads as. Its type says which part is set.
type contents struct {
	value []byte   // a plain value or a register
	count *big.Int // a counter
	items []item   // any other
}

// An item is a member of a set, a field of a map or one of a register's values.
type item struct {
	key   *string // only in a map
	value string
}

func contentsOf(e lattice.Entry) (c contents, _ error) {
	if e.Type == crdt.Bytes {
		return contents{value: e.Value}, nil
	}
	state, err := crdt.Decode(e.Value)
	switch e.Type {
	case crdt.Counter:
		c.count = total(state)
	case crdt.Set:
		for member := range state.All() {
			c.items = append(c.items, item{value: member})
		}
	case crdt.Map:
		for key, value := range state.All() {
			c.items = append(c.items, item{&key, string(value)})
		}
	case crdt.MultiRegister:
		for _, value := range state.Values() {
			c.items = append(c.items, item{value: string(value)})
		}
	default:
		c.value = state.Field("").Latest()
	}
	return c, err
}

// total adds up a counter one replica at a time, since merges can take it past 64 bits.
func total(counter crdt.State) *big.Int {
	sum := new(big.Int)
	for _, v := range counter.Field("").Values {
		counter.Fields = []crdt.Field{{Values: []crdt.Value{v}}}
		share, _ := counter.Count() // One always fits.
		sum.Add(sum, big.NewInt(share))
	}
	return sum
}

// valueText returns what is printed as an entry's value. Items are always quoted, so
// that none can pass for two.
func valueText(e lattice.Entry) (string, error) {
	c, err := contentsOf(e)
	var items []string
	for _, it := range c.items {
		text := strconv.QuoteToGraphic(it.value)
		if it.key != nil {
			text = strconv.QuoteToGraphic(*it.key) + ":" + text
		}
		items = append(items, text)
	}
	switch e.Type {
	case crdt.Counter:
		return c.count.String(), err
	case crdt.Map:
		return "{" + strings.Join(items, ",") + "}", err
	case crdt.Set, crdt.MultiRegister:
		return "[" + strings.Join(items, ",") + "]", err
	}
	return string(c.value), err
}
