package client

import (
	"bytes"
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/api"
)

// maxAtomicBytes leaves room in a request for the framing and the sequence.
const maxAtomicBytes = api.MaxRequestBytes - 1<<10

// An Atomic gathers publishes and settlements, across any queues, that take effect together or not at all. With the
// message that a handler was given, that makes consuming, transforming and publishing exactly-once.
//
// It holds up to 10,000 publishes and 20 MiB. It is committed or prepared once, and is not safe for concurrent use.
// A mistake in building it is reported by that call.
type Atomic struct {
	conn       *Conn
	publishes  []*api.PublishRequest
	settles    []*api.SettleRequest
	byConsumer map[uint64]*api.Settlement // Those of settles.
	receipts   []*receipt
	err        error // The first mistake, or errSpent.
}

var errSpent = failf(ErrInvalid, "this Atomic has been committed or prepared already; build another")

// A Received is a message that its receiver may settle: a [Handler]'s *[Message], or a *[Delivery].
type Received interface {
	heldUnder() *receipt
}

// Atomic returns an empty Atomic. Nothing is sent until its commit.
func (c *Conn) Atomic() *Atomic { return &Atomic{conn: c} }

// Publish adds a message, with a copy of body.
func (a *Atomic) Publish(to Destination, body []byte, opts ...PublishOption) {
	if a.err != nil {
		return
	}
	if len(a.publishes) == maxBatchMessages {
		a.err = failf(ErrTooLarge, "an atomic commit holds at most %d messages; split it", maxBatchMessages)
		return
	}
	request := to.route().request(bytes.Clone(body))
	for _, opt := range opts {
		opt.apply(request)
	}
	a.publishes, a.err = append(a.publishes, request), checkPublish(request)
}

// Ack adds the acknowledgement of a message. From here on the commit settles it, even after its handler has returned:
// nil no longer acknowledges it. If the commit fails, or the handler fails before it, then the handler's result
// settles the message after all, with nil counting as an error.
func (a *Atomic) Ack(msg Received) {
	if r, settlement := a.claim(msg); r != nil {
		settlement.Ack = append(settlement.Ack, r.tag)
	}
}

// Reject adds the rejection of a message, and is otherwise like [Atomic.Ack].
func (a *Atomic) Reject(msg Received) {
	if r, settlement := a.claim(msg); r != nil {
		settlement.Reject = append(settlement.Reject, r.tag)
	}
}

// claim returns the message's receipt, or nil if it has none, and the settlement to add it to.
func (a *Atomic) claim(msg Received) (*receipt, *api.Settlement) {
	r := msg.heldUnder()
	if r == nil {
		if a.err == nil {
			a.err = failf(ErrInvalid, "only a message from Consume or Get can be acknowledged or rejected")
		}
		return nil, nil
	}
	r.claim()
	a.receipts = append(a.receipts, r)
	settlement := a.byConsumer[r.consumer]
	if settlement == nil {
		settlement = &api.Settlement{}
		a.settles = append(a.settles, &api.SettleRequest{Consumer: r.consumer, Settlement: settlement})
		if a.byConsumer == nil {
			a.byConsumer = map[uint64]*api.Settlement{}
		}
		a.byConsumer[r.consumer] = settlement
	}
	return r, settlement
}

// Commit makes it all take effect, once, and returns when a majority of nodes has that on disk. It is ordered with the
// Conn's other publishes, and concurrent commits share batches.
//
// It is refused whole if any message would be, and with [ErrConflict] if any delivery has gone back to its queue, as
// after a reconnect. If ctx ends first, the error is [ErrOutcomeUnknown] unless nothing was sent.
func (a *Atomic) Commit(ctx context.Context) error { return a.CommitAsync(ctx).waitOrWithdraw(ctx) }

// CommitAsync is [Atomic.Commit] without the wait, as [Queue.PublishAsync] is. A handler may return at once.
func (a *Atomic) CommitAsync(ctx context.Context) *Confirmation {
	confirmation, err := a.send(ctx)
	if err != nil {
		confirmation.err = nothingSent(err)
	}
	for _, r := range a.receipts {
		r.committing(&confirmation)
	}
	*a = Atomic{conn: a.conn, err: errSpent}
	return &confirmation
}

func (a *Atomic) send(ctx context.Context) (Confirmation, error) {
	if a.err != nil || len(a.publishes)+len(a.settles) == 0 {
		return Confirmation{}, a.err
	}
	request := &api.PublishRequest{Atomic: &api.Atomic{Publishes: a.publishes, Settles: a.settles}}
	if size := proto.Size(request); size > maxAtomicBytes {
		return Confirmation{}, failf(ErrTooLarge, "the atomic commit has %d bytes, and the limit is 20 MiB; split it", size)
	} else if size > 2*api.MaxRequestParts && countParts(request.ProtoReflect())+2 > api.MaxRequestParts { // With itself and the sequence.
		return Confirmation{}, failf(ErrTooLarge, "the atomic commit has over %d parts (messages, headers and values); split it", api.MaxRequestParts)
	}
	return a.conn.publisher.add(ctx, request)
}

// Prepare stores the publishes as one half-message, and is otherwise like [Queue.Prepare].
// A [PublishOption] applies to all of them. A half-message can hold no Ack or Reject.
func (a *Atomic) Prepare(ctx context.Context, group string, opts ...PrepareOption) (TxID, error) {
	publishes, err := a.halfMessages()
	if err != nil {
		return "", err
	}
	return a.conn.prepare(ctx, newPrepareRequest(group, publishes, opts))
}

// halfMessages spends the Atomic.
func (a *Atomic) halfMessages() ([]*api.PublishRequest, error) {
	switch {
	case len(a.receipts) > 0:
		a.err = failf(ErrInvalid, "a half-message cannot acknowledge or reject; use Commit for that")
	case a.err == nil && len(a.publishes) == 0:
		a.err = failf(ErrInvalid, "there is nothing to prepare; publish a message first")
	}
	if a.err != nil {
		return nil, a.CommitAsync(a.conn.ctx).err // This sends nothing, and frees the deliveries.
	}
	publishes := a.publishes
	*a = Atomic{conn: a.conn, err: errSpent}
	return publishes, nil
}
