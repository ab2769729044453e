package rabbitmq

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// ImportOptions say how to import.
type ImportOptions struct {
	// VHost takes the definitions of one virtual host, whatever that was called. Users and permissions are then ignored.
	VHost  string
	DryRun bool
}

// A Report says what an import did, or would do.
type Report struct {
	Counts  []Count   `json:"counts"`
	Ignored []Ignored `json:"ignored"`
}

// A Count is of one kind of thing in the definitions, and of those among them that the cluster did not have.
type Count struct {
	Kind  string `json:"kind"`
	Total int    `json:"total"`
	New   int    `json:"new"`
}

// Ignored is all that was not taken as written for one reason.
type Ignored struct {
	Reason string   `json:"reason"`
	Count  int      `json:"count"`
	Names  []string `json:"names"` // Up to maxNamed.
}

const maxNamed = 1000

// LogIgnored is for an import whose report nobody reads.
func (r Report) LogIgnored(logger *slog.Logger) {
	for _, ignored := range r.Ignored {
		logger.Warn("an import has ignored some definitions", "cause", ignored.Reason, "count", ignored.Count, "names", strings.Join(ignored.Names, ", "))
	}
}

// Import carries out all of the definitions or none. What names no virtual host goes to the caller's.
func (d *Definitions) Import(ctx context.Context, n *node.Node, s *node.Session, caller fsm.Caller, options ImportOptions) (Report, error) {
	if err := s.Barrier(ctx); err != nil { // The translation reads users and default queue types.
		return Report{}, err
	}
	t, err := d.translate(ctx, cluster{n, s}, caller, options.VHost)
	if err != nil {
		return Report{}, err
	}
	result, err := s.Do(ctx, caller, t.command(options.DryRun))
	return t.conclude(n, caller, result, err)
}

// Preload is Import for the file that a node starts with. It reports whether it imported anything; see fsm.Preload.
func (d *Definitions) Preload(ctx context.Context, n *node.Node, s *node.Session, name string) (_ Report, loaded bool, _ error) {
	if known, _ := node.Glance(s, func(state *fsm.State) (bool, error) { return state.HasPreloaded(name, d.digest), nil }); known {
		return Report{}, false, nil
	}
	t, err := d.translate(ctx, cluster{n, s}, fsm.Caller{VHost: fsm.DefaultVHost}, "")
	if err != nil {
		return Report{}, false, err
	}
	result, err := s.Do(ctx, fsm.Caller{}, &fsm.Preload{Node: name, Digest: d.digest, Import: *t.command(false)})
	if err == nil && result.Routine {
		return Report{}, false, nil
	}
	report, err := t.conclude(n, fsm.Caller{User: "--definitions"}, result, err)
	return report, err == nil, err
}

// surroundings are what a translation asks of the cluster.
type surroundings interface {
	HashPassword(context.Context, string) (fsm.PasswordHash, error)
	user(name string) (_ fsm.UserInfo, exists bool)
	defaultQueueType(vhost string) string
}

type cluster struct {
	*node.Node
	session *node.Session
}

func (c cluster) user(name string) (fsm.UserInfo, bool) {
	info, err := node.Glance(c.session, func(state *fsm.State) (fsm.UserInfo, error) { return state.DescribeUser(fsm.Caller{User: name}, name) })
	return info, err == nil
}

func (c cluster) defaultQueueType(vhost string) string { return DefaultQueueType(c.session, vhost) }

// conclude also logs each change of access or policy, as if it had been made by itself.
func (t *translation) conclude(n *node.Node, by fsm.Caller, result fsm.Result, err error) (Report, error) {
	if len(result.Refusals) > 0 {
		err = t.steps[result.Refusals[0].Index].origin.blame(err)
	}
	if err != nil {
		return Report{}, err
	}
	report := Report{Counts: []Count{}, Ignored: append([]Ignored{}, t.ignored...)}
	for i, step := range t.steps {
		kind := kindOfStep(step.Command)
		at := slices.IndexFunc(report.Counts, func(c Count) bool { return c.Kind == kind })
		if at < 0 {
			at, report.Counts = len(report.Counts), append(report.Counts, Count{Kind: kind})
		}
		if report.Counts[at].Total++; result.Imported.IsNew[i] {
			report.Counts[at].New++
		}
		if change, logged := fsm.ChangeOf(fsm.Caller{User: by.User, VHost: cmp.Or(step.VHost, by.VHost)}, step.Command); logged && !result.Routine {
			n.Audit(by, change)
		}
	}
	return report, nil
}

func kindOfStep(cmd fsm.Definable) string {
	switch cmd.(type) {
	case *fsm.CreateVHost, *fsm.PutVHost:
		return "vhosts"
	case *fsm.PutUser:
		return "users"
	case *fsm.Grant:
		return "permissions"
	case *fsm.GrantTopic:
		return "topic_permissions"
	case *fsm.SetLimit:
		return "limits"
	case *fsm.SetPolicy:
		return "policies"
	case *fsm.DeclareExchange:
		return "exchanges"
	case *fsm.DeclareQueue:
		return "queues"
	case *fsm.DeclareStream:
		return "streams"
	}
	return "bindings"
}
