package proctest

import (
	"fmt"
	"os"
	"strings"
)

// PeakMemory returns the most bytes that a running node has had resident.
func (c *Cluster) PeakMemory(i int) int64 {
	c.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.process(i).cmd.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, malformed := fmt.Sscan(peak, &kib); err != nil || malformed != nil {
		c.t.Fatalf("node %d has no peak memory, so it has exited (%v)", i, err)
	}
	return kib << 10
}
