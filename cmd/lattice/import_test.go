package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestADamagedGzipIsNotTrusted(t *testing.T) {
	t.Parallel()
	var packed bytes.Buffer
	z, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	check(t, err)
	_, err = z.Write([]byte("id\nright\nlast\n"))
	check(t, errors.Join(err, z.Close()))
	for name, data := range map[string][]byte{
		"changed": bytes.Replace(packed.Bytes(), []byte("right"), []byte("wrong"), 1),
		"cut":     packed.Bytes()[:packed.Len()-4],
	} {
		dir := t.TempDir()
		db, file := filepath.Join(dir, "db"), filepath.Join(dir, "rows.csv.gz")
		check(t, os.WriteFile(file, data, 0o600))
		importing := func(from, want string) {
			cmd := exec.CommandContext(t.Context(), "lattice", "import", "t", from, "--key", "id", "--dir", db)
			cmd.Stdin = bytes.NewReader(data)
			out, _ := cmd.CombinedOutput()
			if said := string(out); cmd.ProcessState.ExitCode() != exitFailed || !strings.Contains(said, want) || strings.Contains(said, "To resume") {
				t.Errorf("%s, from %s: %v: %s", name, from, cmd.ProcessState, said)
			}
		}
		importing(file, "nothing was imported")
		if _, err := os.Stat(db); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: there is a store: %v", name, err)
		}
		importing("-", "any of the 2 rows imported may have a wrong key or value")
	}
}
