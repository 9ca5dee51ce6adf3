package server_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice/server"
)

// Each command of the page is followed by a comment, which is a part of what it prints.
func TestGrpcurlWorksAsTheManualShows(t *testing.T) {
	if _, err := exec.LookPath("grpcurl"); err != nil {
		t.Skip(err)
	}
	r, page := newGRPCRig(t, server.Config{}), string(sure(os.ReadFile("../docs/server.md")))
	examples := regexp.MustCompile(`(?m)^(grpcurl (?:.*\\\n)*.*)\n# (.*)`).FindAllStringSubmatch(page, -1)
	if len(examples) != strings.Count(page, "\ngrpcurl ") || len(examples) == 0 {
		t.Errorf("only %d commands say what they print", len(examples))
	}
	for _, example := range examples {
		command, want := example[1], example[2]
		if !strings.Contains(command, server.DefaultGRPC) {
			t.Fatalf("%s is for another server", command)
		}
		// Some are meant to fail.
		got, _ := exec.CommandContext(r.ctx, "sh", "-c", strings.ReplaceAll(command, server.DefaultGRPC, r.GRPCAddr())).CombinedOutput()
		if !strings.Contains(string(got), want) {
			t.Errorf("%s\nprinted %s\nand not %s", command, got, want)
		}
	}
}
