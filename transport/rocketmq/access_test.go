package rocketmq_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

func TestOnlyRoutesAreOpenToOtherNetworks(t *testing.T) {
	t.Parallel()
	cluster := proctest.StartCluster(t, 1, func(c *server.Config) { c.RocketMQUnsignedFrom = []netip.Prefix{netip.MustParsePrefix("127.0.0.2/32")} })
	ctx, admin := t.Context(), dial(t, cluster.URL()).Admin()
	check(t, errors.Join(
		admin.CreateUser(ctx, "shop", "password"),
		admin.Grant(ctx, "shop", client.Permissions{VHost: "/", Configure: "^orders$", Write: "^(orders|%RETRY%consumers)$", Read: "^(orders|%RETRY%consumers)$"}),
		admin.CreateAccessKey(ctx, client.AccessKey{ID: "shop-key", User: "shop"}, "shop's secret"),
		admin.CreateAccessKey(ctx, client.AccessKey{ID: "guest-key", User: "guest"}, "guest's secret")))

	p := connect(t, cluster.RocketMQAddress(0))
	p.expect(0, request(105, "topic", "TBW102"))
	unanswered := p.start(offset(14, "consumers")) // Java would take a refusal for a group without an offset.
	for _, f := range []frame{send("orders", "unsigned"), pull("orders", 0), request(206), request(106), request(215, "topic", "orders")} {
		p.expect(16, f)
	}
	for _, wrong := range [][2]string{{"shop-key", "password"}, {"shop-key", "guest's secret"}, {"no-key", ""}} {
		p.key, p.secret = wrong[0], wrong[1]
		p.expect(16, send("orders", "forged"))
	}
	p.key, p.secret = "shop-key", "shop's secret"
	p.expect(0, send("orders", "signed"))
	p.expect(0, beat("c", "consumers", "TAG", "*"))
	equal(t, "what was stored", p.expect(0, pull("orders", 0)).bodies(t), "signed")
	p.expect(16, send("other", "forbidden"))
	p.expect(16, beat("c", "others", "TAG", "*"))

	p.key, p.secret = "guest-key", "guest's secret"
	p.expect(16, send("other", "as a second user"))
	p.key, p.secret = "shop-key", "shop's secret"
	waiting := p.start(pull("orders", 1))
	p.expect(0, offset(30, ""))
	other := connect(t, cluster.RocketMQAddress(0))
	other.key, other.secret = "guest-key", "guest's secret"
	other.expect(0, offset(30, ""))
	check(t, admin.DeleteAccessKey(ctx, "shop-key"))
	other.expect(0, send("orders", "not for a deleted key"))
	p.awaitClose()
	if len(waiting) > 0 {
		equal(t, "what a waiting pull got", (<-waiting).bodies(t), "")
	}
	again := connect(t, cluster.RocketMQAddress(0))
	again.key, again.secret = p.key, p.secret
	again.expect(16, send("orders", "with a deleted key"))
	if len(unanswered) > 0 || !strings.Contains(cluster.Log(0), "request_code=14") {
		t.Error("the refusal of an offset was sent, or not logged")
	}
}

func TestLoopbackNeedsNoKeyButMayNotForgeOne(t *testing.T) {
	t.Parallel()
	cluster := proctest.StartCluster(t, 1, func(c *server.Config) { c.AdminUser, c.AdminPassword = "root", "password" })
	p := connect(t, cluster.RocketMQAddress(0))
	p.expect(0, send("orders", "unsigned"))
	p.expect(16, send("orders", "forged").with("AccessKey", "key", "Signature", "AAAA"))
}

func TestLostPermissionsReachAnOpenConnection(t *testing.T) {
	t.Parallel()
	cluster := proctest.StartCluster(t, 1)
	ctx, admin := t.Context(), dial(t, cluster.URL()).Admin()
	grant := func(write, read string) {
		check(t, admin.Grant(ctx, "shop", client.Permissions{VHost: "/", Configure: ".*", Write: write, Read: read}))
	}
	check(t, admin.CreateUserWithHash(ctx, "shop", client.PasswordHash{}))
	check(t, admin.CreateAccessKey(ctx, client.AccessKey{ID: "key", User: "shop"}, "secret"))
	open := func() *peer {
		grant(".*", ".*")
		p := connect(t, cluster.RocketMQAddress(0))
		p.key, p.secret = "key", "secret"
		p.expect(0, send("orders", "allowed"))
		p.expect(0, beat("c", "consumers", "TAG", "*"))
		return p
	}
	reply := send("orders", "pong", "REPLY_TO_CLIENT", "c", "CORRELATION_ID", "7")
	reply.Code = 325

	p := open()
	grant("^orders$", "")
	p.expect(16, pull("orders", 0))
	p.expect(16, reply)
	grant("_REPLY_TOPIC$", "")
	p.expect(0, reply)
	p.expect(16, send("orders", "forbidden"))
	check(t, admin.Revoke(ctx, "shop", "/"))
	p.awaitClose()

	p = open()
	check(t, admin.DeleteUser(ctx, "shop"))
	p.awaitClose()
}
