package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// A tenant is a user with a virtual host of the same name.
type tenant struct {
	admin                      client.Admin
	name, url, amqpURL, apiURL string
}

func newTenant(t *testing.T, c *proctest.Cluster, name string) tenant {
	ctx, admin := testContext(t), dial(t, c.URL()).Admin()
	must.Succeed(t, errors.Join(admin.CreateVHost(ctx, name), admin.CreateUser(ctx, name, "hunter2"),
		admin.Grant(ctx, name, client.Permissions{VHost: name, Configure: ".*", Write: ".*", Read: ".*"})))
	own := func(url string) string {
		return strings.TrimSuffix(strings.Replace(url, "guest:guest", name+":hunter2", 1), "/") + "/" + name
	}
	return tenant{admin, name, own(c.URL()), own(c.AMQPURL(0)), "http://" + name + ":hunter2@" + c.HTTPAddress(0) + "/api/"}
}

// request returns the status of a call to the management API, whose connection stays open for the next.
func (u tenant) request(t *testing.T, method, path string) int {
	t.Helper()
	response, err := http.DefaultClient.Do(must.Get(http.NewRequestWithContext(t.Context(), method, u.apiURL+path, nil))(t))
	must.Succeed(t, err)
	must.Get(io.ReadAll(response.Body))(t)
	must.Succeed(t, response.Body.Close())
	return response.StatusCode
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func wantReply(t *testing.T, err error, code int, text string) {
	t.Helper()
	if reply, ok := errors.AsType[*amqp.Error](err); !ok || reply.Code != code || !strings.Contains(reply.Reason, text) {
		t.Errorf("got %v, want %d with %q", err, code, text)
	}
}

func TestAccess(t *testing.T) {
	t.Parallel()
	c := proctest.StartCluster(t, 1)
	for name, test := range map[string]func(*testing.T, *proctest.Cluster, tenant){
		"revocation": testRevocation, "topics": testTopicPermissions, "limits": testLimits, "tags": testTags, "audit": testAudit, "storm": testLoginStorm,
	} {
		t.Run(name, func(t *testing.T) { test(t, c, newTenant(t, c, name)) })
	}
}

func testRevocation(t *testing.T, _ *proctest.Cluster, u tenant) {
	ctx, conn := testContext(t), dial(t, u.url)
	all := client.Permissions{VHost: u.name, Configure: ".*", Write: ".*", Read: ".*"}
	must.Get(conn.DeclareStream(ctx, "s"))(t)
	must.Get(conn.DeclareQueue(ctx, "purged"))(t)
	must.Succeed(t, u.admin.SetTags(ctx, u.name, client.Management))
	purge := func() int { return u.request(t, http.MethodDelete, "queues/"+u.name+"/purged/contents") }
	for _, step := range []struct {
		remove func() error
		want   error
		closes bool
	}{
		{func() error { return u.admin.Grant(ctx, u.name, client.Permissions{VHost: u.name}) }, client.ErrForbidden, false},
		{func() error { return u.admin.Revoke(ctx, u.name, u.name) }, client.ErrForbidden, true},
		{func() error { return u.admin.DeleteUser(ctx, u.name) }, client.ErrUnauthenticated, true},
	} {
		must.Succeed(t, u.admin.Grant(ctx, u.name, all))
		amqpConn, channel := amqpChannel(t, u.amqpURL)
		closed := amqpConn.NotifyClose(make(chan *amqp.Error, 1))
		must.Succeed(t, conn.Stream("s").Publish(ctx, []byte("record")))
		must.Succeed(t, conn.Queue("q").Publish(ctx, []byte("message")))

		var started, ended sync.WaitGroup
		for _, run := range []func(got func()) error{
			func(got func()) error {
				return conn.Queue("q").Consume(ctx, func(context.Context, *client.Message) error { got(); return nil })
			},
			func(got func()) error {
				return conn.Stream("s").Read(ctx, func(context.Context, *client.Record) error { got(); return nil }, client.FromFirst())
			},
			func(got func()) error {
				return conn.Stream("s").Group("g").Consume(ctx, func(context.Context, *client.Record) error { got(); return nil }, client.FromFirst())
			},
		} {
			started.Add(1)
			got := sync.OnceFunc(started.Done)
			ended.Go(func() {
				defer got()
				wantError(t, run(got), step.want)
			})
		}
		started.Wait()
		for _, source := range []string{"q", "s"} {
			consuming := must.Get(amqpConn.Channel())(t)
			must.Succeed(t, consuming.Qos(1, 0, false))
			deliveries := must.Get(consuming.Consume(source, "", false, false, false, false, nil))(t)
			ended.Go(func() {
				for open := true; open; {
					select {
					case _, open = <-deliveries:
					case <-ctx.Done():
						t.Errorf("the AMQP consumer of %s goes on", source)
						return
					}
				}
			})
		}

		before := purge()
		must.Succeed(t, step.remove())
		if after := purge(); before != http.StatusNoContent || after != http.StatusUnauthorized {
			t.Errorf("HTTP answered %d and then %d, want 204 and 401", before, after)
		}
		ended.Wait()
		wantError(t, conn.Queue("q").Publish(ctx, nil), step.want)
		if step.closes {
			wantReply(t, receive(t, "the close", closed), amqp.ConnectionForced, u.name)
		} else if publishAMQP(t, channel, nil).Wait() || amqpConn.IsClosed() {
			t.Error("an AMQP publisher without permission was confirmed, or lost more than its channel")
		}
	}
}

func testTopicPermissions(t *testing.T, _ *proctest.Cluster, u tenant) {
	ctx, topic := testContext(t), dial(t, u.url).Exchange("amq.topic")
	conn, channel := amqpChannel(t, u.amqpURL)
	must.Succeed(t, channel.QueueBind("q", "#", "amq.topic", false, nil))
	must.Succeed(t, topic.Publish(ctx, "other", nil))
	must.Succeed(t, u.admin.GrantTopic(ctx, u.name, client.TopicPermissions{VHost: u.name, Exchange: "amq.topic", Write: `^{username}\.`}))

	must.Succeed(t, topic.Publish(ctx, "topics.own", nil))
	wantError(t, topic.Publish(ctx, "other", nil), client.ErrForbidden)
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	must.Succeed(t, channel.Publish("amq.topic", "topics.own", false, false, amqp.Publishing{Headers: amqp.Table{"BCC": []any{"other"}}}))
	wantReply(t, receive(t, "the close", closed), amqp.AccessRefused, `write access to topic "other"`)
	wantReply(t, must.Get(conn.Channel())(t).QueueBind("q", "a", "amq.topic", false, nil), amqp.AccessRefused, `read access to topic "a"`)

	must.Succeed(t, u.admin.ClearTopic(ctx, u.name, u.name, ""))
	must.Succeed(t, topic.Publish(ctx, "other", nil))
	if got := must.Get(must.Get(conn.Channel())(t).QueueDeclarePassive("q", true, false, false, false, nil))(t).Messages; got != 3 {
		t.Errorf("the queue has %d messages, want 3", got)
	}
}

func testLimits(t *testing.T, _ *proctest.Cluster, u tenant) {
	ctx := testContext(t)
	must.Succeed(t, errors.Join(u.admin.LimitVHost(ctx, u.name, client.MaxConnections, 2), u.admin.LimitVHost(ctx, u.name, client.MaxQueues, 1),
		u.admin.LimitUser(ctx, u.name, client.MaxChannels, 2), u.admin.PutVHost(ctx, u.name, client.VHostMetadata{DefaultQueueType: "quorum"})))
	first, channel := amqpChannel(t, u.amqpURL)
	second, _ := amqpChannel(t, u.amqpURL)
	must.Get(channel.QueueDeclare("q", true, false, false, false, amqp.Table{"x-queue-type": "quorum"}))(t) // As it is by default.

	_, err := client.Dial(ctx, u.url)
	wantError(t, err, client.ErrTooLarge)
	_, err = amqp.Dial(u.amqpURL)
	wantReply(t, err, amqp.NotAllowed, "connection limit (2) is reached")
	_, err = channel.QueueDeclare("another", true, false, false, false, nil)
	wantReply(t, err, amqp.PreconditionFailed, "queue limit in vhost 'limits' (1) is reached")

	must.Get(first.Channel())(t) // In place of the one that was just closed.
	_, err = second.Channel()
	wantReply(t, err, amqp.NotAllowed, "maximum allowed user limit of (2)")
	must.Get(first.Channel())(t)
	dial(t, u.url)
}

func testTags(t *testing.T, _ *proctest.Cluster, u tenant) {
	ctx, own := testContext(t), dial(t, u.url).Admin()
	_, err := own.Cluster(ctx)
	wantError(t, err, client.ErrForbidden)
	_, err = own.PasswordHash(ctx, u.name)
	wantError(t, err, client.ErrForbidden)
	wantError(t, own.SetPasswordHash(ctx, u.name, client.PasswordHash{}), client.ErrForbidden)
	if seen := must.Get(own.VHosts(ctx))(t); len(seen) != 1 || seen[0].Name != u.name {
		t.Errorf("a user without tags sees %+v", seen)
	}
	must.Succeed(t, u.admin.SetTags(ctx, u.name, client.Monitoring))
	must.Get(own.Cluster(ctx))(t)
	if seen := must.Get(own.VHosts(ctx))(t); len(seen) < 2 {
		t.Errorf("a monitor sees only %+v", seen)
	}
	wantError(t, own.DeleteVHost(ctx, u.name), client.ErrForbidden)
}

func testAudit(t *testing.T, c *proctest.Cluster, u tenant) {
	ctx, before := testContext(t), len(c.Log(0))
	_, channel := amqpChannel(t, u.amqpURL)
	must.Get(channel.QueueDeclare("temporary", false, true, false, false, nil))(t)
	publishAMQP(t, channel, nil).Wait()
	for _, name := range []string{"temporary", "q", "q"} {
		must.Get(channel.QueuePurge(name, false))(t)
	}
	for _, name := range []string{"temporary", "q", "missing"} {
		must.Get(channel.QueueDelete(name, false, false, false))(t)
	}
	own := dial(t, u.url)
	wantError(t, own.Admin().DeleteUser(ctx, "guest"), client.ErrForbidden)
	stream := must.Get(own.DeclareStream(ctx, "s"))(t)
	must.Succeed(t, stream.Publish(ctx, nil))
	member, leave := context.WithCancel(ctx)
	defer leave()
	_ = stream.Group("g").Consume(member, func(context.Context, *client.Record) error { leave(); return nil }, client.FromFirst()) // Ended on purpose.
	must.Succeed(t, errors.Join(stream.Group("g").Delete(ctx), stream.Group("missing").Delete(ctx), u.admin.SetTags(ctx, u.name, client.Management)))
	u.request(t, http.MethodDelete, "queues/audit/s")
	dead := must.Get(own.DeclareQueue(ctx, "dead"))(t)
	must.Get(channel.QueueDeclare("work", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}))(t)
	must.Succeed(t, own.Queue("work").Publish(ctx, nil))
	rejected, _, err := channel.Get("work", false)
	must.Succeed(t, errors.Join(err, rejected.Reject(false)))
	proctest.Await(t, "the dead letter", func() bool { return must.Get(dead.Redrive(ctx))(t).Moved > 0 })
	must.Succeed(t, errors.Join(u.admin.SetPassword(ctx, u.name, "hunter2"), u.admin.CreateAccessKey(ctx, client.AccessKey{ID: "k", User: u.name}, "hunter2"),
		u.admin.Grant(ctx, u.name, client.Permissions{VHost: u.name, Read: "a\nb"})))

	var got []string
	for line := range strings.Lines(c.Log(0)[before:]) {
		if _, change, found := strings.Cut(line, "audit=true "); found {
			got = append(got, strings.TrimSpace(change))
		}
	}
	const want = `by=audit vhost=audit queue=q count=1
by=audit vhost=audit queue=q
by=audit vhost=audit stream=s group=g
by=guest user=audit tags=[management] password=unchanged
by=audit vhost=audit queue=s count=1
by=audit vhost=audit queue=dead count=1
by=guest user=audit password=set
by=guest key=k user=audit
by=guest user=audit vhost=audit configure="" write="" read="a\nb"`
	if log := c.Log(0); strings.Join(got, "\n") != want || strings.Contains(log, "hunter2") || strings.Contains(log, "argon2") {
		t.Errorf("the log has a secret, or other changes than\n%s\n\n%s", want, log[before:])
	}
}

