package recent

import "iter"

// A Ref stands for one record of an arena.
type Ref = ref

// A Write is a record, beside what it replaced.
type Write struct {
	Ref        Ref
	Key, Value []byte // in stored form
	// Old is the value that the key had before. If Known is false the arena says
	// nothing of that, and older data decides.
	Old   []byte
	Known bool
}

// Since yields the records after the first n, oldest first. A range that was deleted
// after one of them must not hold its key.
func (s *Snapshot) Since(n int) iter.Seq[*Write] {
	return func(yield func(*Write) bool) {
		p, w := s.arena.heap.pages(), new(Write)
		for _, w.Ref = range s.refs[n:] {
			rec := p.at(w.Ref)
			w.Key, w.Value = rec.key(), rec.value()
			w.Old, w.Known = s.resolve(w.Key, rec.previous(), p.at(rec.previous()))
			if !yield(w) {
				return
			}
		}
	}
}

// Key returns the stored key of one of the arena's records.
func (s *Snapshot) Key(r Ref) []byte { return s.arena.heap.pages().at(r).key() }

// Sort returns some of the arena's records, whose keys differ, in key order.
func (s *Snapshot) Sort(refs []Ref) []Ref { return sortRefs(s.arena.heap.pages(), refs) }
