//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice"
)

// storeToBackUp returns the directory of one that is far larger than a pipe holds, and its backup.
func storeToBackUp(t *testing.T) (dir string, file []byte) {
	t.Helper()
	dir = t.TempDir()
	db, err := lattice.Open(dir, nil)
	check(t, err)
	tree, err := db.Tree("t")
	check(t, err)
	entries := make([]lattice.Entry, 4000)
	for i := range entries {
		entries[i] = lattice.Entry{Key: strconv.Itoa(i), Value: make([]byte, 1000)}
	}
	var backup bytes.Buffer
	check(t, errors.Join(tree.SetMany(t.Context(), entries), db.Backup(t.Context(), &backup), db.Close()))
	return dir, backup.Bytes()
}

func TestBackupIntoAClosedPipeFails(t *testing.T) {
	t.Parallel()
	dir, _ := storeToBackUp(t)
	cmd := exec.CommandContext(t.Context(), "lattice", "backup", "-", "--dir", dir)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, errors.Join(cmd.Start(), stdout.Close()))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFailed {
		t.Errorf("ended with %v", err)
	}
}

// cutShort is a source that gives part of a backup, and claims success.
type cutShort []byte

func (b cutShort) Backup(_ context.Context, w io.Writer) error {
	_, err := w.Write(b[:len(b)-1])
	return err
}

func TestBackupIsCheckedAsItArrives(t *testing.T) {
	t.Parallel()
	_, file := storeToBackUp(t)
	if _, err := checkedBackup(t.Context(), cutShort(file), io.Discard); !errors.Is(err, lattice.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func TestRestoreThatIsStoppedWhileItWaitsForInput(t *testing.T) {
	t.Parallel()
	_, file := storeToBackUp(t)
	dir := filepath.Join(t.TempDir(), "new")
	restore := func() *exec.Cmd { return exec.CommandContext(t.Context(), "lattice", "restore", "-", "--dir", dir) }
	stopWith := func(signal os.Signal) (said string) {
		cmd := restore()
		var stderr strings.Builder
		cmd.Stderr = &stderr
		stdin, err := cmd.StdinPipe()
		check(t, err)
		check(t, cmd.Start())
		_, err = stdin.Write(file[:len(file)-1]) // It returns only once most has been read.
		check(t, errors.Join(err, cmd.Process.Signal(signal)))
		if cmd.Wait() == nil {
			t.Fatal("it succeeded")
		}
		return stderr.String()
	}

	said := stopWith(os.Interrupt)
	if _, err := os.Stat(dir); said != "lattice: interrupted\n" || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("it said %q, and of its directory: %v", said, err)
	}

	stopWith(os.Kill)
	if _, err := lattice.Open(dir, nil); !errors.Is(err, lattice.ErrCorrupt) {
		t.Fatalf("Open: %v", err)
	}
	again := restore()
	again.Stdin = bytes.NewReader(file)
	check(t, again.Run())
	count, err := exec.CommandContext(t.Context(), "lattice", "scan", "t", "--count", "--dir", dir).Output()
	if string(count) != "4000\n" {
		t.Errorf("the tree has %q, %v", count, err)
	}
}
