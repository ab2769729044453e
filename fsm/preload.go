package fsm

import (
	"crypto/sha256"

	"github.com/ferrymq/ferry/wire"
)

// A FileDigest tells one file of definitions from another.
type FileDigest string

// DigestFile returns a file's.
func DigestFile(content []byte) FileDigest {
	sum := sha256.Sum256(content)
	return FileDigest(sum[:])
}

// Preload is the Import of the file that a node starts with. It imports nothing, and is Routine, if the node last started with
// that file or the cluster last loaded it. So a restart undoes no later change, even while a new file is being rolled out.
type Preload struct {
	Node   string // Its name, which outlives its data.
	Digest FileDigest
	Import
}

// HasPreloaded reports whether a node last started with the file.
func (s *State) HasPreloaded(node string, digest FileDigest) bool {
	last, found := s.preloaded[node]
	return found && last == digest
}

func (cmd *Preload) code(c *wire.Coder) {
	wire.String(c, &cmd.Node)
	wire.String(c, &cmd.Digest)
	cmd.Import.code(c)
}

func (cmd *Preload) apply(c *call) error {
	if c.Routine = c.HasPreloaded(cmd.Node, cmd.Digest) || c.HasPreloaded("", cmd.Digest); !c.Routine {
		if err := cmd.Import.apply(c); err != nil {
			return err
		}
		put(&c.preloaded, "", cmd.Digest)
	}
	put(&c.preloaded, cmd.Node, cmd.Digest)
	return nil
}

func (a *archive) preloaded() { codeMap(a, &a.state.preloaded, wire.String, wire.String) }
