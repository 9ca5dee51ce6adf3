package main

import (
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/latticetest"
)

// diskModel is a disk that the overload cases run on: the real one, slowed.
type diskModel struct {
	Name           string // as -disks spells it
	Label          string
	BytesPerSecond int64 // shared by all files; zero for no limit
	SyncDelay      time.Duration
}

var (
	disk4MB  = diskModel{Name: "4MB", Label: "4 MB/s", BytesPerSecond: 4e6}
	disk16MB = diskModel{Name: "16MB", Label: "16 MB/s", BytesPerSecond: 16e6}
	disk64MB = diskModel{Name: "64MB", Label: "64 MB/s", BytesPerSecond: 64e6}
	disk10ms = diskModel{Name: "10ms", Label: "10 ms syncs", SyncDelay: 10 * time.Millisecond}
	diskReal = diskModel{Name: "real", Label: "real"}

	diskModels = []diskModel{disk4MB, disk16MB, disk64MB, disk10ms, diskReal}
)

// mount returns the file system, and a function that lets it run at full speed.
func (m diskModel) mount() (fs vfs.FS, release func()) {
	if m == diskReal {
		return vfs.Default, func() {}
	}
	disk := latticetest.NewDisk(vfs.Default)
	disk.SetBandwidth(m.BytesPerSecond)
	disk.SetSyncDelay(m.SyncDelay)
	return disk, func() {
		disk.SetBandwidth(0)
		disk.SetSyncDelay(0)
	}
}
