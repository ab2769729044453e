package fsm

import "github.com/ferrymq/ferry/wire"

// PauseQueue stops or restarts a queue's deliveries.
type PauseQueue struct {
	Name   string
	Paused bool
}

// Validate implements Command.
func (cmd *PauseQueue) Validate() error { return checkName("queue name", cmd.Name) }

func (cmd *PauseQueue) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.Bool(c, &cmd.Paused)
}

func (cmd *PauseQueue) apply(c *call) error {
	q, err := c.useQueue(cmd.Name, configure)
	if err == nil {
		q.paused = cmd.Paused
		c.touch(q)
	}
	return err
}

// PurgeQueue discards a queue's waiting messages, and answers with their Count.
type PurgeQueue struct{ Name string }

// Validate implements Command.
func (cmd *PurgeQueue) Validate() error { return checkName("queue name", cmd.Name) }

func (cmd *PurgeQueue) code(c *wire.Coder) { wire.String(c, &cmd.Name) }

func (cmd *PurgeQueue) apply(c *call) error {
	q, err := c.useQueue(cmd.Name, read)
	if err == nil {
		c.forgetWaiting(q)
		c.Count = q.waiting.clear(q.holders)
		q.vhost.discarded[discardPurged] += c.Count
		c.Routine = c.Count == 0 || q.isTemporary()
		c.touch(q)
	}
	return err
}

// DeleteQueue removes a queue or a stream with its messages, consumers and bindings.
// It answers with the Count of messages, and the Queue as it was.
type DeleteQueue struct {
	Name              string
	IfUnused, IfEmpty bool  // For queues only.
	Only              Scope // Queues or Streams, or zero for either.
}

// Validate implements Command.
func (cmd *DeleteQueue) Validate() error { return checkName("queue name", cmd.Name) }

func (cmd *DeleteQueue) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.Bool(c, &cmd.IfUnused)
	wire.Bool(c, &cmd.IfEmpty)
	wire.Uint(c, &cmd.Only)
}

func (cmd *DeleteQueue) apply(c *call) error {
	q, err := c.useOnly(cmd.Only, cmd.Name, configure)
	if c.Routine = err != nil || q.isTemporary(); err != nil {
		return unlessMissing(err)
	}
	messages := q.waiting.len + q.parked()
	if q.dialect.Flavor != Classic { // RabbitMQ's is empty once all have been delivered.
		messages += q.unacked
	}
	switch {
	case q.stream != nil && (cmd.IfUnused || cmd.IfEmpty):
		return errIsStream(q.name)
	case cmd.IfUnused && q.subscribers > 0:
		return Refuse(Conflict, "queue %q has %d consumers; stop them first, or delete it unconditionally", q.name, q.subscribers)
	case cmd.IfEmpty && messages > 0:
		return Refuse(Conflict, "queue %q has %d messages; drain it first, or delete it unconditionally", q.name, messages)
	}
	c.Queue = new(c.queueInfo(q))
	c.Count = c.discardParked(q)
	c.Count += c.deleteQueue(q)
	return nil
}

// deleteQueue spares the queue's dead letters, which are already on their way, and its parked messages.
func (s *State) deleteQueue(q *queue) (discarded uint64) {
	for _, holder := range inOrder(q.holders) {
		s.removeConsumer(holder, Refuse(NotFound, "%s %q has been deleted; declare it again to go on consuming", scopeNames[q.scope()], q.name))
	}
	if q.stream != nil {
		discarded = s.endStream(q)
	}
	s.forgetWaiting(q)
	discarded += q.waiting.clear(nil)
	q.vhost.discarded[discardQueueDeleted] += discarded

	q.deleted = true
	s.setOwner(q, nil)
	s.setTimer(&q.wakeAt, 0, q.id, q)
	delete(s.queues, q.id)
	delete(s.streams, q.id)
	delete(q.vhost.queues, q.name)
	q.vhost.listed.remove(q)
	q.vhost.streams.remove(q)
	s.recountReady(q)
	q.vhost.removeInbound(&q.destination)
	s.retryDeadLetters(q.vhost) // Their route may have gone with it, even if they waited for another queue.
	return discarded
}
