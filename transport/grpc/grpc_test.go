package grpc_test

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/ferrytest"
)

// A door is plain stubs on a fresh broker that has a queue "q".
type door struct {
	*testing.T
	api.BrokerClient
	conn  *grpc.ClientConn
	guest context.Context
}

func open(t *testing.T) door {
	d := door{T: t}
	address, err := url.Parse(ferrytest.Start(t))
	d.check(err)
	d.conn, err = grpc.NewClient(address.Host, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(api.MaxRequestBytes)))
	d.check(err)
	t.Cleanup(func() { d.check(d.conn.Close()) })
	d.BrokerClient, d.guest = api.NewBrokerClient(d.conn), d.as("guest:guest")
	_, err = d.DeclareQueue(d.guest, &api.DeclareQueueRequest{Name: "q"})
	d.check(err)
	return d
}

func (d door) as(login string) context.Context {
	ctx, cancel := context.WithTimeout(d.Context(), time.Minute)
	d.Cleanup(cancel)
	return metadata.AppendToOutgoingContext(ctx, api.AuthorizationKey, "Basic "+base64.StdEncoding.EncodeToString([]byte(login)))
}

func (d door) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d door) queue() *api.Queue {
	d.Helper()
	got, err := d.GetQueue(d.guest, &api.GetQueueRequest{Name: "q"})
	d.check(err)
	return got.GetQueue()
}

func refusalOf(err error) *api.Error {
	for _, detail := range status.Convert(err).Details() {
		if refusal, ok := detail.(*api.Error); ok {
			return refusal
		}
	}
	return nil
}

func text(queue, body string) *api.PublishRequest {
	return &api.PublishRequest{Queue: queue, Message: &api.Message{Body: []byte(body)}}
}

func TestEveryMethodNeedsALogin(t *testing.T) {
	d := open(t)
	var methods []string
	for _, service := range []grpc.ServiceDesc{api.Broker_ServiceDesc, api.Admin_ServiceDesc, api.Streams_ServiceDesc, api.Clients_ServiceDesc} {
		for _, method := range service.Methods {
			methods = append(methods, "/"+service.ServiceName+"/"+method.MethodName)
		}
		for _, method := range service.Streams {
			methods = append(methods, "/"+service.ServiceName+"/"+method.StreamName)
		}
	}
	for _, method := range methods {
		for name, ctx := range map[string]context.Context{"no login": t.Context(), "a wrong password": d.as("guest:wrong")} {
			if err := d.conn.Invoke(ctx, method, &emptypb.Empty{}, &emptypb.Empty{}); status.Code(err) != codes.Unauthenticated {
				t.Errorf("%s with %s gave %v", method, name, err)
			}
		}
	}
}

func TestHealthAndReflectionAreServed(t *testing.T) {
	d := open(t)
	watch, err := healthpb.NewHealthClient(d.conn).Watch(d.as(""), &healthpb.HealthCheckRequest{Service: "ferry.v1.Broker"})
	d.check(err)
	for health := new(healthpb.HealthCheckResponse); health.GetStatus() != healthpb.HealthCheckResponse_SERVING; d.check(err) {
		health, err = watch.Recv()
	}
	reflection, err := reflectionpb.NewServerReflectionClient(d.conn).ServerReflectionInfo(t.Context())
	d.check(err)
	d.check(reflection.Send(&reflectionpb.ServerReflectionRequest{
		MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "ferry.v1.Broker.Publish"},
	}))
	described, err := reflection.Recv()
	if d.check(err); len(described.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
		t.Errorf("reflection gave %v", described)
	}
}

func nested(depth int) map[string]*api.Value {
	if depth == 1 {
		return map[string]*api.Value{"leaf": {}}
	}
	return map[string]*api.Value{"in": {Kind: &api.Value_Table{Table: &api.Table{Fields: nested(depth - 1)}}}}
}

func TestAMessageAtEveryLimitArrivesWhole(t *testing.T) {
	d := open(t)
	sent := &api.Message{
		Body: slices.Repeat([]byte{1, 2, 3, 255}, 4<<20), Id: strings.Repeat("i", 255), ContentType: "a/b", CorrelationId: "c", ReplyTo: "r",
		Headers: map[string]*api.Value{
			"text":  {Kind: &api.Value_Text{Text: strings.Repeat("ü", 60_000)}},
			"int":   {Kind: &api.Value_Int{Int: -1 << 63}},
			"float": {Kind: &api.Value_Float{Float: 0.1}},
			"bool":  {Kind: &api.Value_Bool{Bool: true}},
			"bytes": {Kind: &api.Value_Bytes{Bytes: []byte{0, 255}}},
			"time":  {Kind: &api.Value_Time{Time: timestamppb.New(time.UnixMilli(1234567890123))}},
			"list":  {Kind: &api.Value_List{List: &api.List{Values: []*api.Value{{}, {Kind: &api.Value_Bool{}}}}}},
			"deep":  {Kind: &api.Value_Table{Table: &api.Table{Fields: nested(15)}}},
		},
	}
	_, err := d.Publish(d.guest, &api.PublishRequest{Queue: "q", Message: sent})
	d.check(err)
	got, err := d.Get(d.guest, &api.GetRequest{Queue: "q"})
	if d.check(err); !proto.Equal(got.GetDeliveries()[0].GetMessage(), sent) {
		t.Error("the message changed on its way")
	}
}

