package rocketmq_test

import (
	"crypto/tls"
	"errors"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/internal/testcerts"
	"github.com/ferrymq/ferry/server"
)

func TestACertificateStandsInForASignature(t *testing.T) {
	t.Parallel()
	ca := testcerts.NewAuthority(t)
	own := ca.Issue("ferry", "127.0.0.1")
	cluster := proctest.StartCluster(t, 1, func(c *server.Config) {
		c.TLS, c.RocketMQUnsignedFrom = secure.Config{Certificate: own.CertFile, Key: own.KeyFile, ClientCA: ca.CertFile}, nil
	})
	ctx, admin := t.Context(), dial(t, "ferrys://"+cluster.GRPCAddress(0)+"?cacertfile="+ca.CertFile).Admin()
	check(t, errors.Join(
		admin.CreateUser(ctx, "shop", "password"),
		admin.Grant(ctx, "shop", client.Permissions{VHost: "/", Configure: "^orders$", Write: "^orders$", Read: ".*"}),
		admin.CreateAccessKey(ctx, client.AccessKey{ID: "key", User: "shop"}, "secret")))
	showing := func(certificate ...testcerts.Pair) *peer {
		return speak(t, must(tls.Dial("tcp", cluster.RocketMQAddress(0), ca.Trust(certificate...)))(t))
	}

	plain := connect(t, cluster.RocketMQAddress(0))
	plain.key, plain.secret = "key", "secret"
	plain.expect(16, request(105, "topic", "TBW102"))
	if remark := plain.expect(16, send("orders", "plain")).Remark; !strings.Contains(remark, "needs TLS") || !strings.Contains(cluster.Log(0), "needs TLS") {
		t.Errorf("the refusal of plaintext is %q, or was not logged", remark)
	}
	showing(ca.Issue("nobody")).expect(16, send("orders", "from nobody"))
	signer := showing()
	signer.expect(16, send("orders", "unsigned"))
	signer.key, signer.secret = "key", "secret"
	signer.expect(0, send("orders", "signed"))

	p := showing(ca.Issue("shop"))
	p.expect(0, send("orders", "certified"))
	p.expect(16, send("other", "forbidden"))
	equal(t, "what was stored", p.expect(0, pull("orders", 0)).bodies(t), "signed certified")
	check(t, admin.DeleteUser(ctx, "shop"))
	p.awaitClose()
}
