package client

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ferrymq/ferry/api"
)

// A Producer publishes messages that appear if, and only if, a local transaction commits.
// It also answers Ferry's checks on transactions that any producer of its group left undecided.
type Producer struct {
	conn  *Conn
	group string
	check CheckFunc

	// ctx ends, with the reason, when the producer does.
	ctx     context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	slots   chan struct{} // Holds a token for each check that is being answered.
	asked   txSet         // Those checks' transactions.
}

var errProducerClosed = failf(ErrClosed, "the producer is closed")

// Producer joins a group, and returns once Ferry may send it checks. It answers them with check until it or the Conn
// is closed. The context given to check has the values of ctx, which otherwise bounds only this call.
func (c *Conn) Producer(ctx context.Context, group string, check CheckFunc) (*Producer, error) {
	if check == nil {
		return nil, failf(ErrInvalid, "the check function is nil; give one that says how a transaction ended")
	}
	p := &Producer{conn: c, group: group, check: check, slots: make(chan struct{}, maxConcurrentChecks)}
	p.ctx, p.end = context.WithCancelCause(context.WithoutCancel(ctx))
	watching := make(chan struct{})
	p.workers.Go(func() { p.end(p.stayWatching(sync.OnceFunc(func() { close(watching) }))) })
	select {
	case <-watching:
		return p, nil
	case <-p.ctx.Done():
		return nil, context.Cause(p.ctx)
	case <-ctx.Done():
		p.end(errProducerClosed)
		return nil, c.interruption(ctx)
	}
}

// Close stops answering checks, and waits for the check functions that are running, whose context it cancels.
// If something other than a Close had stopped the producer, it returns that.
func (p *Producer) Close() error {
	p.end(errProducerClosed)
	p.workers.Wait()
	if err := context.Cause(p.ctx); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

// Publish prepares a half-message and then runs local, which should record id within its transaction, for the check
// function to find. If the message cannot be prepared, local does not run. Otherwise local decides:
//
//   - nil commits the message. If that fails, the error is a [*CommitError], and local must not be repeated.
//   - An error rolls the message back, and is returned.
//   - An error that matches [ErrOutcomeUnknown] or a context's error is returned too, but leaves the message to the
//     check-back, since the local transaction may have committed. So does a panic.
//
// Once local has returned, its decision is sent even if ctx has ended, for up to 10 seconds.
func (p *Producer) Publish(
	ctx context.Context, to Destination, body []byte, local func(ctx context.Context, id TxID) error, opts ...PrepareOption,
) error {
	return p.transact(ctx, newPrepareRequest(p.group, []*api.PublishRequest{to.route().request(body)}, opts), local)
}

// PublishAtomic is [Producer.Publish] for all the publishes of an [Atomic], which appear together or not at all.
func (p *Producer) PublishAtomic(ctx context.Context, batch *Atomic, local func(ctx context.Context, id TxID) error, opts ...PrepareOption) error {
	publishes, err := batch.halfMessages()
	if err != nil {
		return fmt.Errorf("the local transaction was not run: %w", err)
	}
	return p.transact(ctx, newPrepareRequest(p.group, publishes, opts), local)
}

func (p *Producer) transact(ctx context.Context, request *api.PrepareRequest, local func(context.Context, TxID) error) error {
	if p.ctx.Err() != nil {
		return nothingSent(context.Cause(p.ctx))
	}
	id := TxID(request.GetId())
	runningLocally.add(id)
	defer runningLocally.remove(id)
	if _, err := p.conn.prepare(ctx, request); err != nil {
		return fmt.Errorf("the local transaction was not run: %w", err)
	}

	err := local(ctx, id)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishLimit)
	defer cancel()
	switch {
	case err == nil:
		if err := p.conn.Commit(ctx, id); err != nil {
			return &CommitError{ID: id, Err: err}
		}
	case errors.Is(err, ErrOutcomeUnknown), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
	default:
		// A rollback that does not arrive is made up for by the check-back. One that comes too late is not.
		if late := p.conn.Rollback(ctx, id); errors.Is(late, ErrConflict) {
			return errors.Join(err, late)
		}
	}
	return err
}

// A CommitError says that the local transaction succeeded, but its message is not known to be on its way.
// With [ErrParked] it is committed and parked, and with [ErrConflict] it was rolled back meanwhile.
// After an outage it is still stored, and the check-back will commit it.
type CommitError struct {
	ID  TxID
	Err error
}

func (e *CommitError) Error() string {
	return fmt.Sprintf("local transaction %q succeeded, so do not repeat it; committing its message: %v", e.ID, e.Err)
}

// Unwrap returns the commit's error.
func (e *CommitError) Unwrap() error { return e.Err }