func testLoginStorm(t *testing.T, c *proctest.Cluster, u tenant) {
	ctx := testContext(t)
	applied := func() uint64 { return must.Get(u.admin.Cluster(ctx))(t).Nodes[0].Report.Applied }
	entries, logged, began := applied(), len(c.Log(0)), time.Now()
	const clients, rounds = 100, 3
	var storm sync.WaitGroup
	for i := range clients {
		storm.Go(func() {
			for round := range rounds {
				login := []string{u.name + ":stale", fmt.Sprintf("nobody%d-%d:guess", i, round)}[i%2]
				wrong := strings.NewReplacer(u.name+":hunter2", login).Replace
				if i%4 < 2 {
					_, err := amqp.Dial(wrong(u.amqpURL))
					wantReply(t, err, amqp.AccessRefused, "password is wrong")
				} else {
					_, err := client.Dial(ctx, wrong(u.url))
					wantError(t, err, client.ErrUnauthenticated)
				}
			}
		})
	}
	dial(t, u.url)
	storm.Wait()
	added, took := applied()-entries, time.Since(began)
	if lines := strings.Count(c.Log(0)[logged:], "\n"); added > 10+uint64(took/(100*time.Millisecond)) || lines > 1+int(took/(10*time.Second)) {
		t.Errorf("%d refusals in %v added %d entries to the log, and %d lines to the node's own", clients*rounds, took, added, lines)
	}
}
