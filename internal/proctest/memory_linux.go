package proctest

import "github.com/prometheus/procfs"

// PeakMemory returns the most bytes that a running node has had resident.
func (c *Cluster) PeakMemory(i int) int64 {
	c.t.Helper()
	var status procfs.ProcStatus
	process, err := procfs.NewProc(c.process(i).cmd.Process.Pid)
	if err == nil {
		status, err = process.NewStatus()
	}
	if err != nil || status.VmHWM == 0 {
		c.t.Fatalf("node %d has no peak memory, so it has exited (%v)", i, err)
	}
	return int64(status.VmHWM)
}
