package testcluster

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
)

// Ports lie below the range from which systems pick for outgoing connections, so none is taken while its node is down.
const (
	lowestPort = 16000
	blockPorts = 80
	portBlocks = 200
)

// A portBlock is a run of ports that no other block, in any process, has until this one is closed.
type portBlock struct {
	io.Closer // Listens on the port before the first.
	next, end int
}

// reservePorts returns a block of 79 free ports.
func reservePorts() (*portBlock, error) {
	for range portBlocks {
		base := lowestPort + blockPorts*rand.IntN(portBlocks)
		guard, err := net.Listen("tcp", address(base))
		if err != nil {
			continue
		}
		if allFree(base+1, base+blockPorts) {
			return &portBlock{guard, base + 1, base + blockPorts}, nil
		}
		_ = guard.Close()
	}
	return nil, errors.New("no free ports on loopback")
}

func allFree(first, end int) bool {
	for port := first; port < end; port++ {
		listener, err := net.Listen("tcp", address(port))
		if err != nil || listener.Close() != nil {
			return false
		}
	}
	return true
}

// take returns the block's next port.
func (b *portBlock) take() int {
	if b.next == b.end {
		panic("testcluster: the block is used up")
	}
	b.next++
	return b.next - 1
}

// address returns a port's loopback address.
func address(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
