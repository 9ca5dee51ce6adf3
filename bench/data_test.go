package main

import "testing"

func TestKeysAreDistinctAndRepeatable(t *testing.T) {
	for kind, wantBytes := range map[string]int{randomKeys: 16, textKeys: 59} {
		g := generator{shape: shape{Keys: kind}}
		const n = 200_000
		indexOf := make(map[string]int64, n)
		for i := range int64(n) {
			indexOf[g.key(i)] = i
		}
		if len(indexOf) != n {
			t.Errorf("%s: %d distinct keys from %d indexes", kind, len(indexOf), n)
		}
		for key, i := range indexOf {
			if again := g.key(i); again != key || len(key) != wantBytes {
				t.Fatalf("%s key %d is %q, then %q; want the same %d bytes", kind, i, key, again, wantBytes)
			}
		}
	}
}

func BenchmarkEntry(b *testing.B) {
	for _, kind := range []string{randomKeys, textKeys} {
		b.Run(kind, func(b *testing.B) {
			g := generator{shape: shape{Keys: kind, ValueBytes: 100}}
			for i := int64(0); b.Loop(); i++ {
				g.entry(i)
			}
		})
	}
}
