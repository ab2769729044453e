package client_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
)

func messagesExpireWhereTheyStand(s *scene) {
	dead := s.declare("dead")
	q := s.declare("q", client.MessageTTL(time.Hour), client.DeadLetterQueue("dead"))
	s.publish(q, "stays")
	s.changeLeaderDuring(func(func() bool) { s.publish(q, "expires", client.TTL(300*time.Millisecond)) })
	s.holds(dead, "expires")
	s.holds(q, "stays")
	letter := peek(s.T, dead)[0]
	equal(s.T, letter.TTL, nil)
	equal(s.T, letter.Deaths, []client.Death{
		{Queue: "q", Reason: client.ReasonExpired, Count: 1, Time: letter.Deaths[0].Time, Key: "q", TTL: new(300 * time.Millisecond)},
	})
	ok(s.T, q.Update(s.ctx, client.MessageTTL(time.Millisecond)))
	s.holds(dead, "expires", "stays")
}

func unusedQueuesExpire(s *scene) {
	s.declare("kept", client.Expires(time.Hour))
	s.changeLeaderDuring(func(func() bool) { s.declare("unused", client.Expires(300*time.Millisecond)) })
	eventually(s.T, "only the one is left", func() bool {
		queues, err := s.conn.Queues(s.ctx)
		return err == nil && len(queues) == 1 && queues[0].Name == "kept"
	})
}

func lengthLimitsHold(s *scene) {
	dead := s.declare("dead")
	dropping := s.declare("dropping", client.MaxLength(2))
	refusing := s.declare("refusing", client.MaxLengthBytes(2), client.OnOverflow(client.RejectPublish))
	diverting := s.declare("diverting", client.MaxLength(2), client.OnOverflow(client.RejectPublishDLX), client.DeadLetterQueue("dead"))
	for _, q := range []client.Queue{dropping, refusing, diverting} {
		ok(s.T, q.PublishBatch(s.ctx, numbered(2)))
	}
	s.changeLeader()
	s.publish(dropping, "2")
	fails(s.T, refusing.Publish(s.ctx, []byte("2")), client.ErrFull)
	fails(s.T, diverting.Publish(s.ctx, []byte("2")), client.ErrFull)
	s.holds(dropping, "1", "2")
	s.holds(refusing, "0", "1")
	s.holds(diverting, "0", "1")
	s.holds(dead, "2")
	equal(s.T, info(s.T, refusing).Bytes, 2)
}

func alternateExchangeTakesTheRest(s *scene) {
	matched, rest := s.declare("matched"), s.declare("rest")
	x, err := s.conn.DeclareExchange(s.ctx, "x", client.Direct, client.AlternateExchange("amq.fanout"))
	ok(s.T, err)
	ok(s.T, matched.Bind(s.ctx, "x", "known"))
	ok(s.T, rest.Bind(s.ctx, "amq.fanout", ""))
	s.changeLeader()
	for _, key := range []string{"known", "unknown"} {
		ok(s.T, x.Publish(s.ctx, key, []byte(key)))
	}
	s.holds(matched, "known")
	s.holds(rest, "unknown")
}

func deadLettersWaitForAFullTarget(s *scene) {
	dead := s.declare("dead", client.MaxLength(1), client.OnOverflow(client.RejectPublish))
	ok(s.T, dead.Bind(s.ctx, "amq.direct", "failed"))
	q := s.declare("q", client.DeadLetterExchange("amq.direct"), client.DeadLetterKey("failed"))
	ok(s.T, q.PublishBatch(s.ctx, numbered(3)))
	for range 3 {
		ok(s.T, get(s.T, q).Reject(s.ctx))
	}
	s.holds(dead, "0")
	s.changeLeader()
	equal(s.T, info(s.T, q).DeadLetters, 2)
	ok(s.T, dead.Update(s.ctx, client.Disable(client.SettingMaxLength)))
	s.holds(dead, "0", "1", "2")
	letter := get(s.T, dead)
	equal(s.T, []string{letter.Exchange, letter.Key, string(letter.Deaths[0].Reason)}, []string{"amq.direct", "failed", "rejected"})
}

