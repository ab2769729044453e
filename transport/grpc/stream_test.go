package grpc_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
)

// addBob returns the login of a new user who may do anything in the virtual host.
func (d door) addBob(password string) context.Context {
	d.Helper()
	admin := api.NewAdminClient(d.conn)
	_, err := admin.CreateUser(d.guest, &api.CreateUserRequest{Name: "bob", Password: password})
	d.check(err)
	_, err = admin.Grant(d.guest, &api.GrantRequest{User: "bob", Permissions: &api.Permissions{Vhost: "/", Configure: ".*", Write: ".*", Read: ".*"}})
	d.check(err)
	return d.as("bob:" + password)
}

func (d door) deleteBob() {
	d.Helper()
	_, err := api.NewAdminClient(d.conn).DeleteUser(d.guest, &api.DeleteUserRequest{Name: "bob"})
	d.check(err)
}

func TestAStreamAnswersTheBatchesBehindOneThatIsRefused(t *testing.T) {
	d := open(t)
	stream, err := d.PublishStream(d.guest)
	d.check(err)
	// The first batch has overtaken the second, and is refused for the gap.
	two := []*api.PublishRequest{text("q", "a"), text("q", "b")}
	for _, first := range []uint64{3, 1, 3} {
		d.check(stream.Send(&api.PublishStreamRequest{Publishes: two, Sequence: &api.Sequence{Publisher: "p", First: first}}))
	}
	for i, want := range []int{2, 0, 0} {
		response, err := stream.Recv()
		if d.check(err); len(response.GetRefusals()) != want {
			t.Errorf("batch %d has the refusals %v, want %d", i, response.GetRefusals(), want)
		}
	}
	if got := d.queue().GetReady(); got != 4 {
		t.Errorf("%d messages are stored, want 4", got)
	}
}

func TestADeletedUsersStreamStaysDeadWhenTheNameIsUsedAgain(t *testing.T) {
	d := open(t)
	stream, err := d.PublishStream(d.addBob("old"))
	d.check(err)
	batch := &api.PublishStreamRequest{Publishes: []*api.PublishRequest{text("q", "a")}}
	d.check(stream.Send(batch))
	_, err = stream.Recv()
	d.check(err)

	d.deleteBob()
	d.addBob("new")
	d.check(stream.Send(batch))
	if _, err := stream.Recv(); err == nil || d.queue().GetReady() != 1 {
		t.Errorf("the old login got %v, and the queue is %v", err, d.queue())
	}
}

func TestAnEndedConsumerGetsOnlyWhatWasAlreadyOnItsWay(t *testing.T) {
	d := open(t)
	const total = 40
	_, err := d.PublishBatch(d.guest, &api.PublishBatchRequest{Publishes: slices.Repeat([]*api.PublishRequest{text("q", strings.Repeat("x", 400_000))}, total)})
	d.check(err)
	stream, _ := d.slowly(d.addBob("secret")).subscribe(&api.Subscribe{Queue: "q"})

	d.deleteBob()
	received := 0
	for response, err := stream.Recv(); err == nil; response, err = stream.Recv() {
		received += len(response.GetDeliveries())
	}
	if received > 4 || d.queue().GetReady() != total {
		t.Errorf("the deleted user received %d of %d messages, and the queue is %v", received, total, d.queue())
	}
}

func TestAReminderOvertakesTheDeliveriesThatWaitOnTheNode(t *testing.T) {
	d := open(t)
	const total = 40
	_, err := d.UpdateQueue(d.guest, &api.UpdateQueueRequest{Name: "q", Set: &api.Settings{ConsumerTimeout: durationpb.New(6 * time.Second)}})
	d.check(err)
	_, err = d.PublishBatch(d.guest, &api.PublishBatchRequest{Publishes: slices.Repeat([]*api.PublishRequest{text("q", strings.Repeat("x", 400_000))}, total+1)})
	d.check(err)
	stream, _ := d.slowly(d.guest).subscribe(&api.Subscribe{Queue: "q", Prefetch: total})

	// Once a later consumer has been reminded, so has the slow one.
	later, _ := d.subscribe(&api.Subscribe{Queue: "q"})
	deliveriesBeforeReminder := func(stream api.Broker_ConsumeClient) (count int) {
		for {
			response, err := stream.Recv()
			if d.check(err); response.GetExtendSoon() {
				return count
			}
			count += len(response.GetDeliveries())
		}
	}
	deliveriesBeforeReminder(later)
	if got := deliveriesBeforeReminder(stream); got > 4 {
		t.Errorf("the reminder came behind %d of %d messages", got, total)
	}
}

// slowly returns a door whose small, fixed windows keep on the node what its caller has not read.
func (d door) slowly(login context.Context) door {
	d.Helper()
	slow, err := grpc.NewClient(d.conn.Target(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	d.check(err)
	d.Cleanup(func() { d.check(slow.Close()) })
	return door{T: d.T, BrokerClient: api.NewBrokerClient(slow), guest: login}
}

func TestAStreamCannotEscapeALimitOnAnotherVirtualHostsConnection(t *testing.T) {
	d := open(t)
	connection, err := d.Connect(metadata.AppendToOutgoingContext(d.guest, api.VHostKey, "elsewhere"), &api.ConnectRequest{})
	d.check(err)
	opened, err := connection.Recv()
	d.check(err)
	stream, err := d.Consume(metadata.AppendToOutgoingContext(d.guest, api.ConnectionKey, fmt.Sprint(opened.GetConnection())))
	d.check(err)
	d.check(stream.Send(&api.ConsumeRequest{Request: &api.ConsumeRequest_Subscribe{Subscribe: &api.Subscribe{Queue: "q"}}}))
	if _, err := stream.Recv(); refusalOf(err).GetCode() != api.ErrorCode_ERROR_CODE_INVALID || !strings.Contains(err.Error(), `"elsewhere"`) {
		t.Errorf("got %v", err)
	}
}
