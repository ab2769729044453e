package node

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/node/folder"
)

// publishBudget bounds the bytes of messages that a node has accepted and not yet seen applied, given ample memory.
// Other commands pass freely, so acks keep flowing while publishers are held.
const publishBudget = 32 << 20

// A Session is one unbroken period in which the node serves clients. Its commands are applied exactly once and
// in order, whatever happens to leaders. When it ends, so do its clients' connections.
type Session struct {
	node           *Node
	id             fsm.SessionID
	outbox         outbox
	budget         *semaphore.Weighted
	searching      *semaphore.Weighted
	sharedBarriers sharedBarriers
	handles        *handles
	opened         atomic.Bool
	drained        atomic.Bool // It is for the node's own duties alone.

	comparisons comparisons

	ctx        context.Context // Ends with the session.
	cancel     context.CancelFunc
	serving    context.Context // Ends when clients must go elsewhere, which may be a little sooner.
	closeDoors context.CancelFunc
}

func newSession(n *Node, epoch uint64) *Session {
	id := fsm.SessionID{Node: n.id, Epoch: epoch}
	s := &Session{
		node: n, id: id, outbox: outbox{session: id, added: wake.New(), maxSpare: int(n.memory.Scaled(maxSpareBuffers))},
		budget: semaphore.NewWeighted(n.memory.Scaled(publishBudget)), searching: semaphore.NewWeighted(1), sharedBarriers: sharedBarriers{turn: semaphore.NewWeighted(1)},
		handles: newHandles(),
	}
	s.ctx, s.cancel = context.WithCancel(n.ctx)
	s.serving, s.closeDoors = context.WithCancel(s.ctx)
	return s
}

// Session returns the session that serves clients now, or an Unavailable refusal.
func (n *Node) Session() (*Session, error) {
	s, err := n.ownSession()
	if err == nil && s.drained.Load() {
		return nil, fsm.Refuse(fsm.Unavailable, "this node is drained; use another node, or run `ferry cluster undrain %s`", folder.Name(n.id))
	}
	return s, err
}

// ownSession is Session for the node's own duties, which go on while it is drained.
func (n *Node) ownSession() (*Session, error) {
	if s := n.session.Load(); s != nil && s.opened.Load() && s.serving.Err() == nil {
		return s, nil
	}
	if n.stopping.Load() {
		return nil, fsm.ErrSessionEnded
	}
	return nil, fsm.Refuse(fsm.Unavailable, "this node is starting, or cannot reach a majority of the cluster; try another node, or again shortly")
}

// ID names the session.
func (s *Session) ID() fsm.SessionID { return s.id }

// Done is closed when the session no longer serves clients.
func (s *Session) Done() <-chan struct{} { return s.serving.Done() }

// A Pending is a command on its way through the log.
type Pending struct {
	done   chan struct{}
	result fsm.Result
	bytes  int64         // Of its messages.
	weight int64         // Towards the budget.
	began  time.Duration // By the node's uptime, if it has messages.
	part   partOfBatch
	pass   *pass
	// onAnswer runs in the apply loop, before any effect that follows the answer.
	onAnswer  func(fsm.Result)
	audit     func(fsm.Result)
	onFailure func(error)
}

// Wait returns the command's result. If ctx ends first, the command may still take effect.
func (p *Pending) Wait(ctx context.Context) (fsm.Result, error) {
	select {
	case <-p.done:
		return p.result, p.result.Err
	case <-ctx.Done():
		return fsm.Result{}, context.Cause(ctx)
	}
}

// IsAnswered reports whether Wait would return at once.
func (p *Pending) IsAnswered() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Submit validates a command and sends it to the log, after all that were submitted before. The command is encoded by the
// time it returns. One that carries messages waits while the node has too many unconfirmed, or publishers are held.
// If it is still held just before ctx's deadline, it is refused as fsm.Held.
func (s *Session) Submit(ctx context.Context, caller fsm.Caller, cmd fsm.Command) (*Pending, error) {
	return s.submit(ctx, caller, cmd, nil)
}

// Post is Submit for a caller that has no goroutine to wait with. If the command fails, onFailure is called, and must not block.
func (s *Session) Post(ctx context.Context, caller fsm.Caller, cmd fsm.Command, onFailure func(error)) (*Pending, error) {
	return s.submitAs(ctx, caller, cmd, &Pending{onFailure: onFailure}, false)
}

// Do submits a command and waits for its result.
func (s *Session) Do(ctx context.Context, caller fsm.Caller, cmd fsm.Command) (fsm.Result, error) {
	p, err := s.Submit(ctx, caller, cmd)
	if err != nil {
		return fsm.Result{}, err
	}
	return p.Wait(ctx)
}

func (s *Session) submit(ctx context.Context, caller fsm.Caller, cmd fsm.Command, onAnswer func(fsm.Result)) (*Pending, error) {
	return s.submitAs(ctx, caller, cmd, &Pending{onAnswer: onAnswer}, false)
}

