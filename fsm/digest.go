package fsm

import (
	"crypto/sha256"

	"github.com/ferrymq/ferry/wire"
)

// Digest returns a hash that is the same for equal states.
func (snap *Snapshot) Digest() []byte {
	sum := sha256.Sum256(snap.Encode())
	return sum[:]
}

// AskDigests has every node tell the digest of its state at the end of this entry, whose index it answers with in Count.
type AskDigests struct{ alwaysValid }

func (*AskDigests) code(*wire.Coder) {}

func (*AskDigests) apply(c *call) error {
	c.effects.DigestAsked, c.Count = c.entry.Index, c.entry.Index
	return nil
}

// TellDigest passes a node's digest to the node that asked.
type TellDigest struct {
	alwaysValid
	Index  uint64
	Digest []byte
}

func (cmd *TellDigest) code(c *wire.Coder) {
	wire.Uint(c, &cmd.Index)
	wire.Bytes(c, &cmd.Digest)
}

func (cmd *TellDigest) apply(c *call) error {
	c.effects.Digests = append(c.effects.Digests, NodeDigest{c.session.id.Node, cmd.Index, string(cmd.Digest)})
	return nil
}

// A NodeDigest is the digest of one node's state at an index.
type NodeDigest struct {
	Node   NodeID
	Index  uint64
	Digest string
}
