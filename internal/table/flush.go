package table

import (
	"errors"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// flush gives a load to Pebble as one batch, and waits for that to be flushed.
//
// It costs a copy, but it is the only way to have large values put in blob
// files, which compaction leaves alone: an ingested table cannot refer to them.
func (db *DB) flush(l Load) error {
	b := db.pebble.NewBatchWithSize(int(l.Bytes) + 4<<10)
	if err := fill(b, l); err != nil {
		return errors.Join(err, b.Close())
	}

	// A reader that saw the batch would keep its memory for as long as it scans.
	thaw, err := db.freezeReaders()
	if err != nil {
		return errors.Join(err, b.Close())
	}
	defer thaw()

	// Compression is guessed to do as well as it did last time.
	size, written := float64(b.Len()), new(atomic.Int64)
	expected := size * db.flushRatio
	wrote := func(bytes int) {
		db.backlog.loaded(bytes)
		l.Progress(min(float64(written.Add(int64(bytes)))/expected, 1))
	}
	db.disk.flushed.Store(&wrote)

	if err := errors.Join(b.Commit(pebble.NoSync), b.Close()); err != nil {
		return err
	}
	done, err := db.pebble.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-done:
		db.flushRatio = min(max(float64(written.Load())/size, 0.01), 1)
		return nil
	case <-db.disk.stopped:
		return errStopped
	}
}

func fill(b *pebble.Batch, l Load) (err error) {
	for _, span := range l.Deleted {
		if err := b.DeleteRange(span.Start, span.End, nil); err != nil {
			return err
		}
	}
	for key, value := l.Next(); key != nil; key, value = l.Next() {
		if len(value) == 0 {
			err = b.Delete(key, nil)
		} else {
			err = b.Set(key, value, nil)
		}
		if err != nil {
			return err
		}
	}
	return b.Set(pinKey, l.Pin.encode(), nil)
}
