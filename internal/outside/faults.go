//go:build faults

package outside

import (
	"os"

	"github.com/ferrymq/ferry/jepsen/agent"
)

var faults = agent.Start(os.Stdin)

// These are release.go's functions, with faults.
var (
	Wall     = faults.Wall
	Dial     = faults.Network.Dial
	Listener = faults.Network.Listener
	Gossip   = faults.Network.Gossip
	Disk     = faults.Disk.Wrap
)