// submitAs fills in p. A command that is admitted has been through its quota's gate, and p has any pass from there.
func (s *Session) submitAs(ctx context.Context, caller fsm.Caller, cmd fsm.Command, p *Pending, admitted bool) (*Pending, error) {
	err := cmp.Or(cmd.Validate(), s.node.version().Allows(cmd))
	if prepare, is := cmd.(*fsm.Prepare); is && err == nil && s.isOutsize(caller.VHost, prepare.Publishings) {
		err = fsm.ErrTooManyCopies
	}
	if _, onlyMoves := cmd.(*fsm.Redrive); err == nil && !admitted && !onlyMoves {
		if bytes := messageBytes(cmd); bytes > 0 {
			p.pass, err = s.awaitPass(ctx, caller, caller.VHost, bytes)
		}
	}
	if publish, is := cmd.(*fsm.Publish); is && err == nil {
		err = s.sendPublish(ctx, caller, publish, p)
	} else if err == nil {
		if change, logged := fsm.ChangeOf(caller, cmd); logged {
			p.audit = s.node.auditor(caller, change)
		}
		err = s.send(ctx, caller, cmd, p, 0)
	}
	if err != nil {
		s.node.machine.holds.giveBack(p.pass)
		return nil, err
	}
	return p, nil
}

// send puts a command in the outbox, once the budget has room for its messages and their copies.
func (s *Session) send(ctx context.Context, caller fsm.Caller, cmd fsm.Command, p *Pending, copies int) error {
	if p.bytes = messageBytes(cmd); p.bytes > 0 {
		p.began = s.node.uptime()
		p.weight = min(p.bytes+int64(copies)*copyWeight, s.node.memory.Scaled(publishBudget))
		if err := s.awaitBudget(ctx, caller, p.weight); err != nil {
			return err
		}
	}
	if s.serving.Err() != nil || !s.enqueue(caller, cmd, p) {
		s.budget.Release(p.weight)
		return fsm.ErrSessionEnded
	}
	return nil
}

// awaitBudget heeds an alarm that is raised during the wait, since any number of publishers may be in line.
func (s *Session) awaitBudget(ctx context.Context, caller fsm.Caller, weight int64) error {
	for {
		if s.budget.Acquire(ctx, weight) != nil {
			return context.Cause(ctx)
		}
		if s.node.Alarm() == "" {
			return nil
		}
		s.budget.Release(weight)
		if _, err := s.awaitPass(ctx, caller, noQuota, 0); err != nil {
			return err
		}
	}
}

func (s *Session) enqueue(caller fsm.Caller, cmd fsm.Command, p *Pending) bool {
	p.done = make(chan struct{})
	return s.outbox.add(caller, cmd, p)
}

func messageBytes(cmd fsm.Command) (total int64) {
	var publishings []fsm.Publishing
	switch cmd := cmd.(type) {
	case *fsm.Prepare:
		publishings = cmd.Publishings
	case *fsm.Publish:
		publishings = cmd.Publishings
	case *fsm.Append:
		publishings = cmd.Publishings
	case *fsm.Tell:
		total = int64(len(cmd.Message))
	case *fsm.MoveIn:
		for i := range cmd.Messages {
			total += int64(len(cmd.Messages[i].Message))
		}
	case *fsm.Redrive:
		for i := range cmd.Moves {
			total += int64(len(cmd.Moves[i].Message))
		}
	}
	for i := range publishings {
		total += int64(publishings[i].Size())
	}
	return total
}

// act carries out the effects that name this session.
func (s *Session) act(effects *fsm.Effects) {
	for i := range effects.Answers {
		if answer := &effects.Answers[i]; answer.Session == s.id {
			if p := s.outbox.next(); p != nil {
				s.answer(p, answer.Result)
			}
		}
	}
	s.handles.act(effects)
	s.actOnDigests(effects)
	for _, ended := range effects.Ended {
		if ended == s.id {
			s.cancel()
		}
	}
}

func (s *Session) answer(p *Pending, result fsm.Result) {
	if p.result = p.part.extend(result); p.onAnswer != nil && result.Err == nil {
		p.onAnswer(result)
	}
	if p.onFailure != nil && result.Err != nil {
		p.onFailure(result.Err)
	}
	if p.audit != nil {
		p.audit(result)
	}
	if p.weight > 0 {
		s.budget.Release(p.weight)
	}
	if observe := s.node.config.Timings.Confirm; p.began != 0 && result.Err == nil && observe != nil {
		observe(s.node.uptime() - p.began)
	}
	s.node.machine.holds.giveBack(p.pass)
	close(p.done)
}

var errOutcomeUnknown = fsm.Refuse(fsm.OutcomeUnknown,
	"this node lost touch with the cluster before the call was confirmed, so it may or may not take effect; check through any node")

// end fails whatever is unanswered. Nothing that comes later is acted on.
func (s *Session) end() {
	s.cancel()
	for _, p := range s.outbox.close() {
		s.answer(p, fsm.Result{Err: errOutcomeUnknown})
	}
}
