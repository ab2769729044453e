package amqptest

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
)

// As creates a user with these patterns as permissions, and connects as that user. On a broker that AMQP_URL names,
// it needs RabbitMQ's management API at AMQP_MANAGEMENT_URL, and otherwise skips the case.
func (s *scope) As(configure, write, read string) *Client {
	s.t.Helper()
	uri := s.URI()
	uri.Username, uri.Password = s.Name(), s.Name()
	if target.cluster != nil {
		admin := s.Admin()
		s.OK(admin.CreateUser(s.t.Context(), uri.Username, uri.Password))
		s.OK(admin.Grant(s.t.Context(), uri.Username, client.Permissions{VHost: uri.Vhost, Configure: configure, Write: write, Read: read}))
	} else {
		s.manage(http.MethodPut, "users/"+uri.Username, map[string]string{"password": uri.Password, "tags": ""})
		s.t.Cleanup(func() { s.manage(http.MethodDelete, "users/"+uri.Username, nil) })
		s.manage(http.MethodPut, "permissions/"+url.PathEscape(uri.Vhost)+"/"+uri.Username,
			map[string]string{"configure": configure, "write": write, "read": read})
	}
	return s.connect(uri.String(), amqp.Config{})
}

// Admin manages the suite's own cluster.
func (s *scope) Admin() client.Admin {
	s.t.Helper()
	conn, err := client.Dial(s.t.Context(), target.cluster.NodeURL(target.node))
	s.OK(err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn.Admin()
}

// InNewVHost connects to a virtual host of its own on the suite's own cluster.
func (s *scope) InNewVHost() (_ *Client, vhost string) {
	s.t.Helper()
	uri, admin := s.URI(), s.Admin()
	uri.Vhost = s.Name()
	s.OK(admin.CreateVHost(s.t.Context(), uri.Vhost))
	s.OK(admin.Grant(s.t.Context(), uri.Username, client.Permissions{VHost: uri.Vhost, Configure: ".*", Write: ".*", Read: ".*"}))
	return s.connect(uri.String(), amqp.Config{}), uri.Vhost
}

func (s *scope) manage(method, path string, fields map[string]string) {
	s.t.Helper()
	base := os.Getenv("AMQP_MANAGEMENT_URL")
	if base == "" {
		s.t.Skip("this case creates a user; set AMQP_MANAGEMENT_URL")
	}
	body, err := json.Marshal(fields)
	s.OK(err)
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, base+"/api/"+path, bytes.NewReader(body))
	s.OK(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	s.OK(err)
	s.OK(response.Body.Close())
	s.Equal(method+" "+path+" answered 2xx", response.StatusCode/100, 2)
}