func TestABadMessageIsRefusedAndSparesItsNeighbours(t *testing.T) {
	const invalid, tooLarge = api.ErrorCode_ERROR_CODE_INVALID, api.ErrorCode_ERROR_CODE_TOO_LARGE
	d := open(t)
	hugeHeader := map[string]*api.Value{"h": {Kind: &api.Value_Bytes{Bytes: make([]byte, 128<<10)}}}
	badTime := map[string]*api.Value{"t": {Kind: &api.Value_Time{Time: &timestamppb.Timestamp{Seconds: time.Now().UnixMilli()}}}}
	cases := []struct {
		request *api.PublishRequest
		code    api.ErrorCode
		text    string
	}{
		{&api.PublishRequest{}, invalid, "no queue and no exchange"},
		{&api.PublishRequest{Queue: "q", Exchange: "amq.direct"}, invalid, "both a queue and an exchange"},
		{&api.PublishRequest{Queue: "q", Delay: durationpb.New(-time.Second)}, invalid, "negative"},
		{&api.PublishRequest{Queue: "q", Delay: durationpb.New(time.Second), DeliverAt: timestamppb.Now()}, invalid, "both a delay and a time"},
		{&api.PublishRequest{Queue: "q", DeliverAt: &timestamppb.Timestamp{Seconds: time.Now().UnixMilli()}}, invalid, "not milliseconds"},
		{&api.PublishRequest{Queue: "q", Message: &api.Message{Headers: badTime}}, invalid, "a header is not a valid timestamp"},
		{&api.PublishRequest{Queue: "q", Delay: durationpb.New(367 * 24 * time.Hour)}, tooLarge, "366 days"},
		{&api.PublishRequest{Queue: "q", Delay: &durationpb.Duration{Seconds: 1 << 62}}, tooLarge, "366 days"},
		{&api.PublishRequest{Queue: "q", DeliverAt: timestamppb.New(time.Now().AddDate(2, 0, 0))}, tooLarge, "366 days"},
		{&api.PublishRequest{Queue: "q", Message: &api.Message{Body: make([]byte, 16<<20+1)}}, tooLarge, "16 MiB"},
		{&api.PublishRequest{Queue: "q", Message: &api.Message{Headers: hugeHeader}}, tooLarge, "128 KiB"},
		{&api.PublishRequest{Queue: "q", Message: &api.Message{Headers: nested(17)}}, tooLarge, "16 deep"},
		{&api.PublishRequest{Exchange: "amq.topic", Key: strings.Repeat("k", 256)}, tooLarge, "255"},
		{&api.PublishRequest{Exchange: "missing"}, api.ErrorCode_ERROR_CODE_NOT_FOUND, `exchange "missing"`},
		{&api.PublishRequest{Queue: "missing"}, api.ErrorCode_ERROR_CODE_UNROUTABLE, `queue "missing"`},
	}
	for _, c := range cases {
		_, single := d.Publish(d.guest, c.request)
		_, half := d.Prepare(d.guest, &api.PrepareRequest{Group: "g", Publishes: []*api.PublishRequest{c.request}})
		batch, err := d.PublishBatch(d.guest, &api.PublishBatchRequest{Publishes: []*api.PublishRequest{text("q", "a"), c.request, text("q", "b")}})
		if d.check(err); len(batch.GetRefusals()) != 1 || batch.GetRefusals()[0].GetIndex() != 1 {
			t.Fatalf("%s: the batch's refusals are %v", c.text, batch.GetRefusals())
		}
		for _, got := range []*api.Error{refusalOf(single), refusalOf(half), batch.GetRefusals()[0].GetError()} {
			if got.GetCode() != c.code || !strings.Contains(got.GetMessage(), c.text) {
				t.Errorf("got %v, want %v with %q", got, c.code, c.text)
			}
		}
	}
	if got := d.queue().GetReady(); got != uint64(2*len(cases)) {
		t.Errorf("%d messages are stored, want the %d good ones", got, 2*len(cases))
	}
}

