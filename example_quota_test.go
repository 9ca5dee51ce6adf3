package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
)

// orPanic keeps the examples short.
func orPanic(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Watch what a cap would do before you enforce it.
func ExampleTree_SetAdvisoryLimit() {
	ctx := context.Background()
	db, events := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	orPanic(events.SetAdvisoryLimit(ctx, lattice.DimensionKeys, 2))
	for _, key := range []string{"1", "2", "3"} {
		orPanic(events.Set(ctx, key, []byte("opened")))
	}
	usage, err := events.Usage(ctx)
	orPanic(err)
	fmt.Println(usage.Keys, "keys; would have refused", usage.Quotas[lattice.DimensionKeys].WouldRefuse)

	orPanic(events.SetLimit(ctx, lattice.DimensionKeys, 3))
	fmt.Println(events.Set(ctx, "3", []byte("closed")))
	fmt.Println(events.Set(ctx, "4", []byte("opened")))
	// Output:
	// 3 keys; would have refused 1
	// <nil>
	// lattice: quota exceeded: tree "events" is at 3 of 3 keys, and asked for 1 more; delete something, or raise the limit
}

func ExampleTenant() {
	ctx := context.Background()
	db, _ := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	// Each new tenant may keep 20 bytes, in all of its trees together.
	orPanic(db.TenantDefaults().SetLimit(ctx, lattice.DimensionBytes, 20))
	acme, err := db.Tenant("acme")
	orPanic(err)
	for _, name := range []string{"orders", "invoices"} {
		tree, err := acme.Tree(name)
		orPanic(err)
		err = tree.Set(ctx, "1", []byte("twelve anvils"))
		if over, ok := errors.AsType[*lattice.QuotaExceededError](err); ok {
			_, retry := lattice.RetryAfter(err)
			fmt.Printf("%s: %s has %d of %d %v; retry: %v\n", over.Tree, over.Tenant, over.Current, over.Limit, over.Dimension, retry)
		} else {
			orPanic(err)
		}
	}
	// Output:
	// t/acme/invoices: acme has 14 of 20 bytes; retry: false
}

// Build a tree aside, and turn its readers to it in one step.
func ExampleDB_SetAlias() {
	ctx := context.Background()
	db, _ := openExample(vfs.NewMem())
	defer func() { _ = db.Close() }()

	prices, err := db.Tree("prices")
	orPanic(err)
	for _, edition := range []string{"spring", "summer"} {
		next, err := db.Tree("prices-" + edition)
		orPanic(err)
		orPanic(next.Set(ctx, "anvil", []byte("the "+edition+" price")))
		orPanic(db.SetAlias(ctx, "prices", next.Name()))

		price, err := prices.Get(ctx, "anvil")
		orPanic(err)
		fmt.Println(string(price))
	}
	// Output:
	// the spring price
	// the summer price
}
