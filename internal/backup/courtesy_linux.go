package backup

import "syscall"

// Linux may wake a thread on the core of a busy one, and leave it there for some milliseconds
// while another core is idle.
func yieldThread() {
	_, _, _ = syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) // It cannot fail.
}
