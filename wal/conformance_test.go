package wal_test

import (
	"testing"

	"github.com/lattice-kv/lattice/wal"
	"github.com/lattice-kv/lattice/wal/waltest"
)

func TestFileLogConforms(t *testing.T) {
	waltest.Run(t, func(t *testing.T) func() wal.Log {
		t.Helper()
		dir := t.TempDir()
		return func() wal.Log {
			log, err := wal.OpenFile(dir, wal.FileOptions{SegmentBytes: 100_000})
			if err != nil {
				t.Fatal(err)
			}
			return log
		}
	})
}