func higherPrioritiesComeFirst(s *scene) {
	q := s.declare("q", client.MaxPriority(5))
	s.publish(q, "none")
	s.publish(q, "five", client.Priority(5))
	s.changeLeader()
	s.publish(q, "two", client.Priority(2))
	s.publish(q, "capped", client.Priority(200))
	equal(s.T, contents(s.T, q), []string{"five", "capped", "two", "none"})
}

func repeatedIDsAreDropped(s *scene) {
	q := s.declare("q", client.DedupeWindow(time.Hour), client.DedupeMaxIDs(100))
	s.publish(q, "first", client.ID("a"))
	s.changeLeader()
	s.publish(q, "repeat", client.ID("a"))
	s.publish(q, "other", client.ID("b"))
	s.holds(q, "first", "other")
}

func liveChangesAndPoliciesHold(s *scene) {
	declared := []client.QueueOption{client.MaxLength(10), client.MessageTTL(time.Hour), client.MaxPriority(3)}
	q, admin := s.declare("q", declared...), s.conn.Admin()
	ok(s.T, q.PublishBatch(s.ctx, numbered(4)))
	policy := client.Policy{
		Name: "short", Pattern: "^q$", ApplyTo: client.ScopeQueues, Priority: 1,
		Settings: client.Settings{client.MaxLength(3), client.DeliveryLimit(7)},
	}
	ok(s.T, admin.SetPolicy(s.ctx, policy))
	ok(s.T, q.Update(s.ctx, client.Disable(client.SettingMessageTTL), client.RetryDelay(time.Second)))
	s.changeLeader()

	s.declare("q", declared...)
	fails(s.T, errOf(s.conn.DeclareQueue(s.ctx, "q")), client.ErrConflict)
	s.holds(q, "1", "2", "3")
	policies, err := admin.Policies(s.ctx)
	ok(s.T, err)
	equal(s.T, policies, []client.Policy{policy})
	c := info(s.T, q).Configuration
	equal(s.T, c.Effective, client.Settings{client.MaxLength(3), client.MaxPriority(3), client.DeliveryLimit(7), client.RetryDelay(time.Second)})
	for name, want := range map[client.SettingName]client.Source{
		client.SettingMaxLength: client.SourcePolicy, client.SettingMaxPriority: client.SourceDeclaration,
		client.SettingMessageTTL: client.SourceUpdate, client.SettingRetryDelay: client.SourceUpdate, client.SettingExpires: client.SourceDefault,
	} {
		equal(s.T, c.Source(name), want)
	}

	ok(s.T, admin.DeletePolicy(s.ctx, "short"))
	ok(s.T, q.Update(s.ctx, client.Restore(client.SettingMessageTTL), client.Restore(client.SettingRetryDelay)))
	equal(s.T, info(s.T, q).Configuration, client.Configuration{Effective: c.Declared, Declared: c.Declared})
}

func pausedQueueStaysPaused(s *scene) {
	q := s.declare("q")
	ok(s.T, q.Pause(s.ctx))
	handler, messages := forward()
	consume(s.T, q, handler)
	s.changeLeader()
	s.awaitConsumers(q, 1)
	s.publish(q, "held")
	equal(s.T, info(s.T, q), client.QueueInfo{Name: "q", Ready: 1, Bytes: 4, Consumers: 1, Paused: true})
	ok(s.T, q.Resume(s.ctx))
	equal(s.T, string(receive(s.T, messages).Body), "held")
}

func selectorsPick(s *scene) {
	q, x := s.declare("q"), s.conn.Exchange("amq.fanout")
	ok(s.T, q.Bind(s.ctx, x.Name(), "", client.Where("age >= 18"), client.Tags("a || b")))
	s.changeLeader()
	publish := func(tag string, age int64) error {
		return x.Publish(s.ctx, "", []byte(tag), client.Tag(tag), client.Header("age", client.Int(age)))
	}
	ok(s.T, publish("b", 18))
	fails(s.T, publish("c", 18), client.ErrUnroutable)
	fails(s.T, publish("a", 17), client.ErrUnroutable)
	equal(s.T, get(s.T, q).Tag(), "b")
	bindings, err := s.conn.Bindings(s.ctx)
	ok(s.T, err)
	equal(s.T, bindings, []client.Binding{{Exchange: x.Name(), Queue: "q", Selector: client.Selector{Tags: "a || b", SQL: "age >= 18"}}})
	ok(s.T, q.Unbind(s.ctx, x.Name(), "", bindings[0].Selector))
	fails(s.T, publish("b", 18), client.ErrUnroutable)
}

