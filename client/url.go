package client

import (
	"encoding/base64"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/ferrymq/ferry/api"
)

// DefaultURL reaches a node on this machine that was started with no configuration.
const DefaultURL = "ferry://guest:guest@localhost/"

const (
	scheme    = "ferry://"
	tlsScheme = "ferrys://"
	guest     = "guest"
)

// hostForm is a name or an IPv4 address, or an IPv6 address and perhaps its zone.
var hostForm = regexp.MustCompile(`^([\w.-]+|[[:xdigit:].]*:[[:xdigit:].:]+(%[\w.-]+)?)$`)

// A target is what a URL and the options say.
type target struct {
	login
	addresses []string // Each is host:port.
	tls       tlsSettings
	name      string // Of the connection.

	limit        time.Duration  // Zero for the usual one.
	refusalLimit *time.Duration // Nil for none.
}

// A login without a user is by certificate.
type login struct {
	user, password, vhost string
}

func (l login) metadata() metadata.MD {
	md := metadata.Pairs(api.VHostKey, url.PathEscape(l.vhost))
	if l.user != "" {
		md.Set(api.AuthorizationKey, "Basic "+base64.StdEncoding.EncodeToString([]byte(l.user+":"+l.password)))
	}
	return md
}

// badURL quotes no part of the URL, because in a malformed one any part may be the password.
func badURL(problem string) error {
	return failf(ErrInvalid, "bad URL: %s; the form is ferry://user:password@host1,host2:7672/vhost", problem)
}

// parseURL stands in for net/url, which takes only one host, and whose errors quote the password.
func parseURL(raw string, options ...DialOption) (target, error) {
	if raw = strings.TrimSpace(raw); raw == "" {
		raw = DefaultURL
	}
	start, rest, _ := strings.Cut(raw, "://")
	t := target{tls: tlsSettings{on: strings.EqualFold(start+"://", tlsScheme)}}
	if !t.tls.on && !strings.EqualFold(start+"://", scheme) {
		return target{}, badURL("it must begin with " + scheme + " or " + tlsScheme)
	}
	for _, option := range options {
		option.apply(&t)
	}
	var err error
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if t.user, t.password, err = parseLogin(rest[:at]); err != nil {
			return target{}, err
		}
		rest = rest[at+1:]
	}
	if strings.Contains(rest, "#") {
		return target{}, badURL("it takes no fragment, so write # as %23")
	}
	rest, query, hasQuery := strings.Cut(rest, "?")
	if !t.tls.on && (hasQuery || t.tls.base != nil) {
		return target{}, badURL("a query, like any setting of TLS, is for " + tlsScheme + ", so begin with that, or write ? as %3F")
	}
	if err := t.tls.parseQuery(query); err != nil {
		return target{}, err
	}
	if t.user == "" && !t.tls.hasCertificate() {
		t.user, t.password = guest, guest
	}
	hosts, path, _ := strings.Cut(rest, "/")
	for host := range strings.SplitSeq(hosts, ",") {
		address, err := parseAddress(strings.TrimSpace(host))
		if err != nil {
			return target{}, err
		}
		t.addresses = append(t.addresses, address)
	}
	if t.vhost, err = parseVHost(path); err != nil {
		return target{}, err
	}
	return t, nil
}

// parseQuery takes the names that RabbitMQ's URLs have.
func (s *tlsSettings) parseQuery(query string) (err error) {
	settings := map[string]*string{"cacertfile": &s.caFile, "certfile": &s.certFile, "keyfile": &s.keyFile, "server_name_indication": &s.serverName}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		if settings[name] == nil || *settings[name] != "" || value == "" {
			return badURL("the query takes cacertfile, certfile, keyfile and server_name_indication, each once and with a value")
		}
		if *settings[name], err = unescape(value); err != nil {
			return err
		}
	}
	if (s.certFile == "") != (s.keyFile == "") {
		return badURL("a client certificate needs both certfile and keyfile, which may name one file")
	}
	return nil
}

func parseLogin(raw string) (user, password string, err error) {
	if strings.Contains(raw, "/") {
		return "", "", badURL("write / in a login as %2F, and @ in a virtual host or a query as %40")
	}
	user, password, _ = strings.Cut(raw, ":")
	if user, err = unescape(user); err != nil {
		return "", "", err
	}
	if password, err = unescape(password); err != nil {
		return "", "", err
	}
	if user == "" || password == "" || strings.Contains(user, ":") {
		return "", "", badURL("the login needs a user, with no colon in it, and a password")
	}
	return user, password, nil
}

func parseAddress(raw string) (string, error) {
	if strings.HasSuffix(raw, "]") || !strings.Contains(raw, ":") {
		raw += ":" + strconv.Itoa(api.DefaultPort)
	}
	host, port, err := net.SplitHostPort(raw)
	if err != nil {
		return "", badURL("an address must be host or host:port, with IPv6 in brackets")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", badURL("a port must be a number from 1 to 65535")
	}
	if host, err = unescape(host); err != nil {
		return "", err
	}
	if !hostForm.MatchString(host) {
		return "", badURL("a host is missing, or is neither a name nor an IP address")
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func parseVHost(path string) (string, error) {
	if path == "" {
		return "/", nil
	}
	if strings.Contains(path, "/") {
		return "", badURL("the path is one virtual host, so drop the extra / or write it as %2F")
	}
	return unescape(path)
}

func unescape(part string) (string, error) {
	text, err := url.PathUnescape(part)
	if err != nil {
		return "", badURL("a % must be followed by two hex digits, so write % itself as %25")
	}
	return text, nil
}

func isLoopback(address string) bool {
	host := hostOf(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
