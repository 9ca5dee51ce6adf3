package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
)

// Load until a cap stops the load, then raise it and resume.
func ExampleTree_BulkLoad() {
	ctx := context.Background()
	db, events := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	rowsFrom := func(first int64) iter.Seq2[lattice.Entry, error] {
		return func(yield func(lattice.Entry, error) bool) {
			for i := first; i < 1000; i++ {
				if !yield(lattice.Entry{Key: fmt.Sprintf("row/%04d", i), Value: []byte("data")}, nil) {
					return
				}
			}
		}
	}
	orPanic(events.SetLimit(ctx, lattice.DimensionKeys, 600))
	loaded, err := events.BulkLoad(ctx, rowsFrom(0))
	fmt.Println(loaded, errors.Is(err, lattice.ErrQuotaExceeded))

	orPanic(events.ClearLimit(ctx, lattice.DimensionKeys))
	fmt.Println(events.BulkLoad(ctx, rowsFrom(loaded)))
	// Output:
	// 600 true
	// 400 <nil>
}
