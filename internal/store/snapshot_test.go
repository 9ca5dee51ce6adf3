package store

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/lattice-kv/lattice/internal/batch"
)

func TestSnapshotAndItsScansLetGoOfEachArena(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const a testSet = "a"
		s := openStore(t)
		publish(s, a.head("1"), a.field(batch.Set, "1"))
		s.Seal(Pin{})
		publish(s, a.head("1", "2"), a.field(batch.Set, "2"))
		sealed, active := weak.Make(s.view.Load().sealed), weak.Make(s.view.Load().active)
		snapshot, err := s.Snapshot()
		must(t, err)
		var scans []*Scan
		fork := func() {
			scan, err := snapshot.Scan(testTree, "", "", len(scans)%2 == 0)
			must(t, err)
			scans = append(scans, scan)
		}
		fork()
		publish(s, a.head("2"), a.field(batch.Delete, "1"))

		_, err = s.Materialise(Meta{}, func(float64) {})
		must(t, err)
		s.Retire()
		time.Sleep(time.Second)
		if runtime.GC(); sealed.Value() != nil {
			t.Error("the sealed arena is held")
		}
		fork()
		materialise(t, s)
		time.Sleep(time.Second)
		if runtime.GC(); active.Value() != nil {
			t.Error("the active arena is held")
		}
		fork()
		snapshot.Close()
		for _, scan := range scans {
			a.expect(t, scan, "1", "2")
		}
	})
}
