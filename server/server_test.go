package server_test

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/server"
)

func anyPorts(t *testing.T) server.Config {
	c := server.Defaults()
	c.DataDir, c.Logger, c.SegmentBytes = t.TempDir(), slog.New(slog.DiscardHandler), 1<<20
	c.GRPCPort, c.AMQPPort, c.RocketMQPort, c.HTTPPort, c.PeerPort, c.GossipPort = 0, 0, 0, 0, 0, 0
	return c
}

func start(t *testing.T, c server.Config) *server.Server {
	t.Helper()
	s := must.Get(server.Start(c))(t)
	t.Cleanup(func() { must.Succeed(t, s.Stop()) })
	select {
	case <-s.Ready():
	case <-s.Failed():
		t.Fatal(s.Err())
	}
	return s
}

func TestBadSettingsAreRefusedWithTheirRemedy(t *testing.T) {
	running := anyPorts(t)
	taken := must.Get(net.ResolveTCPAddr("tcp", start(t, running).GRPCAddress()))(t).Port
	for want, spoil := range map[string]func(*server.Config){
		"in use by another process": func(c *server.Config) { c.DataDir = running.DataDir },
		"--grpc-port":               func(c *server.Config) { c.GRPCPort = taken },
		"--http-port is 70000":      func(c *server.Config) { c.HTTPPort = 70000 },
		"FERRY_CLUSTER_SECRET":      func(c *server.Config) { c.Name, c.Expect = "n1", 3 },
		"at least 16":               func(c *server.Config) { c.ClusterSecret = "short" },
		"give it one with --name":   func(c *server.Config) { c.ClusterSecret, c.Expect = strings.Repeat("s", 16), 3 },
		`--name "a/b"`:              func(c *server.Config) { c.Name = "a/b" },
		"FERRY_ADMIN_PASSWORD":      func(c *server.Config) { c.AdminUser = "root" },
		"colon":                     func(c *server.Config) { c.AdminUser, c.AdminPassword = "a:b", "secret" },
	} {
		c := anyPorts(t)
		spoil(&c)
		s, err := server.Start(c)
		if err == nil {
			must.Succeed(t, s.Stop())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAFirstAdministratorTakesGuestsPlaceOnce(t *testing.T) {
	c := anyPorts(t)
	password := "p@ss:w/rd? ü" + strings.Repeat("long", 50)
	c.AdminUser, c.AdminPassword = "root", password
	must.Succeed(t, start(t, c).Stop())
	c.AdminPassword = "too late"
	s := start(t, c)

	for login, want := range map[*url.Userinfo]error{
		url.UserPassword("root", password):       nil,
		url.UserPassword("root", password[:100]): client.ErrUnauthenticated,
		url.UserPassword("root", "too late"):     client.ErrUnauthenticated,
		url.UserPassword("guest", "guest"):       client.ErrUnauthenticated,
	} {
		conn, err := client.Dial(t.Context(), "ferry://"+login.String()+"@"+s.GRPCAddress())
		if !errors.Is(err, want) {
			t.Errorf("%.30s: got %v, want %v", login, err, want)
		}
		if err == nil {
			must.Get(conn.DeclareQueue(t.Context(), "q"))(t)
			must.Succeed(t, conn.Close())
		}
	}
}

func TestOnlyTheProbesNeedNoLogin(t *testing.T) {
	s := start(t, anyPorts(t))
	for _, c := range []struct {
		login, path string
		want        int
	}{
		{"", "/livez", http.StatusOK},
		{"", "/readyz", http.StatusOK},
		{"", "/api/cluster", http.StatusUnauthorized},
		{"guest:wrong@", "/api/cluster", http.StatusUnauthorized},
		{"guest:guest@", "/api/cluster", http.StatusOK},
	} {
		resp, err := http.Get("http://" + c.login + s.HTTPAddress() + c.path)
		must.Succeed(t, err)
		if must.Succeed(t, resp.Body.Close()); resp.StatusCode != c.want {
			t.Errorf("%s%s gave %d, want %d", c.login, c.path, resp.StatusCode, c.want)
		}
	}
}
