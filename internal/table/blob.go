package table

import "github.com/cockroachdb/pebble/v2/vfs"

// A blobFile holds the large values of a table that Pebble is writing.
//
// Pebble 2.1 panics if a blob file fails as it is being finished. So a failure
// is kept from it here, and reported by the table, which is finished next.
type blobFile struct {
	vfs.File
	disk *disk
}

func (f blobFile) hide(err error) error {
	if err != nil {
		failure := err
		f.disk.blobFailure.Store(&failure)
	}
	return nil
}

func (f blobFile) Write(p []byte) (int, error) {
	_, err := f.File.Write(p)
	return len(p), f.hide(err)
}

func (f blobFile) SyncTo(length int64) (bool, error) {
	_, err := f.File.SyncTo(length)
	return false, f.hide(err)
}

func (f blobFile) Sync() error     { return f.hide(f.File.Sync()) }
func (f blobFile) SyncData() error { return f.Sync() }
func (f blobFile) Close() error    { return f.hide(f.File.Close()) }

// An outputFile is a table that Pebble is writing. It fails if any blob
// file has failed since it was created, because that may have been its own.
type outputFile struct {
	vfs.File
	disk        *disk
	blobFailure *error
}

func (f outputFile) Sync() error {
	if latest := f.disk.blobFailure.Load(); latest != f.blobFailure {
		return *latest
	}
	return f.File.Sync()
}

func (f outputFile) SyncData() error { return f.Sync() }
