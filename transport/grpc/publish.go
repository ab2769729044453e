package grpc

import (
	"context"
	"errors"
	"io"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
)

// A submittedBatch waits for its answer.
type submittedBatch struct {
	pending   *node.Pending
	refused   map[int]error // At the door, by position.
	size      int
	sequenced bool
}

func (in *intake) submitBatch(ctx context.Context, requests []*api.PublishRequest, sequence *api.Sequence) (submittedBatch, error) {
	batch := submittedBatch{size: len(requests), sequenced: sequence.GetPublisher() != ""}
	e := in.newEncoder(len(requests))
	defer e.release()
	publishings := make([]fsm.Publishing, len(requests))
	for i, req := range requests {
		publishing, err := e.encode(req)
		if err != nil {
			if batch.refused == nil {
				batch.refused = map[int]error{}
			}
			batch.refused[i] = err
		}
		publishings[i] = publishing
	}
	var err error
	batch.pending, err = in.submit(ctx, &fsm.Publish{
		Sequence:    fsm.Sequence{Publisher: sequence.GetPublisher(), First: sequence.GetFirst(), Answered: sequence.GetAnswered()},
		Publishings: publishings,
	})
	return batch, err
}

func (b submittedBatch) wait(ctx context.Context) ([]*api.Refusal, error) {
	result, err := b.pending.Wait(ctx)
	return lists.Map(result.Refusals, func(r fsm.Refusal) *api.Refusal {
		if atDoor := b.refused[r.Index]; atDoor != nil {
			r.Err = atDoor
		}
		return &api.Refusal{Index: uint32(r.Index), Error: toError(r.Err)}
	}), err
}

// waitInStream refuses each message rather than the whole batch, if the batches behind it might yet be stored:
// ending the stream would leave those unanswered, under a code that says that nothing was.
func (b submittedBatch) waitInStream(ctx context.Context) ([]*api.Refusal, error) {
	refusals, err := b.wait(ctx)
	switch code := fsm.CodeOf(err); {
	case code == fsm.Invalid:
	case (code == fsm.Forbidden || code == fsm.NotFound) && !b.sequenced: // In a sequence, the gap stops the rest.
	default:
		return refusals, err
	}
	for i := range b.size {
		refusals = append(refusals, &api.Refusal{Index: uint32(i), Error: toError(err)})
	}
	return refusals, nil
}

// submitOne runs a command that carries messages, which stand or fall together.
func submitOne(ctx context.Context, encode func(*encoder) (fsm.Command, error)) (fsm.Result, error) {
	in := intakeOf(ctx)
	e := in.newEncoder(1)
	var pending *node.Pending
	cmd, err := encode(e)
	if err == nil {
		pending, err = in.submit(ctx, cmd)
	}
	if e.release(); err != nil {
		return fsm.Result{}, err
	}
	return pending.Wait(ctx)
}

func (b *broker) Publish(ctx context.Context, req *api.PublishRequest) (*api.PublishResponse, error) {
	result, err := submitOne(ctx, func(e *encoder) (fsm.Command, error) {
		publishing, err := e.encode(req)
		return &fsm.Publish{Publishings: []fsm.Publishing{publishing}}, err
	})
	if len(result.Refusals) > 0 {
		err = result.Refusals[0].Err
	}
	return &api.PublishResponse{}, err
}

func (b *broker) PublishBatch(ctx context.Context, req *api.PublishBatchRequest) (*api.PublishBatchResponse, error) {
	batch, err := intakeOf(ctx).submitBatch(ctx, req.GetPublishes(), req.GetSequence())
	if err != nil {
		return nil, err
	}
	refusals, err := batch.wait(ctx)
	return &api.PublishBatchResponse{Refusals: refusals}, err
}

func (b *broker) PublishStream(stream api.Broker_PublishStreamServer) error {
	ctx := stream.Context()
	c, release, err := beginStream(ctx, b.node)
	if err != nil {
		return err
	}
	defer release()
	in := &intake{call: c, trace: traceOf(ctx)}
	holding := in.context(ctx)
	submitted := pipeline(ctx, func() (submittedBatch, error) {
		defer in.close()
		req := &api.PublishStreamRequest{}
		if err := in.receive(holding, req); err != nil {
			return submittedBatch{}, err
		}
		return in.submitBatch(holding, req.GetPublishes(), req.GetSequence())
	})
	for {
		batch, err := submitted.next(c.session)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		refusals, err := batch.waitInStream(ctx)
		if err != nil {
			return err
		}
		if err := stream.Send(&api.PublishStreamResponse{Refusals: refusals}); err != nil {
			return err
		}
	}
}
