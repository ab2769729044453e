package server_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestABatchThatFansOutFarIsAnsweredAsOne(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 1), testContext(t)
	conn, broker := dial(t, c.URL()), stub(t, c.GRPCAddress(0))
	fanout := must.Get(conn.DeclareExchange(ctx, "all", client.Fanout))(t)
	for i := range 110 {
		must.Succeed(t, must.Get(conn.DeclareQueue(ctx, fmt.Sprint(i)))(t).Bind(ctx, "all", ""))
	}
	everywhere, nowhere := &api.PublishRequest{Exchange: "all", Message: &api.Message{}}, &api.PublishRequest{Queue: "missing", Message: &api.Message{}}
	batch := &api.PublishBatchRequest{Publishes: slices.Repeat([]*api.PublishRequest{everywhere}, 4000), Sequence: &api.Sequence{Publisher: "p", First: 1}}
	batch.Publishes[5], batch.Publishes[2000], batch.Publishes[3999] = nowhere, nowhere, nowhere
	for range 2 { // A repeat stores nothing, and has the same answer.
		var refused []uint32
		for _, refusal := range must.Get(broker.PublishBatch(ctx, batch))(t).GetRefusals() {
			refused = append(refused, refusal.GetIndex())
		}
		if !slices.Equal(refused, []uint32{5, 2000, 3999}) {
			t.Errorf("the refusals are of %v", refused)
		}
	}

	together := func() *client.Atomic {
		commit := conn.Atomic()
		for range 9500 {
			commit.Publish(fanout.Key(""), nil)
		}
		return commit
	}
	_, err := together().Prepare(ctx, "billing")
	for _, err := range []error{err, together().Commit(ctx)} {
		if !errors.Is(err, client.ErrTooLarge) {
			t.Errorf("a million copies at once give %v", err)
		}
	}
	must.Succeed(t, fanout.Publish(ctx, "", nil))
	if info := must.Get(conn.Queue("109").Info(ctx))(t); info.Ready != 3998 {
		t.Errorf("a queue has %d messages, want 3998", info.Ready)
	}
}
