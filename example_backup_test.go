package lattice_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
)

func ExampleRestore() {
	ctx, opts := context.Background(), &lattice.Options{FS: vfs.NewMem()}
	db, err := lattice.Open("store", opts)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = db.Close() }()
	users, err := db.Tree("users")
	if err != nil {
		log.Panic(err)
	}
	if err := users.Set(ctx, "ada", []byte("London")); err != nil {
		log.Panic(err)
	}

	var file bytes.Buffer // A real file must be synced before it is relied on.
	if err := db.Backup(ctx, &file); err != nil {
		log.Panic(err)
	}
	summary, err := lattice.Restore(ctx, &file, "restored", opts)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(summary.Trees, "tree,", summary.Entries, "entry")

	restored, err := lattice.Open("restored", opts)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = restored.Close() }()
	if users, err = restored.Tree("users"); err != nil {
		log.Panic(err)
	}
	city, err := users.Get(ctx, "ada")
	fmt.Println(string(city), err)
	// Output:
	// 1 tree, 1 entry
	// London <nil>
}
