package grpc

import (
	"context"
	"crypto/rand"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
)

func (b *broker) Prepare(ctx context.Context, req *api.PrepareRequest) (*api.PrepareResponse, error) {
	id := req.GetId()
	if id == "" {
		id = rand.Text()
	}
	_, err := submitOne(ctx, func(e *encoder) (fsm.Command, error) {
		publishings, err := e.encodeAll(req.GetPublishes())
		return &fsm.Prepare{ID: id, Group: req.GetGroup(), CheckAfter: req.GetCheckAfter().AsDuration(), Publishings: publishings}, err
	})
	return &api.PrepareResponse{Id: id}, err
}

func (b *broker) Commit(ctx context.Context, req *api.CommitRequest) (*api.CommitResponse, error) {
	result, err := do(ctx, b.node, &fsm.Decide{ID: req.GetId(), Commit: true})
	return &api.CommitResponse{Parked: result.Parked}, err
}

func (b *broker) Rollback(ctx context.Context, req *api.RollbackRequest) (*api.RollbackResponse, error) {
	_, err := do(ctx, b.node, &fsm.Decide{ID: req.GetId()})
	return &api.RollbackResponse{}, err
}

func (b *broker) Postpone(ctx context.Context, req *api.PostponeRequest) (*api.PostponeResponse, error) {
	_, err := do(ctx, b.node, &fsm.Postpone{ID: req.GetId()})
	return &api.PostponeResponse{}, err
}

func toTransaction(t fsm.TransactionInfo) *api.Transaction {
	return &api.Transaction{
		Id: t.ID, Group: t.Group, Exchange: t.Exchange, Key: t.Key, PreparedAt: toTimestamp(t.Prepared), Checks: t.Checks, Messages: uint32(t.Messages),
	}
}

func (b *broker) ListTransactions(ctx context.Context, req *api.ListTransactionsRequest) (*api.ListTransactionsResponse, error) {
	page, err := query(ctx, b.node, func(state *fsm.State, caller fsm.Caller) ([]fsm.TransactionInfo, error) {
		return state.ListTransactions(caller, req.GetAfter())
	})
	return &api.ListTransactionsResponse{Transactions: lists.Map(page, toTransaction)}, err
}

func (b *broker) WatchChecks(req *api.WatchChecksRequest, stream api.Broker_WatchChecksServer) error {
	c, release, err := beginStream(stream.Context(), b.node)
	if err != nil {
		return err
	}
	defer release()
	mailbox, err := c.session.Watch(c.caller, &fsm.Watch{Group: req.GetGroup()})
	if err != nil {
		return err
	}
	defer func() { _ = mailbox.Close() }() // Failing that, the session's end removes the watcher.

	err = stream.Send(&api.WatchChecksResponse{})
	out := newOutlet(stream.Context(), b.node)
	defer out.close()
	var checks []fsm.Check
	for err == nil {
		checks, err = mailbox.Receive(stream.Context(), checks)
		for i := 0; i < len(checks) && err == nil; i++ {
			if err = out.paceWhole(stream.Context(), int(checks[i].Ref.Size)); err != nil {
				break
			}
			// One that cannot be read has been decided since, or will be asked about again.
			if m, gone := b.node.Read(checks[i].Ref); gone == nil {
				err = out.send(stream, &api.WatchChecksResponse{Transaction: toTransaction(checks[i].Transaction), Message: toMessage(&m, &api.Message{})})
			}
			out.close()
		}
	}
	return err
}
