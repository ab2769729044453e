package server_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/internal/testcerts"
	"github.com/ferrymq/ferry/server"
)

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := testcerts.NewAuthority(t)
	shared := ca.Issue("ferry", "localhost") // The nodes advertise 127.0.0.1, which it lacks.
	c := proctest.StartCluster(t, 3, func(c *server.Config) {
		c.TLS = secure.Config{Certificate: shared.CertFile, Key: shared.KeyFile, ClientCA: ca.CertFile}
	})
	ctx := t.Context()
	named := func(address string) string { return strings.Replace(address, "127.0.0.1", "localhost", 1) }
	url := "ferrys://" + named(c.GRPCAddress(0)) + "/?cacertfile=" + ca.CertFile
	urlOf := func(p testcerts.Pair) string { return url + "&certfile=" + p.CertFile + "&keyfile=" + p.KeyFile }
	shop, nobody, forged := ca.Issue("shop"), ca.Issue("nobody"), testcerts.NewAuthority(t).Issue("shop")
	admin := dial(t, url).Admin()
	must.Succeed(t, errors.Join(admin.CreateUser(ctx, "shop", "password", client.Monitoring), admin.Grant(ctx, "shop", client.Permissions{VHost: "/", Configure: "^shop", Write: ".*", Read: ".*"})))
	refused := func(t *testing.T, err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, address := range []string{c.GRPCAddress(0), c.AMQPSAddress(0), c.HTTPAddress(0)} { // A silent client holds up no other.
		defer must.Get(net.Dial("tcp", address))(t).Close() //nolint:errcheck // Nothing is written.
	}

	t.Run("gRPC", func(t *testing.T) {
		conn := must.Get(client.Dial(ctx, "ferrys://"+named(c.GRPCAddress(1)), client.TLS(ca.Trust(shop))))(t)
		_, err := conn.DeclareQueue(ctx, "other")
		refused(t, err, `"shop"`)
		must.Succeed(t, conn.Close())
		for _, wrong := range []struct {
			url, text string
			kind      error
		}{
			{c.NodeURL(0), "needs TLS from 127.0.0.1", client.ErrUnauthenticated},
			{"ferrys://" + named(c.GRPCAddress(0)), "?cacertfile=", client.ErrTLS},
			{"ferrys://" + c.GRPCAddress(0) + "?cacertfile=" + ca.CertFile, "?server_name_indication=", client.ErrTLS},
			{"ferrys://" + named(c.GRPCAddress(0)) + "?cacertfile=" + ca.KeyFile, "swapped", client.ErrTLS},
			{urlOf(forged), "--tls-client-ca", client.ErrTLS},
			{urlOf(nobody), `names "nobody"`, client.ErrUnauthenticated},
			{urlOf(ca.Issue("guest")), "other than guest", client.ErrUnauthenticated},
			{urlOf(ca.Issue("")), "common name", client.ErrUnauthenticated},
			{strings.Replace(urlOf(shop), "://", "://shop:wrong@", 1), "password is wrong", client.ErrUnauthenticated},
		} {
			_, err := client.Dial(ctx, wrong.url)
			if refused(t, err, wrong.text); !errors.Is(err, wrong.kind) {
				t.Errorf("%s gave %v, want %v", wrong.url, err, wrong.kind)
			}
		}
		must.Get(healthpb.NewHealthClient(plainConn(t, c.GRPCAddress(0))).Check(ctx, &healthpb.HealthCheckRequest{}))(t)
	})

	t.Run("AMQP", func(t *testing.T) {
		amqps := "amqps://" + named(c.AMQPSAddress(0))
		publisher := must.Get(amqp.DialTLS_ExternalAuth(amqps, ca.Trust(shop)))(t)
		ch, body := must.Get(publisher.Channel())(t), bytes.Repeat([]byte("many records "), 10_000)
		must.Get(ch.QueueDeclare("shop.amqp", true, false, false, false, nil))(t)
		for range 20 {
			must.Succeed(t, ch.Publish("", "shop.amqp", false, false, amqp.Publishing{UserId: "shop", Body: body}))
		}
		must.Succeed(t, publisher.Close())
		consumer := must.Get(amqp.DialTLS("amqps://shop:password@"+named(c.AMQPAddress(1)), ca.Trust()))(t)
		deliveries := must.Get(must.Get(consumer.Channel())(t).Consume("shop.amqp", "", true, false, false, false, nil))(t)
		for i := range 20 {
			if d := <-deliveries; !bytes.Equal(d.Body, body) {
				t.Fatalf("message %d has %d bytes, want %d", i, len(d.Body), len(body))
			}
		}
		must.Succeed(t, consumer.Close())
		for _, config := range []*tls.Config{ca.Trust(), ca.Trust(nobody), ca.Trust(forged)} {
			if _, err := amqp.DialTLS_ExternalAuth(amqps, config); err == nil {
				t.Error("EXTERNAL let in a client without a user's certificate")
			}
		}
		_, err := amqp.Dial(c.AMQPURL(0))
		refused(t, err, "needs TLS")
	})

	t.Run("HTTP", func(t *testing.T) {
		host := named(c.HTTPAddress(0))
		for _, request := range []struct {
			url    string
			config *tls.Config
			want   string
		}{
			{"https://guest:guest@" + host + "/api/cluster", ca.Trust(), "200 {"},
			{"https://" + host + "/api/cluster", ca.Trust(shop), "200 {"},
			{"https://" + host + "/api/cluster", ca.Trust(nobody), "401 "},
			{"https://" + host + "/api/cluster", ca.Trust(), "401 "},
			{"https://shop:wrong@" + host + "/api/cluster", ca.Trust(shop), "401 "},
			{"https://" + host + "/readyz", ca.Trust(), "200 ok"},
			{"http://" + host + "/livez", nil, "200 ok"},
			{"http://guest:guest@" + host + "/api/cluster", nil, "403 this node needs TLS"},
		} {
			response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: request.config, DisableKeepAlives: true}}).Get(request.url)
			must.Succeed(t, err)
			if got := fmt.Sprintf("%d %s", response.StatusCode, must.Get(io.ReadAll(response.Body))(t)); !strings.HasPrefix(got, request.want) {
				t.Errorf("%s gave %.200q, want %q", request.url, got, request.want)
			}
			must.Succeed(t, response.Body.Close())
		}
	})

	t.Run("failover", func(t *testing.T) {
		ctx := testContext(t)
		queue := must.Get(dial(t, urlOf(shop)).DeclareQueue(ctx, "shop.failover"))(t)
		c.Kill(0)
		must.Succeed(t, queue.Publish(ctx, []byte("through a node that the URL does not name")))
	})
}
