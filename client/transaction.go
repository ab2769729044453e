package client

import (
	"context"
	"crypto/rand"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A TxID names a transaction in its virtual host.
type TxID string

// A Transaction is an undecided half-message.
type Transaction struct {
	ID    TxID   `json:"id"`
	Group string `json:"group"`
	// Messages counts its messages. Exchange and Key say where the first goes.
	Messages   int       `json:"messages"`
	Exchange   string    `json:"exchange"`
	Key        string    `json:"key"`
	PreparedAt time.Time `json:"prepared_at"`
	// Checks counts the checks that producers have received and left undecided.
	Checks int `json:"checks"`
}

// A PrepareOption is a setting of a half-message: any [PublishOption], [TransactionID] or [CheckAfter].
type PrepareOption interface {
	applyToPrepare(*api.PrepareRequest)
}

type prepareOption func(*api.PrepareRequest)

func (o prepareOption) applyToPrepare(r *api.PrepareRequest) { o(r) }

// TransactionID names the transaction, in at most 255 bytes, instead of a random id.
// Preparing the same message under it again changes nothing, and another message is [ErrConflict].
func TransactionID(id TxID) PrepareOption {
	return prepareOption(func(r *api.PrepareRequest) { r.Id = string(id) })
}

// CheckAfter sets when an undecided transaction is first checked: after 5 seconds by default, and 24 hours at most.
func CheckAfter(d time.Duration) PrepareOption {
	return prepareOption(func(r *api.PrepareRequest) { r.CheckAfter = durationpb.New(d) })
}

// Prepare stores a half-message, which no consumer sees until [Conn.Commit]. While it is undecided, Ferry checks back
// with the producers of its group. The id is returned even with an error, for use after [ErrOutcomeUnknown].
//
// [Producer.Publish] does the whole round, and [Atomic.Prepare] stores a batch.
func (q Queue) Prepare(ctx context.Context, group string, body []byte, opts ...PrepareOption) (TxID, error) {
	return q.conn.prepare(ctx, newPrepareRequest(group, []*api.PublishRequest{q.route().request(body)}, opts))
}

// Prepare stores a half-message that is routed by its key, and is otherwise like [Queue.Prepare].
func (x Exchange) Prepare(ctx context.Context, group, key string, body []byte, opts ...PrepareOption) (TxID, error) {
	return x.conn.prepare(ctx, newPrepareRequest(group, []*api.PublishRequest{x.route(key).request(body)}, opts))
}

func newPrepareRequest(group string, publishes []*api.PublishRequest, opts []PrepareOption) *api.PrepareRequest {
	request := &api.PrepareRequest{Group: group, Publishes: publishes}
	for _, opt := range opts {
		opt.applyToPrepare(request)
	}
	if request.GetId() == "" {
		request.Id = rand.Text() // Choosing it here makes the call safe to repeat.
	}
	return request
}

func (c *Conn) prepare(ctx context.Context, request *api.PrepareRequest) (TxID, error) {
	for _, publish := range request.GetPublishes() {
		if err := checkPublish(publish); err != nil {
			return TxID(request.GetId()), err
		}
	}
	_, err := call(ctx, c, idempotent, (*link).Prepare, request)
	return TxID(request.GetId()), err
}

// Commit publishes a half-message, exactly once. Committing again succeeds, and after a rollback it is [ErrConflict].
// [ErrParked] means that it is committed, but had nowhere to go.
func (c *Conn) Commit(ctx context.Context, id TxID) error {
	response, err := call(ctx, c, idempotent, (*link).Commit, &api.CommitRequest{Id: string(id)})
	if response.GetParked() {
		return failf(ErrParked, "transaction %q is committed, but no queue would receive its message, so it is parked; "+
			"bind a queue, then retry the parked message", id)
	}
	return err
}

// Rollback discards a half-message. Rolling back again succeeds, and after a commit it is [ErrConflict].
func (c *Conn) Rollback(ctx context.Context, id TxID) error {
	_, err := call(ctx, c, idempotent, (*link).Rollback, &api.RollbackRequest{Id: string(id)})
	return err
}

// Transactions lists, by id, the undecided half-messages that the user may decide.
func (c *Conn) Transactions(ctx context.Context) ([]Transaction, error) {
	all, err := allPages(func(after string) ([]*api.Transaction, error) {
		response, err := call(ctx, c, readOnly, (*link).ListTransactions, &api.ListTransactionsRequest{After: after})
		return response.GetTransactions(), err
	})
	return lists.Map(all, transactionFromAPI), err
}

func transactionFromAPI(t *api.Transaction) Transaction {
	return Transaction{
		ID:         TxID(t.GetId()),
		Group:      t.GetGroup(),
		Messages:   int(t.GetMessages()),
		Exchange:   t.GetExchange(),
		Key:        t.GetKey(),
		PreparedAt: t.GetPreparedAt().AsTime(),
		Checks:     int(t.GetChecks()),
	}
}
