package lattice_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

const backupMagic = "lattice backup\n"

// framesOf cuts a backup up as docs/format.md says. The first piece is the magic, and the last
// is whatever is no frame.
func framesOf(file []byte) (pieces [][]byte) {
	for size := len(backupMagic); size <= len(file); size = 9 + int(binary.LittleEndian.Uint32(file[1:])) {
		if pieces, file = append(pieces, file[:size]), file[size:]; len(file) < 9 {
			break
		}
	}
	return append(pieces, file)
}

// resealed returns a file whose checksums are right, whatever else is wrong with it.
func resealed(file []byte) []byte {
	file = slices.Clone(file)
	pieces, sum := framesOf(file), uint32(0)
	for i := 1; i < len(pieces)-1; i++ {
		end := len(pieces[i]) - 4
		sum = crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), pieces[i][:end])
		binary.LittleEndian.PutUint32(pieces[i][end:], sum)
	}
	return file
}

func verifyBytes(t *testing.T, file []byte) error {
	t.Helper()
	return errOf(lattice.VerifyBackup(t.Context(), bytes.NewReader(file)))
}

func TestAnyFlippedBitOrCutOfABackupIsFound(t *testing.T) {
	t.Parallel()
	file, _ := oneKey(t)
	must(t, verifyBytes(t, file))
	for i := range file {
		wantError(t, "a cut", verifyBytes(t, file[:i]), lattice.ErrCorrupt)
		for bit := range 8 {
			file[i] ^= 1 << bit
			wantError(t, "a flip", verifyBytes(t, file), lattice.ErrCorrupt)
			file[i] ^= 1 << bit
		}
	}
}

func TestDamagedBackupIsNamedAndRestoresNothing(t *testing.T) {
	t.Parallel()
	file, _ := severalTables(t)
	flipped, f := slices.Clone(file), framesOf(file)
	flipped[len(file)-100] ^= 1
	for what, damaged := range map[string][]byte{
		"a flipped bit":    flipped,
		"no end":           slices.Concat(f[:len(f)-2]...),
		"a lost frame":     slices.Concat(slices.Delete(slices.Clone(f), 3, 4)...),
		"a repeated frame": resealed(slices.Concat(slices.Insert(slices.Clone(f), 3, f[3])...)),
		"two in one file":  slices.Concat(file, file),
		"another kind":     []byte("id,name\n1,Ada\n"),
		"nothing":          nil,
	} {
		path := filepath.Join(t.TempDir(), "monday.backup")
		must(t, os.WriteFile(path, damaged, 0o600))
		r, err := os.Open(path)
		must(t, err)
		disk := vfs.NewMem()
		if err := restoreOn(t.Context(), disk, r); !errors.Is(err, lattice.ErrCorrupt) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", what, err)
		}
		wantNoFiles(t, disk)
		must(t, r.Close())
	}
}

func TestBackupInANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	file, _ := oneKey(t)
	framesOf(file)[1][5]++
	wantError(t, "VerifyBackup", verifyBytes(t, resealed(file)), lattice.ErrNewerFormat)
}

// FuzzRestore mends the checksums of half its inputs, so that they reach the checks behind those.
func FuzzRestore(f *testing.F) {
	f.Add([]byte(backupMagic), false)
	for _, file := range fuzzSeeds(f) {
		f.Add(file, true)
	}
	f.Fuzz(func(t *testing.T, file []byte, reseal bool) {
		if reseal {
			file = resealed(file)
		}
		if err := verifyBytes(t, file); errors.Is(err, lattice.ErrCorrupt) || errors.Is(err, lattice.ErrNewerFormat) {
			return
		}
		useAll(t, restored(t, file))
	})
}

// fuzzSeeds returns short backups, of a store and of its tenant, with each kind of pair.
func fuzzSeeds(f *testing.F) (files [][]byte) {
	f.Helper()
	ctx := f.Context()
	db, err := lattice.Open(storeDir, small(vfs.NewMem()))
	orPanic(err)
	acme, err := db.Tenant("t")
	orPanic(err)
	tree, err := acme.Tree("a")
	orPanic(err)
	var ofStore, ofTenant bytes.Buffer
	orPanic(errors.Join(
		errOf(tree.Cursor(ctx, "c")), tree.Set(ctx, "k", []byte("v"), lattice.TTL(year)),
		errOf(tree.Counter("n").Add(ctx, 1, lattice.RequestID("r"))), tree.Map("m").Put(ctx, "f", []byte("v")),
		errOf(tree.BulkAppendChunk(ctx, "l", 0, numbered("", 1, 1, 0))), acme.SetAlias(ctx, "b", "a"),
		acme.Backup(ctx, &ofTenant), tree.SetLimit(ctx, lattice.DimensionKeys, 9), db.Backup(ctx, &ofStore), db.Close()))
	return [][]byte{ofStore.Bytes(), ofTenant.Bytes()}
}

// useAll reads and writes a store whose values may be nonsense. Those calls may fail, but must return.
func useAll(t *testing.T, db *lattice.DB) {
	t.Helper()
	ctx := t.Context()
	var file bytes.Buffer
	must(t, db.Backup(ctx, &file))
	must(t, verifyBytes(t, file.Bytes()))
	db.Status()
	for _, id := range []string{"t/t/a", "t/t/b"} {
		tree, err := db.TreeByID(id)
		must(t, err)
		_, _ = collect(tree.Scan(ctx, lattice.Range{}))
		_, _ = tree.Usage(ctx)
		_, _ = tree.Counter("n").Add(ctx, 1, lattice.RequestID("r"), lattice.NoWait())
		_, _ = tree.Counter("n").Add(ctx, 1, lattice.NoWait())
		_, _ = tree.Map("m").All(ctx)
		_ = tree.ApplyDelta(ctx, "m", crdt.Put("f", nil), lattice.NoWait())
		if cursor, err := tree.Cursor(ctx, "c"); err == nil {
			_, _ = readFeed(t, cursor)
		}
	}
	must(t, db.DropTenant(ctx, "t"))
	must(t, db.Backup(ctx, io.Discard))
}
