package backup

import (
	"context"
	"errors"

	"github.com/lattice-kv/lattice/internal/store"
)

// Restore makes the tables of a new store from the rest of the backup. After an error the
// caller removes what there is.
func (in *Reader) Restore(ctx context.Context, cfg store.Config) error {
	b, err := store.NewBuilder(cfg, in.Summary().Stamp.Time)
	if err != nil {
		return err
	}
	return errors.Join(in.build(ctx, b), b.Close())
}

func (in *Reader) build(ctx context.Context, b *store.Builder) (err error) {
	spare := make(chan []byte, b.Writers()+1)
	for more := true; more; {
		var run []byte
		select {
		case run = <-spare:
		default:
			run = make([]byte, 0, b.RunBytes()+min(b.RunBytes(), 2*frameBytes))
		}
		for more && len(run) < b.RunBytes() {
			if run, more, err = in.appendPairs(ctx, run); err != nil {
				return err
			}
		}
		if err := b.Add(pairsOf(run), func() { spare <- run[:0] }); err != nil {
			return err
		}
	}
	return b.Finish()
}
