package server_test

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// losses are the ways in which a node goes.
var losses = map[string]func(*proctest.Cluster, int){
	"killed": (*proctest.Cluster).Kill, "frozen": (*proctest.Cluster).Freeze, "stopped": (*proctest.Cluster).Stop,
}

func toQ(body string) *api.PublishRequest {
	return &api.PublishRequest{Queue: "q", Message: &api.Message{Body: []byte(body)}}
}

func TestClientsOfSurvivingNodesSeeNoErrorDuplicateOrReordering(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			c, ctx := proctest.StartCluster(t, 3), testContext(t)
			leader := c.Leader()
			producer, consumer := stub(t, c.GRPCAddress((leader+1)%3)), stub(t, c.GRPCAddress((leader+2)%3))
			must.Get(producer.DeclareQueue(ctx, &api.DeclareQueueRequest{Name: "q"}))(t)
			deliveries := subscribe(ctx, t, consumer, &api.Subscribe{Queue: "q", AutoAck: true})
			publishes := must.Get(producer.PublishStream(ctx))(t)

			// A window of unanswered batches stays open across the loss.
			const window, total = 40, 1500
			var got []string
			for sent := 0; sent < total+window; sent++ {
				if sent == total/2 {
					lose(c, leader)
				}
				if sent < total {
					must.Succeed(t, publishes.Send(&api.PublishStreamRequest{Publishes: []*api.PublishRequest{toQ(numbered("m", sent))}}))
				}
				if sent >= window {
					if refusals := must.Get(publishes.Recv())(t).GetRefusals(); len(refusals) > 0 {
						t.Fatal(refusals)
					}
				}
			}
			must.Get(producer.Publish(ctx, toQ("end")))(t)
			for len(got) == 0 || got[len(got)-1] != "end" {
				for _, d := range must.Get(deliveries.Recv())(t).GetDeliveries() {
					got = append(got, string(d.GetMessage().GetBody()))
				}
			}
			sameMessages(t, got, append(sequence("m", total), "end"))
			if log := c.Log(leader); name == "stopped" && !strings.Contains(log, "handed over leadership") {
				t.Error("the leader stopped without handing over")
			}
		})
	}
}

func TestADeadNodesDeliveriesReturnInOrderAndMarked(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	doomed := (c.Leader() + 1) % 3
	survivor := stub(t, c.GRPCAddress((doomed+1)%3))
	must.Get(survivor.DeclareQueue(ctx, &api.DeclareQueueRequest{Name: "q"}))(t)
	subscribe(ctx, t, stub(t, c.GRPCAddress(doomed)), &api.Subscribe{Queue: "q", Prefetch: 2})
	for _, body := range []string{"a", "b", "c"} {
		must.Get(survivor.Publish(ctx, toQ(body)))(t)
	}
	c.Kill(doomed)
	proctest.Await(t, "the deliveries have returned", func() bool {
		return must.Get(survivor.GetQueue(ctx, &api.GetQueueRequest{Name: "q"}))(t).GetQueue().GetReady() == 3
	})
	var got string
	for _, d := range must.Get(survivor.Get(ctx, &api.GetRequest{Queue: "q", Limit: 3}))(t).GetDeliveries() {
		got += string(d.GetMessage().GetBody()) + strings.Repeat("*", int(d.GetRedeliveries()))
	}
	if got != "a*b*c" {
		t.Errorf("got %q, want a and b marked, then c", got)
	}
}

func TestANodeWithoutAMajorityConfirmsNothingAndSendsClientsAway(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	alone := c.Leader()
	broker := stub(t, c.GRPCAddress(alone))
	must.Get(broker.DeclareQueue(ctx, &api.DeclareQueueRequest{Name: "q"}))(t)
	deliveries := subscribe(ctx, t, broker, &api.Subscribe{Queue: "q"})
	c.Kill((alone + 1) % 3)
	c.Kill((alone + 2) % 3)

	_, err := broker.Publish(ctx, toQ("in doubt"))
	if details := status.Convert(err).Details(); len(details) != 1 || details[0].(*api.Error).GetCode() != api.ErrorCode_ERROR_CODE_OUTCOME_UNKNOWN {
		t.Errorf("a publish without a majority gave %v, want an unknown outcome", err)
	}
	if _, err := deliveries.Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("the consumer got %v, want to be sent away", err)
	}
	for path, want := range map[string]int{"/livez": http.StatusOK, "/readyz": http.StatusServiceUnavailable, "/api/cluster": http.StatusOK} {
		if got, body := c.Get(alone, path); got != want {
			t.Errorf("%s gave %d %s, want %d", path, got, body, want)
		}
	}

	c.StartAll()
	must.Get(broker.Publish(ctx, toQ("back")))(t)
}

func TestAThawedLeaderEndsNobodyElsesSession(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	frozen := c.Leader()
	survivor := stub(t, c.GRPCAddress((frozen+1)%3))
	must.Get(survivor.DeclareQueue(ctx, &api.DeclareQueueRequest{Name: "q"}))(t)
	deliveries := subscribe(ctx, t, survivor, &api.Subscribe{Queue: "q"})
	stale := subscribe(ctx, t, stub(t, c.GRPCAddress(frozen)), &api.Subscribe{Queue: "q"})

	c.Freeze(frozen)
	proctest.Await(t, "the frozen node's consumer has been expired", func() bool {
		return must.Get(survivor.GetQueue(ctx, &api.GetQueueRequest{Name: "q"}))(t).GetQueue().GetConsumers() == 1
	})
	c.Thaw(frozen)
	if _, err := stale.Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("the expired consumer got %v, want to be sent away", err)
	}
	c.AwaitReady(frozen)
	must.Get(stub(t, c.GRPCAddress(frozen)).Publish(ctx, toQ("after")))(t)
	if got := must.Get(deliveries.Recv())(t).GetDeliveries(); string(got[0].GetMessage().GetBody()) != "after" {
		t.Errorf("got %v", got)
	}
}
