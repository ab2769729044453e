package node

import "syscall"

// yieldCore lets the kernel run any other thread that waits for this core.
func yieldCore() { _, _, _ = syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
