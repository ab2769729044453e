package rocketmq_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

// The test is here, where there is a client for every protocol.
func TestTraceContextCrossesEveryProtocol(t *testing.T) {
	t.Parallel()
	trace := []string{
		"traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "tracestate", "shop=a1,bank=b:2", "baggage", "user=Zo%C3%AB;p=1, tier=gold",
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cluster := proctest.StartCluster(t, 1)
	conn, p := dial(t, cluster.URL()), connect(t, cluster.RocketMQAddress(0))
	ch, tx := amqpChannel(t, cluster.AMQPURL(0)), amqpChannel(t, cluster.AMQPURL(0))
	check(t, tx.Tx())
	channel := must(grpc.NewClient(cluster.GRPCAddress(0), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))(t)
	t.Cleanup(func() { _ = channel.Close() })
	stub := api.NewBrokerClient(channel)
	call := metadata.AppendToOutgoingContext(ctx, append(slices.Clone(trace), api.AuthorizationKey, "Basic "+base64.StdEncoding.EncodeToString([]byte("guest:guest")))...)

	var options []client.PublishOption
	var prepared []client.PrepareOption
	headers := amqp.Table{}
	for pair := range slices.Chunk(trace, 2) {
		option := client.Header(pair[0], client.Text(pair[1]))
		options, prepared, headers[pair[0]] = append(options, option), append(prepared, option), pair[1]
	}
	delayed := maps.Clone(headers)
	delayed["x-deliver-after"] = 1
	bare := func(to, body string) *api.PublishRequest {
		return &api.PublishRequest{Queue: to, Message: &api.Message{Body: []byte(body)}}
	}

	publishers := map[string]func(to, body string){
		"gRPC": func(to, body string) { check(t, conn.Queue(to).Publish(ctx, []byte(body), options...)) },
		"gRPC delayed": func(to, body string) {
			check(t, conn.Queue(to).Publish(ctx, []byte(body), append(options, client.Delay(time.Millisecond))...))
		},
		"gRPC half": func(to, body string) {
			check(t, conn.Commit(ctx, must(conn.Queue(to).Prepare(ctx, "group", []byte(body), prepared...))(t)))
		},
		"gRPC atomic": func(to, body string) {
			atomic := conn.Atomic()
			atomic.Publish(conn.Queue(to), []byte(body), options...)
			check(t, atomic.Commit(ctx))
		},
		"a call's": func(to, body string) { must(stub.Publish(call, bare(to, body)))(t) },
		"a batch's": func(to, body string) {
			request := bare(to, body)
			request.Delay = durationpb.New(time.Millisecond)
			must(stub.PublishBatch(call, &api.PublishBatchRequest{Publishes: []*api.PublishRequest{request}}))(t)
		},
		"a stream's": func(to, body string) {
			stream := must(stub.PublishStream(call))(t)
			check(t, stream.Send(&api.PublishStreamRequest{Publishes: []*api.PublishRequest{bare(to, body)}}))
			must(stream.Recv())(t)
		},
		"AMQP": func(to, body string) {
			check(t, ch.Publish("", to, false, false, amqp.Publishing{Headers: headers, Body: []byte(body)}))
		},
		"AMQP delayed": func(to, body string) {
			check(t, ch.Publish("", to, false, false, amqp.Publishing{Headers: delayed, Body: []byte(body)}))
		},
		"AMQP tx": func(to, body string) {
			check(t, tx.Publish("", to, false, false, amqp.Publishing{Headers: headers, Body: []byte(body)}))
			check(t, tx.TxCommit())
		},
	}
	publishers["an HTTP request's"] = func(to, body string) {
		url := "http://guest:guest@" + cluster.HTTPAddress(0) + "/api/exchanges/%2F/amq.default/publish"
		post := must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"routing_key":%q,"payload":%q}`, to, body))))(t)
		for pair := range slices.Chunk(append(trace, "Content-Type", "application/json"), 2) {
			post.Header.Set(pair[0], pair[1])
		}
		response, err := http.DefaultClient.Do(post)
		if check(t, err); response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("the HTTP publish gave %s", response.Status)
		}
	}
	toQueues := slices.Sorted(maps.Keys(publishers))
	publishers["RocketMQ"] = func(to, body string) { p.expect(0, send(to, body, trace...)) }
	publishers["RocketMQ delayed"] = func(to, body string) { p.expect(0, send(to, body, append(trace, "TIMER_DELAY_MS", "1")...)) }
	publishers["RocketMQ half"] = func(to, body string) {
		half := p.expect(0, send(to, body, append(trace, "TRAN_MSG", "true", "PGROUP", "group")...))
		p.expect(0, request(37, "commitLogOffset", half.locator(), "commitOrRollback", "8"))
	}
	toStreams := slices.Sorted(maps.Keys(publishers))

	must(conn.DeclareStream(ctx, "stream"))(t)
	must(conn.DeclareStream(ctx, "dead"))(t)
	queue := must(conn.DeclareQueue(ctx, "queue", client.DeadLetterQueue("dead"), client.RetryDelay(time.Millisecond)))(t)
	for name, publish := range publishers {
		if publish("stream", name); slices.Contains(toQueues, name) {
			publish("queue", name)
		}
	}

	traced := map[string][]string{} // The bodies that came with the whole context, by where they were read.
	note := func(where, body string, has func(name, value string) bool) {
		for pair := range slices.Chunk(trace, 2) {
			if !has(pair[0], pair[1]) {
				body += " without " + pair[0]
			}
		}
		traced[where] = append(traced[where], body)
	}
	noteGRPC := func(where string, m *client.Message) {
		note(where, string(m.Body), func(name, value string) bool { return m.Headers[name].Equal(client.Text(value)) })
	}
	noteAMQP := func(where string, d amqp.Delivery) {
		note(where, string(d.Body), func(name, value string) bool { return d.Headers[name] == value })
	}
	expect := func(where string, want []string) {
		equal(t, where, fmt.Sprintf("%q", slices.Sorted(slices.Values(traced[where]))), fmt.Sprintf("%q", want))
	}

	proctest.Await(t, "the delays are over", func() bool { return must(queue.Info(ctx))(t).Ready == len(toQueues) })
	var taken []*client.Delivery
	for range toQueues {
		taken = append(taken, must(queue.Get(ctx))(t))
	}
	for _, d := range taken {
		noteGRPC("a queue over gRPC", &d.Message)
		check(t, d.Retry(ctx))
	}
	retried := must(ch.Consume("queue", "", false, false, false, false, nil))(t)
	for range toQueues {
		d := <-retried
		noteAMQP("its retries over AMQP", d)
		check(t, d.Reject(false))
	}
	expect("a queue over gRPC", toQueues)
	expect("its retries over AMQP", toQueues)

	check(t, ch.Qos(100, 0, false))
	for _, source := range []struct {
		stream, sendBack string // The delay level with which RocketMQ's client then fails each message.
		want             []string
	}{{"dead", "", toQueues}, {"stream", "1", toStreams}, {"%RETRY%group", "-1", toStreams}, {"%DLQ%group", "", toStreams}} {
		for where := source.stream + " over RocketMQ"; len(traced[where]) < len(source.want); {
			for _, r := range p.expect(0, pull(source.stream, len(traced[where]))).records(t) {
				note(where, r.body, func(name, value string) bool { return r.properties[name] == value })
				if source.sendBack != "" {
					p.expect(0, request(36, "offset", fmt.Sprint(r.fixed.Locator), "group", "group", "delayLevel", source.sendBack, "maxReconsumeTimes", "16"))
				}
			}
		}
		reading, stop := context.WithCancel(ctx)
		check(t, conn.Stream(source.stream).Read(reading, func(_ context.Context, r *client.Record) error {
			where := source.stream + " over gRPC"
			if noteGRPC(where, &r.Message); len(traced[where]) == len(source.want) {
				stop()
			}
			return nil
		}))
		stop()
		deliveries := must(ch.Consume(source.stream, "", false, false, false, false, amqp.Table{"x-stream-offset": "first"}))(t)
		for range source.want {
			noteAMQP(source.stream+" over AMQP", <-deliveries)
		}
		for _, protocol := range []string{"gRPC", "AMQP", "RocketMQ"} {
			expect(source.stream+" over "+protocol, source.want)
		}
	}
}
