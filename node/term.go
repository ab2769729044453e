package node

import (
	"runtime"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/node/folder"
)

// termKeeper is Raft's stable store, but for a term that cannot be stored. Raft would panic at that.
type termKeeper struct {
	raft.StableStore
	consensus *consensus
}

// SetUint64 stops the node with the cause, and ends Raft's main loop before it can act in a term that it might forget.
func (k termKeeper) SetUint64(key []byte, value uint64) error {
	if stored, _ := k.GetUint64(key); string(key) == folder.CurrentTermKey && stored == value {
		return nil // Raft stores the term again as it starts, in its caller's goroutine.
	}
	if err := k.StableStore.SetUint64(key, value); err != nil {
		k.consensus.halt(err)
	}
	return nil
}

// halt stops the node, and ends the goroutine of Raft's that calls it.
func (c *consensus) halt(cause error) {
	c.machine.fail(cause)
	if r := c.raft.Load(); r != nil {
		r.Shutdown() // This fails whatever waits for the main loop.
	}
	runtime.Goexit()
}
