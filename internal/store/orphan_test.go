package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/mergeable"
)

// created returns the ops that create a set with some number of members.
func (k testSet) created(members int) []batch.Op {
	ops := []batch.Op{k.head(), {Kind: batch.Set, Tree: batch.Fields, Key: mergeable.OwnerKey(testTree, k.id()), Value: []byte(k)}}
	for i := range members {
		ops = append(ops, k.field(batch.Set, fmt.Sprint(i)))
	}
	return ops
}

func (k testSet) deleted() batch.Op {
	return batch.Op{Kind: batch.Delete, Tree: testTree, Key: string(k)}
}

func nothingInFlight() bool { return true }

func sweepOrphans(t *testing.T, s *Store, outwait func() bool) (steps int) {
	t.Helper()
	time.Sleep(sweepPause)
	for more := true; more; steps++ {
		var err error
		more, err = s.SweepOrphans(outwait)
		must(t, err)
	}
	return steps
}

// wantFields checks how many keys of batch.Fields each id has, its owner included.
func wantFields(t *testing.T, s *Store, want map[mergeable.ID]int) {
	t.Helper()
	got := map[mergeable.ID]int{}
	must(t, s.ReadMeta(spanOf(batch.Fields), func(item Item) ([]byte, error) {
		_, id, _, _ := mergeable.SplitKey(string(item.Key[batch.PrefixSize:]))
		got[id]++
		return nil, nil
	}))
	if !maps.Equal(got, want) {
		t.Fatalf("the tables have %v\nwant %v", got, want)
	}
}

func TestARoundOfManyStepsRemovesJustTheOrphans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, random, want := openStore(t), rand.New(rand.NewPCG(1, 2)), map[mergeable.ID]int{}
		var deletes []batch.Op
		for i := range 1000 {
			k, members := testSet(fmt.Sprintf("%04d", i)), []int{0, 1, 5, minSpanKeys - 2, minSpanKeys - 1, 100}[random.IntN(6)]
			switch ops := k.created(members); random.IntN(4) {
			case 0:
				publish(s, ops...)
				want[k.id()] = 1 + members
			case 1:
				publish(s, ops[2:]...) // Its owner has been swept already.
			default:
				publish(s, ops...)
				deletes = append(deletes, k.deleted())
			}
		}
		publish(s, deletes[:len(deletes)/2]...)
		materialise(t, s)
		publish(s, deletes[len(deletes)/2:]...)
		materialise(t, s)
		if steps := sweepOrphans(t, s, nothingInFlight); steps < 3 {
			t.Errorf("it took only %d steps", steps)
		}
		wantFields(t, s, want)
	})
}

func TestFieldsStayUntilTheTablesHaveTheDeleteOfTheirHead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const k testSet = "set"
		s := openStore(t)
		publish(s, k.created(1)...)
		materialise(t, s)
		publish(s, k.deleted())
		sweepOrphans(t, s, nothingInFlight)
		wantFields(t, s, map[mergeable.ID]int{k.id(): 2})
		materialise(t, s)
		sweepOrphans(t, s, nothingInFlight)
		wantFields(t, s, map[mergeable.ID]int{})
	})
}

func TestHeadsAreJudgedAfterTheWaitAndAsOfBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const expired, renewed, expiring testSet = "expired", "renewed", "expiring"
		s := openStore(t)
		s.Clock().Use()
		for k, ttl := range map[testSet]time.Duration{expired: 1, renewed: 1, expiring: 2*sweepPause + 1} {
			ops := k.created(1)
			ops[0].Deadline = s.Clock().Now() + int64(ttl)
			publish(s, ops...)
		}
		materialise(t, s)
		sweepOrphans(t, s, func() bool { return false })
		wantFields(t, s, map[mergeable.ID]int{expired.id(): 2, renewed.id(): 2, expiring.id(): 2})

		sweepOrphans(t, s, func() bool {
			time.Sleep(time.Millisecond)
			publish(s, renewed.head())
			return true
		})
		wantFields(t, s, map[mergeable.ID]int{renewed.id(): 2, expiring.id(): 2})
		sweepOrphans(t, s, nothingInFlight)
		wantFields(t, s, map[mergeable.ID]int{renewed.id(): 2})
	})
}

func TestAReaderThatASweepOvertakesStartsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const k testSet = "set"
		s, captures := openStore(t), 0
		s.Clock().Use()
		ops := k.created(1)
		ops[0].Deadline = s.Clock().Now() + int64(time.Second)
		publish(s, ops...)
		materialise(t, s)
		r, err := s.readerFor(func(*view) {
			if captures++; captures == 1 {
				sweepOrphans(t, s, nothingInFlight)
			}
		})
		must(t, err)
		if r.Close(); captures != 2 {
			t.Errorf("it took its snapshots %d times", captures)
		}
	})
}
