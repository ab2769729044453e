package client

import (
	"encoding/base64"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/ferrymq/ferry/api"
)

// DefaultURL reaches a node on this machine that was started with no configuration.
const DefaultURL = "ferry://guest:guest@localhost/"

const (
	scheme = "ferry://"
	guest  = "guest"
)

// hostForm is a name or an IPv4 address, or an IPv6 address and perhaps its zone.
var hostForm = regexp.MustCompile(`^([\w.-]+|[[:xdigit:].]*:[[:xdigit:].:]+(%[\w.-]+)?)$`)

// A target is what a URL says.
type target struct {
	login
	addresses []string // Each is host:port.
}

type login struct {
	user, password, vhost string
}

func (l login) metadata() metadata.MD {
	return metadata.Pairs(
		api.AuthorizationKey, "Basic "+base64.StdEncoding.EncodeToString([]byte(l.user+":"+l.password)),
		api.VHostKey, url.PathEscape(l.vhost),
	)
}

// badURL quotes no part of the URL, because in a malformed one any part may be the password.
func badURL(problem string) error {
	return failf(ErrInvalid, "bad URL: %s; the form is ferry://user:password@host1,host2:7672/vhost", problem)
}

// parseURL stands in for net/url, which takes only one host, and whose errors quote the password.
func parseURL(raw string) (target, error) {
	if raw = strings.TrimSpace(raw); raw == "" {
		raw = DefaultURL
	}
	if len(raw) < len(scheme) || !strings.EqualFold(raw[:len(scheme)], scheme) {
		return target{}, badURL("it must begin with " + scheme)
	}
	rest := raw[len(scheme):]

	t := target{login: login{user: guest, password: guest}}
	var err error
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if t.user, t.password, err = parseLogin(rest[:at]); err != nil {
			return target{}, err
		}
		rest = rest[at+1:]
	}
	if strings.ContainsAny(rest, "?#") {
		return target{}, badURL("it takes no query or fragment, so write ? as %3F and # as %23")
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

func parseLogin(raw string) (user, password string, err error) {
	if strings.Contains(raw, "/") {
		return "", "", badURL("write / in a login as %2F, and @ in a virtual host as %40")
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
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
