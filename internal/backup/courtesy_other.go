//go:build !linux

package backup

func yieldThread() {}
