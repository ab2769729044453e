package client_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
)

func TestQueueLifeCycle(t *testing.T) {
	ctx, conn, q := setUp(t)
	declare(t, conn, "q")
	fails(t, errOf(conn.DeclareQueue(ctx, "q", client.AutoDelete())), client.ErrConflict)
	fails(t, errOf(conn.DeclareQueue(ctx, "bad\xff")), client.ErrInvalid)
	fails(t, errOf(conn.DeclareQueue(ctx, strings.Repeat("x", 21<<20))), client.ErrTooLarge)

	ok(t, q.PublishBatch(ctx, numbered(3)))
	get(t, q)
	queues, err := conn.Queues(ctx)
	ok(t, err)
	equal(t, queues, []client.QueueInfo{{Name: "q", Ready: 2, Unacked: 1, Bytes: 2}})

	purged, err := q.Purge(ctx)
	ok(t, err)
	equal(t, purged, 2)
	fails(t, errOf(q.Delete(ctx, client.IfEmpty())), client.ErrConflict)
	discarded, err := q.Delete(ctx)
	ok(t, err)
	equal(t, discarded, 1)
	fails(t, errOf(q.Info(ctx)), client.ErrNotFound)
}

func TestExclusiveQueueIsLockedToOthers(t *testing.T) {
	_, url := freshVHost(t)
	q := declare(t, dial(t, url), "", client.Exclusive())
	equal(t, strings.HasPrefix(q.Name(), "amq.gen-"), true)
	fails(t, errOf(q.Get(bounded(t))), client.ErrEmpty)
	fails(t, errOf(dial(t, url).Queue(q.Name()).Get(bounded(t))), client.ErrLocked)
}

func TestExchangesAndBindings(t *testing.T) {
	ctx, conn, q := setUp(t)
	shop, err := conn.DeclareExchange(ctx, "shop", client.Topic)
	ok(t, err)
	inner, err := conn.DeclareExchange(ctx, "inner", client.Fanout, client.Internal(), client.AutoDelete())
	ok(t, err)
	fails(t, errOf(conn.DeclareExchange(ctx, "shop", client.Direct)), client.ErrConflict)
	exchanges, err := conn.Exchanges(ctx)
	ok(t, err)
	equal(t, slices.ContainsFunc(exchanges, func(x client.ExchangeInfo) bool {
		return reflect.DeepEqual(x, client.ExchangeInfo{Name: "inner", Type: client.Fanout, AutoDelete: true, Internal: true})
	}), true)

	ok(t, inner.Bind(ctx, shop.Name(), "orders.*"))
	ok(t, q.Bind(ctx, "inner", ""))
	fails(t, q.Bind(ctx, "missing", ""), client.ErrNotFound)
	bindings, err := conn.Bindings(ctx)
	ok(t, err)
	equal(t, bindings, []client.Binding{{Exchange: "inner", Queue: "q"}, {Exchange: "shop", ToExchange: "inner", Key: "orders.*"}})

	ok(t, shop.Publish(ctx, "orders.a", []byte("a")))
	ok(t, shop.PublishAsync(ctx, "orders.b", []byte("b")).Wait(ctx))
	ok(t, shop.FireAndForget(ctx, "orders.c", []byte("c")))
	ok(t, shop.PublishBatch(ctx, "orders.d", numbered(1)))
	ok(t, conn.Exchange("").Publish(ctx, "q", []byte("default")))
	equal(t, contents(t, q), []string{"a", "b", "c", "0", "default"})

	fails(t, shop.Delete(ctx, client.IfUnused()), client.ErrConflict)
	ok(t, inner.Unbind(ctx, "shop", "orders.*"))
	fails(t, shop.Publish(ctx, "orders.a", nil), client.ErrUnroutable)
	ok(t, shop.Publish(ctx, "orders.a", nil, client.DropIfUnroutable()))
	ok(t, shop.Delete(ctx, client.IfUnused()))
	fails(t, shop.Publish(ctx, "orders.a", nil), client.ErrNotFound)
}

func TestHeaderBindings(t *testing.T) {
	ctx, conn, all := setUp(t)
	either := declare(t, conn, "either")
	x, err := conn.DeclareExchange(ctx, "x", client.Headers)
	ok(t, err)
	match := client.Table{"a": client.Int(1), "b": client.Text("two")}
	ok(t, all.Bind(ctx, "x", "", client.MatchAll(match)))
	ok(t, either.Bind(ctx, "x", "", client.MatchAny(match)))
	fails(t, all.Bind(ctx, "x", "", client.MatchAll(match), client.MatchAny(match)), client.ErrInvalid)

	a, b := client.Header("a", match["a"]), client.Header("b", match["b"])
	ok(t, x.Publish(ctx, "", []byte("one"), a))
	ok(t, x.Publish(ctx, "", []byte("both"), a, b))
	equal(t, contents(t, all), []string{"both"})
	equal(t, contents(t, either), []string{"one", "both"})
	ok(t, either.Unbind(ctx, "x", "", client.MatchAny(match)))
	fails(t, x.Publish(ctx, "", nil, a), client.ErrUnroutable)
}

func TestExchangeTypeNames(t *testing.T) {
	var types []client.ExchangeType
	ok(t, json.Unmarshal([]byte(`["direct","Fanout","topic","headers"]`), &types))
	equal(t, types, []client.ExchangeType{client.Direct, client.Fanout, client.Topic, client.Headers})
	encoded, err := json.Marshal(types)
	ok(t, err)
	equal(t, string(encoded), `["direct","fanout","topic","headers"]`)
	fails(t, errOf(client.ParseExchangeType("random")), client.ErrInvalid)
}
