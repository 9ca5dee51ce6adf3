package service

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/token"
)

func TestPanicFailsOnlyItsCall(t *testing.T) {
	var log bytes.Buffer
	s := New(Config{Open: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	c, err := s.Authenticate("")
	if err != nil {
		t.Fatal(err)
	}
	_, ofCall := unary("Unary", token.Read, func(context.Context, *Caller, *pb.Done) (*pb.Done, error) { panic("oops") }).Call(t.Context(), c, new(pb.Done))
	ofStream := streaming[pb.Done]("Stream", token.Read, func(context.Context, *Caller, Stream) error { panic("oops") }).Serve(t.Context(), c, nil)
	for _, err := range []error{ofCall, ofStream} {
		if f := s.Explain(nil, err); f.Reason != "INTERNAL" || strings.Contains(f.Message, "oops") {
			t.Errorf("a stranger is told %v", f)
		}
	}
	if !strings.Contains(log.String(), t.Name()) {
		t.Errorf("the log has no stack: %s", &log)
	}
}
