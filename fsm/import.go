package fsm

import "github.com/ferrymq/ferry/wire"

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
