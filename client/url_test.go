package client

import (
	"errors"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

var goodURLs = map[string]target{
	"":                                   {login{"guest", "guest", "/"}, []string{"localhost:7672"}, tlsSettings{}, "", 0, nil},
	"ferry://a":                          {login{"guest", "guest", "/"}, []string{"a:7672"}, tlsSettings{}, "", 0, nil},
	" FERRY://a/\r\n":                    {login{"guest", "guest", "/"}, []string{"a:7672"}, tlsSettings{}, "", 0, nil},
	"ferry://u:p@a, b:7682/shop":         {login{"u", "p", "shop"}, []string{"a:7672", "b:7682"}, tlsSettings{}, "", 0, nil},
	"ferry://u%40x:p%2F%25+@a/%2F":       {login{"u@x", "p/%+", "/"}, []string{"a:7672"}, tlsSettings{}, "", 0, nil},
	"ferry://u:p@:#?,@a/caf%C3%A9%40":    {login{"u", "p@:#?,", "café@"}, []string{"a:7672"}, tlsSettings{}, "", 0, nil},
	"ferry://[::1],[fe80::1%25eth0]:1/v": {login{"guest", "guest", "v"}, []string{"[::1]:7672", "[fe80::1%eth0]:1"}, tlsSettings{}, "", 0, nil},
	"FERRYS://a":                         {login{"guest", "guest", "/"}, []string{"a:7672"}, tlsSettings{on: true}, "", 0, nil},

	"ferrys://u:p?@a?cacertfile=/c+a%40.pem&server_name_indication=b": {
		login{"u", "p?", "/"}, []string{"a:7672"}, tlsSettings{on: true, caFile: "/c+a@.pem", serverName: "b"}, "", 0, nil,
	},
	"ferrys://a/v?certfile=c&keyfile=k": {login{"", "", "v"}, []string{"a:7672"}, tlsSettings{on: true, certFile: "c", keyFile: "k"}, "", 0, nil},
}

var badURLs = map[string]string{
	"localhost:7672":          "begin with ferry://",
	"amqp://u:secret@a":       "begin with ferry://",
	"ferry://":                "host is missing",
	"ferry://u:secret@/":      "host is missing",
	"ferry://u:secret@a,,b":   "host is missing",
	"ferry://u:secret":        "port",
	"ferry://u:secret@a:0":    "port",
	"ferry://a:65536":         "port",
	"ferry://::1":             "brackets",
	"ferry://u:secret/x@a":    "%2F",
	"ferry://u:secret%@a":     "%25",
	"ferry://secret@a":        "a password",
	"ferry://u%3Ax:secret@a":  "no colon",
	"ferry://u:secret@a/v/":   "extra /",
	"ferry://u:secret@a/?x=1": "query",

	"ferry://a?cacertfile=secret":          "is for ferrys://",
	"ferrys://a?password=secret":           "takes cacertfile",
	"ferrys://a?cacertfile=":               "with a value",
	"ferrys://a?cacertfile=a&cacertfile=b": "once",
	"ferrys://a?keyfile=secret":            "both certfile and keyfile",
}

func TestURLForms(t *testing.T) {
	for raw, want := range goodURLs {
		if got, err := parseURL(raw); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v; want %v", raw, got, err, want)
		}
	}
}

func TestBadURLGivesTheRemedyAndNotThePassword(t *testing.T) {
	for raw, want := range badURLs {
		_, err := Dial(t.Context(), raw)
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v; want ErrInvalid that mentions %q", raw, err, want)
		}
	}
}

// FuzzParseURL checks that what parses can be written out and parsed again to the same thing.
func FuzzParseURL(f *testing.F) {
	for raw := range goodURLs {
		f.Add(raw)
	}
	for raw := range badURLs {
		f.Add(raw)
	}
	escape := func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
	f.Fuzz(func(t *testing.T, raw string) {
		parsed, err := parseURL(raw)
		if err != nil {
			if !errors.Is(err, ErrInvalid) {
				t.Fatalf("got %v; want ErrInvalid", err)
			}
			return
		}
		hosts := strings.ReplaceAll(strings.Join(parsed.addresses, ","), "%", "%25")
		written := hosts + "/" + escape(parsed.vhost)
		if parsed.user != "" {
			written = escape(parsed.user) + ":" + escape(parsed.password) + "@" + written
		}
		if s := parsed.tls; s.on {
			written = tlsScheme + written + "?"
			for name, value := range map[string]string{"cacertfile": s.caFile, "certfile": s.certFile, "keyfile": s.keyFile, "server_name_indication": s.serverName} {
				if value != "" {
					written += name + "=" + escape(value) + "&"
				}
			}
		} else {
			written = scheme + written
		}
		if again, err := parseURL(written); err != nil || !reflect.DeepEqual(again, parsed) {
			t.Fatalf("%q gave %v, but %q gave %v, %v", raw, parsed, written, again, err)
		}
	})
}
