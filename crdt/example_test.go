package crdt_test

import (
	"fmt"
	"log"

	"github.com/lattice-kv/lattice/crdt"
)

// Two replicas change a set without hearing from each other. The add outlives the
// remove, which had not seen it.
func Example() {
	const phone, laptop = 1, 2
	change := func(s crdt.State, replica uint64, deltas ...crdt.Delta) crdt.State {
		for _, d := range deltas {
			var err error
			if s, err = s.Apply(d, crdt.Dot{Replica: replica}); err != nil {
				log.Fatal(err)
			}
		}
		return s
	}
	cart := change(crdt.State{Type: crdt.Set}, phone, crdt.Add("eggs"), crdt.Add("milk"))
	onPhone := change(cart, phone, crdt.Remove("eggs"), crdt.Remove("milk"))
	onLaptop := change(cart, laptop, crdt.Add("milk"), crdt.Add("tea"))

	cart, err := crdt.Join(onPhone, onLaptop)
	if err != nil {
		log.Fatal(err)
	}
	for member := range cart.All() {
		fmt.Println(member)
	}
	// Output:
	// milk
	// tea
}