func TestARequestOfTooManyPartsIsRefusedBeforeItIsDecoded(t *testing.T) {
	d := open(t)
	// Two bytes each on the wire, and a hundred times that in memory.
	flood := &api.PublishBatchRequest{Publishes: slices.Repeat([]*api.PublishRequest{{}}, 2_000_000)}
	if _, err := d.PublishBatch(d.guest, flood); err == nil || !strings.Contains(err.Error(), "parts") {
		t.Errorf("got %v", err)
	}
	flood.Publishes = flood.Publishes[:10_001]
	if _, err := d.PublishBatch(d.guest, flood); refusalOf(err).GetCode() != api.ErrorCode_ERROR_CODE_TOO_LARGE {
		t.Errorf("got %v", err)
	}
}

func TestAResentBatchIsStoredOnceAndAnsweredAlike(t *testing.T) {
	d := open(t)
	batch := &api.PublishBatchRequest{
		Publishes: []*api.PublishRequest{text("q", "a"), text("later", "b"), {}, text("q", "c")},
		Sequence:  &api.Sequence{Publisher: "p", First: 1},
	}
	first, err := d.PublishBatch(d.guest, batch)
	d.check(err)
	_, err = d.DeclareQueue(d.guest, &api.DeclareQueueRequest{Name: "later"})
	d.check(err)
	second, err := d.PublishBatch(d.guest, batch)
	if d.check(err); len(first.GetRefusals()) != 2 || !proto.Equal(first, second) || d.queue().GetReady() != 2 {
		t.Errorf("got %v, then %v, and the queue is %v", first, second, d.queue())
	}
}

func (d door) subscribe(request *api.Subscribe) (stream api.Broker_ConsumeClient, consumer uint64) {
	d.Helper()
	stream, err := d.Consume(d.guest)
	d.check(err)
	d.check(stream.Send(&api.ConsumeRequest{Request: &api.ConsumeRequest_Subscribe{Subscribe: request}}))
	started, err := stream.Recv()
	d.check(err)
	return stream, started.GetConsumer()
}

func TestAConsumerThatClosesItsSideAtOnceSettlesByUnaryCalls(t *testing.T) {
	d := open(t)
	stream, consumer := d.subscribe(&api.Subscribe{Queue: "q", Prefetch: 1})
	d.check(stream.CloseSend())
	for _, body := range []string{"a", "b"} {
		_, err := d.Publish(d.guest, text("q", body))
		d.check(err)
		got, err := stream.Recv()
		if d.check(err); string(got.GetDeliveries()[0].GetMessage().GetBody()) != body {
			t.Errorf("got %v, want %s", got, body)
		}
		_, err = d.Settle(d.guest, &api.SettleRequest{Consumer: consumer, Settlement: &api.Settlement{Ack: []uint64{got.GetDeliveries()[0].GetTag()}}})
		d.check(err)
	}
	_, err := d.DeleteQueue(d.guest, &api.DeleteQueueRequest{Name: "q", IfEmpty: true})
	d.check(err)
	if _, err := stream.Recv(); status.Code(err) != codes.NotFound {
		t.Errorf("after the queue was deleted, the consumer got %v", err)
	}
}

func TestAStoppedConsumerEndsOnceItsSettlementsAreStored(t *testing.T) {
	d := open(t)
	_, err := d.PublishBatch(d.guest, &api.PublishBatchRequest{Publishes: []*api.PublishRequest{text("q", "a"), text("q", "b"), text("q", "c")}})
	d.check(err)
	stream, _ := d.subscribe(&api.Subscribe{Queue: "q", Prefetch: 2})
	d.check(stream.Send(&api.ConsumeRequest{Request: &api.ConsumeRequest_Stop{Stop: &api.Stop{}}}))
	for response := new(api.ConsumeResponse); !response.GetStopped(); d.check(err) {
		response, err = stream.Recv()
	}
	d.check(stream.Send(&api.ConsumeRequest{Request: &api.ConsumeRequest_Settle{Settle: &api.Settlement{Ack: []uint64{1}}}}))
	d.check(stream.CloseSend())
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Fatalf("the call ended with %v", err)
	}
	if q := d.queue(); q.GetReady() != 2 || q.GetUnacked() != 0 || q.GetConsumers() != 0 {
		t.Errorf("the queue is %v, want two ready and nothing else", q)
	}
}

func TestAStalledConsumerHoldsBackOnlyItself(t *testing.T) {
	d := open(t)
	d.subscribe(&api.Subscribe{Queue: "q", Prefetch: 100, AutoAck: true}) // It never reads again.
	reader, _ := d.subscribe(&api.Subscribe{Queue: "q", AutoAck: true})
	const total = 1000
	for range total / 10 {
		_, err := d.PublishBatch(d.guest, &api.PublishBatchRequest{Publishes: slices.Repeat([]*api.PublishRequest{text("q", strings.Repeat("x", 20_000))}, 10)})
		d.check(err)
	}
	for received := 0; d.queue().GetReady() > 0 || received == 0; {
		response, err := reader.Recv()
		d.check(err)
		received += len(response.GetDeliveries())
	}
}