func TestEverySettingComesBackAsItWasGiven(t *testing.T) {
	ctx, conn, _ := setUp(t)
	all := client.Settings{
		client.MessageTTL(0), client.Expires(time.Hour), client.MaxLength(0), client.MaxLengthBytes(1 << 40),
		client.OnOverflow(client.RejectPublishDLX), client.DeadLetterExchange(""), client.DeadLetterKey(`"10"`), client.MaxPriority(9),
		client.SingleActiveConsumer(), client.DeliveryLimit(2), client.ConsumerTimeout(time.Minute), client.RetryDelay(time.Second),
		client.RetryMaxDelay(90 * time.Second), client.DedupeWindow(2 * time.Hour), client.DedupeMaxIDs(5), client.MaxAge(3 * time.Hour),
		client.AlternateExchange("rest"),
	}
	ok(t, conn.Admin().SetPolicy(ctx, client.Policy{Name: "all", Pattern: "none", Settings: all}))
	policies, err := conn.Admin().Policies(ctx)
	ok(t, err)
	equal(t, policies[0].Settings, all)

	encoded, err := json.Marshal(policies[0])
	ok(t, err)
	var decoded client.Policy
	ok(t, json.Unmarshal(encoded, &decoded))
	equal(t, decoded, policies[0])
	fails(t, json.Unmarshal([]byte(`{"colour": 1}`), &decoded.Settings), client.ErrInvalid)
}

func TestBadSettingsAndSelectorsAreRefused(t *testing.T) {
	ctx, conn, q := setUp(t)
	for _, bad := range []client.Setting{client.MaxLength(-1), client.MessageTTL(-1), client.MaxAge(time.Hour), client.AlternateExchange("x"), client.OnOverflow(9)} {
		fails(t, errOf(conn.DeclareQueue(ctx, "bad", bad)), client.ErrInvalid)
		fails(t, q.Update(ctx, bad), client.ErrInvalid)
	}
	fails(t, errOf(conn.DeclareExchange(ctx, "bad", client.Direct, client.MaxLength(1))), client.ErrInvalid)
	fails(t, q.Update(ctx, client.Disable("colour")), client.ErrInvalid)
	fails(t, conn.Queue("missing").Update(ctx, client.MaxLength(1)), client.ErrNotFound)
	fails(t, conn.Admin().SetPolicy(ctx, client.Policy{Name: "bad", Pattern: "("}), client.ErrInvalid)
	fails(t, q.Bind(ctx, "amq.fanout", "", client.Where("age >=")), client.ErrInvalid)
	fails(t, q.Bind(ctx, "amq.fanout", "", client.Where("a = 1"), client.Where("b = 1")), client.ErrInvalid)
	notSent(t, q.Publish(ctx, nil, client.OrderKey(strings.Repeat("k", 256))), client.ErrTooLarge)
	notSent(t, q.Publish(ctx, nil, client.OrderKey("\xff")), client.ErrInvalid)
	notSent(t, q.Publish(ctx, nil, client.TTL(-time.Second)), client.ErrInvalid)
}

func TestTemporaryQueueComesBackWithItsSettingsAndSelectors(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	ctx, conn := bounded(t), dial(t, cluster.URL())
	q, x := declare(t, conn, "", client.Exclusive(), client.MaxLength(1)), conn.Exchange("amq.fanout")
	ok(t, q.Bind(ctx, x.Name(), "", client.Tags("a")))
	stopAndNotice(t, cluster, conn)
	cluster.Restart(0)
	ok(t, x.PublishBatch(ctx, "", numbered(2), client.Tag("a")))
	fails(t, x.Publish(ctx, "", nil, client.Tag("b")), client.ErrUnroutable)
	equal(t, contents(t, q), []string{"1"})
}
