package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// A Login with no User is by client certificate.
type Login struct{ User, Password string }

// Management is RabbitMQ's management API.
type Management struct {
	URL *url.URL // It has no login, so errors may quote it.
	Login
}

func (m Management) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.URL.String()+"/api/"+path, nil)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(m.User, m.Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w; check that RabbitMQ runs with its management plugin, and that --from names that port", err)
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("RabbitMQ has refused user %q; check the password, and that the user is an administrator there", m.User)
	default:
		return nil, fmt.Errorf("RabbitMQ has answered %s with %.80q; check --from, and any --vhost", request.URL, response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, rabbitmq.MaxDefinitionsBytes+1))
	if len(body) > rabbitmq.MaxDefinitionsBytes {
		return nil, fmt.Errorf("%s is over %d MiB; migrate one virtual host at a time, with --vhost", request.URL, rabbitmq.MaxDefinitionsBytes>>20)
	}
	return body, err
}

func (m Management) decode(ctx context.Context, path string, into any) error {
	body, err := m.get(ctx, path)
	if err != nil {
		return err
	}
	if err := rabbitmq.Decode(body, into); err != nil {
		return fmt.Errorf("%s does not answer as RabbitMQ's management API does (%w); check --from", m.URL, err)
	}
	return nil
}

func within(list, vhost string) string {
	if vhost == "" {
		return list
	}
	return list + "/" + url.PathEscape(vhost)
}

// Definitions exports those of a virtual host, or with "", all.
func (m Management) Definitions(ctx context.Context, vhost string) ([]byte, error) {
	return m.get(ctx, within("definitions", vhost))
}

// AMQPURL finds where the same host takes AMQP. That is with TLS if the API is, so the password is no less safe.
func (m Management) AMQPURL(ctx context.Context) (string, error) {
	var overview struct {
		Node      string
		Listeners []struct {
			Node, Protocol string
			Port           int
		}
	}
	if err := m.decode(ctx, "overview", &overview); err != nil {
		return "", err
	}
	protocol, scheme, port := "amqp", "amqp://", 0
	if m.URL.Scheme == "https" {
		protocol, scheme = "amqp/ssl", "amqps://"
	}
	for _, listener := range overview.Listeners {
		if listener.Protocol == protocol && (port == 0 || listener.Node == overview.Node) {
			port = listener.Port
		}
	}
	if port == 0 {
		return "", errors.New("RabbitMQ names no listener for " + protocol + "; give its address with --from-amqp")
	}
	return scheme + net.JoinHostPort(m.URL.Hostname(), strconv.Itoa(port)), nil
}

// A source is a queue as the API lists it. Its counts are some seconds old.
type source struct {
	VHost, Name, Type string
	Exclusive         bool
	AutoDelete        bool `json:"auto_delete"`
	Messages          int
	Held              int `json:"messages_unacknowledged"`
	Bytes             int `json:"message_bytes"`
	Arguments         rabbitmq.Table
	Policy            rabbitmq.Table `json:"effective_policy_definition"`
}

func (m Management) queues(ctx context.Context, vhost string) (queues []source, err error) {
	const columns = "?columns=vhost,name,type,exclusive,auto_delete,messages,messages_unacknowledged,message_bytes,arguments,effective_policy_definition"
	err = m.decode(ctx, within("queues", vhost)+columns, &queues)
	return queues, err
}

func (s source) has(setting string) bool {
	_, declared := message.Table(s.Arguments).Get("x-" + setting)
	_, byPolicy := message.Table(s.Policy).Get(setting)
	return declared || byPolicy
}

// bodySize guesses at that of its messages.
func (s source) bodySize() int { return s.Bytes / cmp.Or(s.Messages, 1) }
