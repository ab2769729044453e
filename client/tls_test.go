package client

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/ferrymq/ferry/internal/testcerts"
)

func TestWhichNamesANodeMayHave(t *testing.T) {
	ca, stranger := testcerts.NewAuthority(t), testcerts.NewAuthority(t)
	given := []string{"a.test:7672", "b.test:7672"}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	shake := func(config *tls.Config, address string, shown testcerts.Pair) error {
		go func() {
			if socket, err := listener.Accept(); err == nil {
				_, _ = io.Copy(io.Discard, tls.Server(socket, &tls.Config{Certificates: []tls.Certificate{shown.Certificate}}))
				_ = socket.Close()
			}
		}()
		socket, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close() //nolint:errcheck // Nothing is written.
		h := newHandshaker(config, address, given)
		_, _, err = h.ClientHandshake(t.Context(), "", socket)
		return h.explain(err)
	}
	for _, c := range []struct {
		address, expected, shown string
		signer                   testcerts.Authority
		want                     error
	}{
		{"a.test:7672", "", "a.test", ca, nil},
		{"a.test:7672", "", "b.test", ca, ErrTLS},
		{"a.test:7672", "c.test", "c.test", ca, nil},
		{"a.test:7672", "c.test", "a.test", ca, ErrTLS},
		{"10.0.0.2:7672", "", "10.0.0.2", ca, nil},
		{"10.0.0.2:7672", "", "b.test", ca, nil},
		{"10.0.0.2:7672", "c.test", "c.test", ca, nil},
		{"10.0.0.2:7672", "c.test", "10.0.0.2", ca, nil},
		{"10.0.0.2:7672", "", "c.test", ca, ErrTLS},
		{"10.0.0.2:7672", "", "b.test", stranger, ErrTLS},
	} {
		config := ca.Trust()
		config.ServerName = c.expected
		if err := shake(config, c.address, c.signer.Issue("node", c.shown)); !errors.Is(err, c.want) {
			t.Errorf("%s, expected as %q, showed %s: got %v, want %v", c.address, c.expected, c.shown, err, c.want)
		}
	}
	pinned, errNotPinned := ca.Trust(), errors.New("not the pinned key")
	pinned.VerifyConnection = func(tls.ConnectionState) error { return errNotPinned }
	if err := shake(pinned, "10.0.0.2:7672", ca.Issue("node", "a.test")); !errors.Is(err, errNotPinned) {
		t.Errorf("the program's own check gave %v", err)
	}
}
