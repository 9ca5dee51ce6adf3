package lattice_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
)

// holdStoreEnv names a directory, and turns the test binary into holdStore.
const holdStoreEnv = "LATTICE_TEST_HOLD_STORE"

// holdStore is the second process. It prints "locked" if the store is, and
// otherwise writes numbered keys and prints each once it is acknowledged.
func holdStore(dir string) (exitCode int) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	db, err := lattice.Open(dir, small(nil))
	if errors.Is(err, lattice.ErrLocked) {
		fmt.Println("locked")
		return 0
	}
	for i := uint64(0); err == nil; i++ {
		if err = heldWrite(i).run(ctx, db); err == nil {
			_, err = fmt.Println(i)
		}
		if i > 200 {
			time.Sleep(time.Millisecond) // keep the store small until the kill comes
		}
	}
	fmt.Println(err)
	return 1
}

func heldWrite(i uint64) mutation { return setMany("a", numbered(fmt.Sprint(i, "/"), 4, kib, i)) }

func startSecondProcess(t *testing.T, dir string) (*exec.Cmd, *bufio.Scanner) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(os.Environ(), holdStoreEnv+"="+dir)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context kills it.
	return cmd, bufio.NewScanner(stdout)
}

func wantLocked(t *testing.T, dir string, opts *lattice.Options) {
	t.Helper()
	db, err := lattice.Open(dir, opts)
	if err == nil {
		_ = db.Close()
	}
	if !errors.Is(err, lattice.ErrLocked) || !strings.Contains(err.Error(), dir) {
		t.Errorf("Open(%q) = %v, want ErrLocked naming the directory", dir, err)
	}
}

func TestSecondOpenIsRefusedOnAnyFileSystem(t *testing.T) {
	t.Parallel()
	disk := newDisk()
	db := open(t, small(disk))
	wantLocked(t, storeDir, small(disk))
	set(t, treeOf(t, open(t, small(newDisk())), "a"), "the same path", "on another disk")
	set(t, treeOf(t, reopen(t, db, small(disk)), "a"), "key", "value")
}

// This test changes the working directory, so it runs alone.
func TestSecondOpenIsRefusedUnderAnyName(t *testing.T) {
	parent := t.TempDir()
	t.Chdir(parent)
	dir := filepath.Join(parent, "store")
	tree := treeOf(t, openDir(t, dir, nil), "a")

	names := []string{dir, dir + string(filepath.Separator), "store", filepath.Join("..", filepath.Base(parent), "store")}
	if err := os.Symlink(dir, "link"); err == nil {
		names = append(names, "link")
	} else {
		t.Logf("this system allows no symbolic link: %v", err)
	}
	for _, name := range names {
		wantLocked(t, name, nil)
	}

	// A POSIX lock is lost when its process closes any descriptor of the file,
	// which the refused attempts could have done.
	_, output := startSecondProcess(t, dir)
	if output.Scan(); output.Text() != "locked" {
		t.Errorf("the second process said %q, want locked", output.Text())
	}
	set(t, tree, "key", "value")
}

func TestKilledProcessLeavesItsWritesAndNoLock(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd, output := startSecondProcess(t, dir)
	want := make(contents)
	var acknowledged uint64
	for ; output.Scan(); acknowledged++ {
		if output.Text() != strconv.FormatUint(acknowledged, 10) {
			t.Fatalf("the second process said %q", output.Text())
		}
		heldWrite(acknowledged).apply(want)
		switch acknowledged {
		case 0:
			wantLocked(t, dir, nil)
		case 150:
			must(t, cmd.Process.Kill())
		}
	}
	if err := cmd.Wait(); err == nil || acknowledged <= 150 {
		t.Fatalf("the second process ended by itself after %d writes: %v", acknowledged, err)
	}

	got, err := dump(t.Context(), openDir(t, dir, nil))
	must(t, err)
	if want.diff(got) != nil {
		heldWrite(acknowledged).apply(want) // the one that was under way
		must(t, want.diff(got))
	}
}
