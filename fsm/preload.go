package fsm

import (
	"cmp"
	"crypto/sha256"
	"slices"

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

// A preloaded is the file that a node last started with or, with no name, the one that was last loaded.
type preloaded struct {
	node   string
	digest FileDigest
}

func (s *State) findPreloaded(node string) (int, bool) {
	return slices.BinarySearchFunc(s.preloaded, node, func(p preloaded, node string) int { return cmp.Compare(p.node, node) })
}

// HasPreloaded reports whether a node last started with the file.
func (s *State) HasPreloaded(node string, digest FileDigest) bool {
	i, found := s.findPreloaded(node)
	return found && s.preloaded[i].digest == digest
}

func (s *State) notePreloaded(p preloaded) {
	if i, found := s.findPreloaded(p.node); found {
		s.preloaded[i] = p
	} else {
		s.preloaded = slices.Insert(s.preloaded, i, p)
	}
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
		c.notePreloaded(preloaded{"", cmd.Digest})
	}
	c.notePreloaded(preloaded{cmd.Node, cmd.Digest})
	return nil
}

func (a *archive) preloaded() {
	codeValues(a, a.state.preloaded, func(p *preloaded) {
		wire.String(a.Coder, &p.node)
		wire.String(a.Coder, &p.digest)
	}, a.state.notePreloaded)
}
