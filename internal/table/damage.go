package table

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/lattice-kv/lattice/internal/fault"
)

// explain makes damage match ErrCorrupt, and names the file.
func (db *DB) explain(err error) error {
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return fmt.Errorf("%w: %s: %w", fault.ErrCorrupt, info.Path, info.Details)
	}
	if !pebble.IsCorruptionError(err) {
		return err
	}
	// Only damage to a blob file or the manifest comes without a path.
	path := db.Manifest()
	if m := blobNumber.FindStringSubmatch(err.Error()); m != nil {
		path = db.disk.PathJoin(db.cfg.Dir, m[1]+blobSuffix)
	}
	return fmt.Errorf("%w: %s: %w", fault.ErrCorrupt, path, err)
}

var (
	blobNumber  = regexp.MustCompile(`file (\d+): block`)
	tableNumber = regexp.MustCompile(`file (\d+) \(type sstable\)`)
)

// explainOpen is explain for the ways in which the manifest and the files can
// disagree, which Pebble does not mark as damage.
func (db *DB) explainOpen(err error) error {
	if errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "size mismatch") {
		return fmt.Errorf("%w: %s or a table that it lists is damaged or missing: %s",
			fault.ErrCorrupt, db.Manifest(), tableNumber.ReplaceAllString(err.Error(), "$1.sst"))
	}
	return db.explain(err)
}

// Manifest returns the path of the list of tables that Open read.
func (db *DB) Manifest() string { return cmp.Or(db.disk.manifest, db.cfg.Dir) }
