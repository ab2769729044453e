package node

import (
	"context"
	"log/slog"

	"github.com/ferrymq/ferry/fsm"
)

// Audit logs an administrative change with who made it. A command opts in through fsm/audit.go; this is for what is no command.
func (n *Node) Audit(by fsm.Caller, change fsm.Change, more ...slog.Attr) {
	attrs := []slog.Attr{slog.Bool("audit", true), slog.String("by", by.User)}
	for _, detail := range change.Details {
		attrs = append(attrs, slog.String(detail.Name, detail.Text))
	}
	n.logger.LogAttrs(context.Background(), slog.LevelInfo, change.What, append(attrs, more...)...)
}

// doFor runs a node's own command at an operator's wish, and logs it as theirs.
func (s *Session) doFor(ctx context.Context, operator fsm.Caller, cmd fsm.Command, change fsm.Change) error {
	p, err := s.submitAs(ctx, fsm.Caller{}, cmd, &Pending{audit: s.node.auditor(operator, change)}, false)
	if err == nil {
		_, err = p.Wait(ctx)
	}
	return err
}

// auditor returns what logs a command once it is answered, whether or not its caller still waits.
func (n *Node) auditor(caller fsm.Caller, change fsm.Change) func(fsm.Result) {
	by := fsm.Caller{User: caller.User}
	return func(result fsm.Result) {
		switch {
		case fsm.CodeOf(result.Err) == fsm.OutcomeUnknown:
			n.Audit(by, change, slog.String("outcome", "unknown"))
		case result.Err != nil || result.Routine:
		case result.Count > 0:
			n.Audit(by, change, slog.Uint64("count", result.Count))
		default:
			n.Audit(by, change)
		}
	}
}
