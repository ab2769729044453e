package fsm

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/ferrymq/ferry/wire"
)

// A Definition is one step of an Import.
type Definition struct {
	VHost   string // For a command that would take it from its caller.
	Command Definable
}

// A Definable is a command that an Import can carry.
type Definable interface {
	Command
	// plan refuses the command, or returns what carries it out. That cannot fail once all the steps before it are carried out.
	plan(*importPlan) (isNew bool, carryOut func(), err error)
}

func codeDefinition(c *wire.Coder, d *Definition) {
	record := c.Begin()
	var k kind
	if !c.Reading() {
		k = kindOf(d.Command)
	}
	wire.Uint(c, &k)
	wire.View(c, &d.VHost)
	if c.Reading() && int(k) < len(kinds) {
		d.Command, _ = kinds[k].make().(Definable)
	}
	if d.Command == nil {
		c.Fail()
	} else {
		d.Command.code(c)
	}
	c.End(record)
}

// Import carries out all of its steps or none, whatever the caller's permissions in their virtual hosts.
// It answers with Imported. If a step is refused, Refusals says which.
type Import struct {
	Steps  []Definition // Each follows those that it depends on.
	DryRun bool
}

// Imported says which of an Import's steps made something that was not there.
type Imported struct{ IsNew []bool }

// Validate implements Command. Each step is validated as it is made, by one who can say where it came from.
func (cmd *Import) Validate() error {
	c := wire.Writer(nil)
	if cmd.code(&c); len(cmd.Steps) > MaxDefinitions || len(c.Written()) > maxImportBytes {
		return ErrTooManyDefinitions
	}
	return nil
}

// ErrTooManyDefinitions refuses an Import that would hold up the log for too long.
var ErrTooManyDefinitions = Refuse(TooLarge, "one import takes %d definitions, with %d MiB of names and arguments; import one virtual host at a time, or divide the file",
	MaxDefinitions, maxImportBytes>>20)

func (cmd *Import) code(c *wire.Coder) {
	wire.List(c, &cmd.Steps, codeDefinition)
	wire.Bool(c, &cmd.DryRun)
}

func (cmd *Import) apply(c *call) error {
	p := &importPlan{call: c}
	isNew, actions := make([]bool, len(cmd.Steps)), make([]func(), len(cmd.Steps))
	for i, step := range cmd.Steps {
		var err error
		p.step, p.current = i, step.VHost
		if isNew[i], actions[i], err = step.Command.plan(p); err != nil {
			return p.refuse(Refusal{i, err})
		}
	}
	if p.ifNoAdministrator != nil && !p.hasAdministrator() {
		return p.refuse(*p.ifNoAdministrator)
	}
	if c.Imported, c.Routine = (&Imported{isNew}), cmd.DryRun; cmd.DryRun {
		p.abandon()
		return nil
	}
	for _, carryOut := range actions {
		if carryOut != nil {
			carryOut()
		}
	}
	p.finish()
	return nil
}

func (cmd *Import) audit(Caller) Change {
	return Changed("imported definitions", "definitions", len(cmd.Steps))
}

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
