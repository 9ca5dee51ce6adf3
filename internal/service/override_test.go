package service

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

func TestOverrideChangesAllOrNothing(t *testing.T) {
	db, err := lattice.Open("db", &lattice.Options{FS: vfs.NewMem(), Admission: lattice.AdmissionOptions{CallBudget: time.Minute}})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close() //nolint:errcheck // in memory
	admin, err := New(Config{DB: db, Open: true}).Authenticate("")
	if err != nil {
		t.Fatal(err)
	}
	const call, wait = "admission.call-budget", "admission.wait-budget"
	type options = map[string]string
	for i, step := range []struct {
		clear     bool
		set, want options
		refusal   string
	}{
		{set: options{wait: "1s"}, want: options{call: "1m", wait: "1s"}},
		{set: options{call: "2s", wait: "soon"}, refusal: wait + " cannot be"},
		{clear: true, set: options{"saturation.throttled-ratio": "2"}, refusal: "saturation.throttled-ratio must be between"},
		{set: options{"saturation.sample-interval": "1s"}, refusal: "the same for every tree"},
		{want: options{call: "1m", wait: "1s"}},
		{clear: true, set: options{call: "off"}, want: options{call: "off"}},
		{clear: true, want: options{call: "1m"}},
	} {
		got, err := override(t.Context(), admin, &pb.OverrideRequest{Tree: "t", Clear: step.clear, Options: step.set})
		if step.refusal != "" {
			if !errors.Is(err, lattice.ErrInvalid) || !strings.Contains(err.Error(), step.refusal) {
				t.Errorf("step %d: got %v", i, err)
			}
		} else if err != nil || !maps.Equal(got.Options, step.want) {
			t.Errorf("step %d: got %v, %v", i, got, err)
		}
	}
}
