package fsm

import (
	"fmt"

	"github.com/ferrymq/ferry/wire"
)

// A Version says how the state machine behaves and what it stores. A program runs at its cluster's version,
// whichever it is of those that it supports, so nodes can be upgraded and rolled back one at a time.
type Version uint8

// This program supports these versions, and those between.
const (
	OldestVersion Version = 1
	NewestVersion Version = 1
)

// Supported returns an error if this program is too old to run at a version.
func (v Version) Supported() error {
	if v > NewestVersion {
		return fmt.Errorf("the cluster has been finalized at version %d, and this program supports versions up to %d; upgrade this node", v, NewestVersion)
	}
	return nil
}

// Version returns the cluster's version.
func (s *State) Version() Version { return s.version }

// need refuses what a later version brought.
func (v Version) need(later Version) error {
	if v < later {
		return Refuse(Conflict, "this needs cluster version %d, and the cluster is at %d; upgrade every node, then run `ferry cluster finalize`", later, v)
	}
	return nil
}

// Allows refuses a command that is too new for a cluster at this version. It must stay out of the log,
// where it would stop the nodes that do not know it.
func (v Version) Allows(cmd Command) error {
	if v == NewestVersion {
		return nil
	}
	return v.need(kinds[kindOf(cmd)].since)
}

// Finalize raises the cluster's version. The sender has checked that every member supports it.
type Finalize struct {
	alwaysValid
	Version Version
}

func (cmd *Finalize) code(c *wire.Coder) { wire.Uint(c, &cmd.Version) }

func (cmd *Finalize) apply(c *call) error {
	c.version = max(c.version, cmd.Version)
	return nil
}
