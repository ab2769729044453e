//go:build interop

package clients

import (
	"slices"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/internal/testcerts"
	"github.com/ferrymq/ferry/server"
)

// The node takes neither plaintext nor unsigned requests, so only the client's certificate can let it in.
func TestRocketMQOverTLS(t *testing.T) {
	if skipInShortRun(t); *onRocketMQ {
		t.Skip("this is Ferry's own behaviour")
	}
	forEachRocketMQClient(t, func(t *testing.T, c rocketMQClient) {
		ca := testcerts.NewAuthority(t)
		own, shop := ca.Issue("ferry", "127.0.0.1"), ca.Issue(user)
		b := broker{proctest.StartCluster(t, 1, func(c *server.Config) {
			c.TLS, c.RocketMQUnsignedFrom = secure.Config{Certificate: own.CertFile, Key: own.KeyFile, ClientCA: ca.CertFile}, nil
		})}
		conn, err := client.Dial(t.Context(), "ferrys://"+b.GRPCAddress(0), client.TLS(ca.Trust()))
		check(t, err)
		check(t, conn.Admin().CreateUser(t.Context(), user, password))
		check(t, conn.Admin().Grant(t.Context(), user, client.Permissions{VHost: "/", Configure: ".*", Write: ".*", Read: ".*"}))
		check(t, conn.Close())

		flows := jvm.java(t, c.module, "flows.Main")
		flows.args = slices.Insert(flows.args, 1, "-Dtls.enable=true", "-Dtls.test.mode.enable=false", "-Dtls.client.authServer=true",
			"-Dtls.client.trustCertPath="+ca.CertFile, "-Dtls.client.certPath="+shop.CertFile, "-Dtls.client.keyPath="+shop.KeyFile)
		java := flows.start(t, b.nameServers())
		java.do(t, "warm-up")
		java.do(t, "batches")
	})
}
