package rpc

import (
	"context"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/wire"
)

func TestRangeTooLongToReportIsEmptyAndNotEverything(t *testing.T) {
	f := wire.Failure(&lattice.PartialError{Rest: lattice.Range{From: strings.Repeat("k", lattice.MaxKeySize)}, Err: context.Canceled})
	omitted := shorten(f)
	if rest := wire.FromRange(f.Partial.Rest); omitted != "partial.rest" || rest.To == "" || rest.From != rest.To {
		t.Errorf("%q is omitted, which leaves %+v", omitted, rest)
	}
}
