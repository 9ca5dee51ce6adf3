package rows

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

// ErrDamaged means that a gzipped stream did not check out. Since its checksum comes last, any
// of the rows that it gave may be wrong.
var ErrDamaged = errors.New("the gzip data is damaged or cut short")

// Check reads a stream to its end if it is gzipped, and so finds an [ErrDamaged] before any row is used.
func Check(src io.Reader) error {
	src, err := decompress(src)
	if _, gzipped := src.(gunzipper); gzipped {
		_, err = io.Copy(io.Discard, src)
	}
	return err
}

func decompress(src io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(src, windowSize)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) != "\x1f\x8b" {
		return buffered, nil
	}
	z, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, damaged(err)
	}
	return gunzipper{z}, nil
}

type gunzipper struct{ z *gzip.Reader }

func (g gunzipper) Read(p []byte) (int, error) {
	n, err := g.z.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

func damaged(cause error) error { return fmt.Errorf("%w (%w)", ErrDamaged, cause) }
