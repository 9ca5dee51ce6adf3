package expiry

import (
	"cmp"
	"math/bits"
	"slices"
)

// A Forecast says roughly how many of a tree's bytes expire when, the soonest first.
// It knows nothing of what was overwritten or deleted, so it errs on the high side.
type Forecast []Lot

// A Lot is bytes that will all have expired by some time.
type Lot struct{ By, Bytes int64 }

// Add adds an entry. Its deadline is rounded up by an eighth of what is left to it
// at most, or to a second, which keeps the lots few.
func (f Forecast) Add(deadline, bytes, now int64) Forecast {
	by := deadline | (1<<max(bits.Len64(uint64(deadline-now))-4, 30) - 1)
	i, found := slices.BinarySearchFunc(f, by, func(l Lot, by int64) int { return cmp.Compare(l.By, by) })
	if !found {
		f = slices.Insert(f, i, Lot{By: by})
	}
	f[i].Bytes += bytes
	return f
}

// After returns the lots that are not yet due.
func (f Forecast) After(now int64) Forecast {
	for len(f) > 0 && f[0].By <= now {
		f = f[1:]
	}
	return f
}

// Folded returns a copy in which all that is due is one lot.
func (f Forecast) Folded(now int64) Forecast {
	later := f.After(now)
	if len(later) == len(f) {
		return slices.Clone(f)
	}
	due := f[:len(f)-len(later)]
	return append(Forecast{{due[len(due)-1].By, due.bytes()}}, later...)
}

func (f Forecast) bytes() (sum int64) {
	for _, l := range f {
		sum += l.Bytes
	}
	return sum
}

// Due returns the bytes that have expired.
func (f Forecast) Due(now int64) int64 { return f[:len(f)-len(f.After(now))].bytes() }

// WorthSweeping reports whether enough is due to pay for reading all of a tree of
// some size: a quarter of it, or far less if the disk is short of space.
//
// The size is on disk. A forecast that is larger may tell of compression, or may be
// of entries long deleted, so it is believed only up to twice the size.
func (f Forecast) WorthSweeping(size int64, short bool, now int64) bool {
	all, due, part := f.bytes(), f.Due(now), int64(4)
	if short {
		part = 32
	}
	return due > 0 && due*part >= max(size, min(all, 2*size))
}
