package lattice_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
)

func ExampleSnapshot() {
	ctx := context.Background()
	db, err := lattice.Open("store", &lattice.Options{FS: vfs.NewMem()})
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

	snapshot, err := db.Snapshot(ctx)
	if err != nil {
		log.Panic(err)
	}
	defer snapshot.Close()
	if err := db.DropTree(ctx, "users"); err != nil {
		log.Panic(err)
	}

	before, err := snapshot.Tree("users")
	if err != nil {
		log.Panic(err)
	}
	city, err := before.Get(ctx, "ada")
	fmt.Println(string(city), err)
	_, err = users.Get(ctx, "ada")
	fmt.Println(err)
	// Output:
	// London <nil>
	// lattice: not found
}

func ExamplePage() {
	ctx := context.Background()
	db, err := lattice.Open("store", &lattice.Options{FS: vfs.NewMem()})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = db.Close() }()
	jobs, err := db.Tree("jobs")
	if err != nil {
		log.Panic(err)
	}
	if err := jobs.SetMany(ctx, []lattice.Entry{{Key: "a"}, {Key: "b"}, {Key: "c"}}); err != nil {
		log.Panic(err)
	}

	snapshot, err := jobs.Snapshot(ctx)
	if err != nil {
		log.Panic(err)
	}
	defer snapshot.Close()
	for n, rest := 1, (lattice.Range{}); ; n++ {
		page, err := snapshot.Page(ctx, rest, 2)
		if err != nil {
			log.Panic(err)
		}
		for _, e := range page.Entries {
			fmt.Println("page", n, e.Key)
		}
		if rest = page.Rest; !page.More {
			break
		}
		// Later pages do not see this.
		if err := jobs.Delete(ctx, "c"); err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// page 1 a
	// page 1 b
	// page 2 c
}
