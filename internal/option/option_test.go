package option

import (
	"maps"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
)

func TestValuesGoThereAndBack(t *testing.T) {
	var got lattice.Options
	texts := map[string]string{
		"memory-budget": "1.5 GiB", "disk-reserve": "off", "snapshot-idle-time": "forever", "must-exist": "true",
		"saturation.throttled-ratio": "0.5", "saturation.recovery-release-batch": "off",
		"admission.max-pending-batches": "100", "admission.fan-out-budget": "1m30s", "admission.wait-budget": "off",
	}
	options := Of(&got)
	for key, text := range texts {
		if err := options.Set(key, text); err != nil {
			t.Error(err)
		}
	}
	want := lattice.Options{
		MemoryBudget: 3 << 29, DiskReserve: lattice.Off, SnapshotIdleTime: lattice.Forever, MustExist: true,
		Saturation: lattice.SaturationOptions{ThrottledRatio: 0.5, RecoveryReleaseBatch: lattice.Off},
		Admission:  lattice.AdmissionOptions{MaxPendingBatches: 100, FanOutBudget: 90 * time.Second, WaitBudget: lattice.Off},
	}
	if got != want || !maps.Equal(options.Changed(), texts) {
		t.Errorf("got %+v, which is written as %v", got, options.Changed())
	}
}
