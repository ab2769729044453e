package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/migrate"
)

var guestLogin = migrate.Login{User: "guest", Password: "guest"}

// splitLogin takes the login out of a URL, so that the rest may be quoted.
func splitLogin(address string) (rest string, login migrate.Login, err error) {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(address))
	scheme, userInfo, _ := strings.Cut(parts[1], "://")
	user, password, _ := strings.Cut(strings.TrimSuffix(userInfo, "@"), ":")
	var userErr, passwordErr error
	login.User, userErr = url.PathUnescape(user)
	if login.Password, passwordErr = url.PathUnescape(password); userErr != nil || passwordErr != nil {
		err = errors.New("a % in a login must be followed by two hex digits, so write % itself as %25")
	}
	return scheme + "://" + strings.Join(parts[2:], ""), login, err
}

func (f *migrateFlags) parseSource(ctx context.Context) error {
	completed, err := withPassword(ctx, f.from, "FERRY_FROM_PASSWORD", "Password for RabbitMQ: ")
	if err != nil {
		return err
	}
	address, login, err := splitLogin(completed)
	if err != nil {
		return err
	}
	api, err := url.Parse(address)
	if err != nil || api.Scheme != "http" && api.Scheme != "https" || api.Hostname() == "" {
		return errors.New("--from is not the URL of a management API; give one such as http://admin@rabbit:15672")
	}
	if api.Port() == "" && api.Scheme == "http" {
		api.Host += ":15672"
	}
	api = &url.URL{Scheme: api.Scheme, Host: api.Host, Path: strings.TrimSuffix(strings.TrimRight(api.Path, "/"), "/api")}
	f.config.Management = migrate.Management{URL: api, Login: cmp.Or(login, guestLogin)}
	if isAMQP := strings.HasPrefix(f.fromAMQP, "amqp://") || strings.HasPrefix(f.fromAMQP, "amqps://"); f.fromAMQP != "" && (!isAMQP || strings.Contains(f.fromAMQP, "@")) {
		return errors.New("--from-amqp takes its login from --from; give only amqp://HOST:PORT, or amqps://")
	}
	return nil
}

// findBrokers asks both sides where they take AMQP, since on one machine the usual port may be the other's.
func (f *migrateFlags) findBrokers(ctx context.Context) (err error) {
	if f.fromAMQP == "" {
		if f.fromAMQP, err = f.config.Management.AMQPURL(ctx); err != nil {
			return err
		}
	}
	f.config.From = migrate.Broker{URLs: []string{f.fromAMQP}, Login: f.config.Management.Login}
	f.config.Dial = func(ctx context.Context, vhost string) (*client.Conn, error) {
		there := *f.cli
		there.vhost = vhost
		return client.Dial(ctx, there.target())
	}

	address, login, err := splitLogin(f.target())
	if err != nil {
		return err
	}
	parts := urlParts.FindStringSubmatch(address)
	scheme, query := strings.Replace(strings.ToLower(parts[1]), "ferry", "amqp", 1), parts[4]
	if f.config.To.Login = login; login.User == "" && !strings.Contains(query, "keyfile=") {
		f.config.To.Login = guestLogin
	}
	for node := range strings.SplitSeq(parts[2], ",") {
		port := f.amqpPort
		if port == 0 {
			var cluster client.Cluster
			if cluster, err = client.ClusterStatus(ctx, f.target(node)); err != nil {
				continue
			}
			port = cluster.AMQPPort
		}
		host := (&url.URL{Host: strings.TrimSpace(node)}).Hostname()
		f.config.To.URLs = append(f.config.To.URLs, scheme+net.JoinHostPort(host, strconv.Itoa(port))+"/"+query)
	}
	if len(f.config.To.URLs) > 0 {
		return nil
	}
	return err
}
