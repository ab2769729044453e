//go:build !faults

package outside

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ferrymq/ferry/node/disk"
)

// Wall returns what the node's wall clock shows at a moment that time.Now gave.
func Wall(moment time.Time) time.Time { return moment }

// Dial opens a TCP connection to a peer.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return (&net.Dialer{}).DialContext(ctx, "tcp", address)
}

// Listener returns the listener to serve in place of one that is open.
func Listener(listener net.Listener) net.Listener { return listener }

// Gossip chooses gossip's transport.
func Gossip(*memberlist.Config) error { return nil }

// Disk returns the file system to use for a data folder.
func Disk(files disk.FS, _ string) disk.FS { return files }
