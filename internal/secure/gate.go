// Package secure puts TLS before the front doors. A port takes both TLS and plaintext, and tells them apart by the first byte,
// so that each door can refuse plaintext in words that its clients show.
package secure

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/pemfile"
)

const (
	// handshakeTimeout bounds how long a stranger can hold a socket.
	handshakeTimeout = 10 * time.Second
	// warningGap keeps strangers from filling the log.
	warningGap = 10 * time.Second
	// handshakeRecord begins TLS, and none of the doors' protocols: a RocketMQ frame would have over 350 MiB.
	handshakeRecord = 0x16
)

// Config names a node's files. Without a certificate there is no TLS, and plaintext is taken from anywhere.
type Config struct {
	Certificate, Key string
	ClientCA         string         // Who signs the certificates that clients may log in with.
	PlaintextFrom    []netip.Prefix // Where clients need no TLS.
}

// A Gate shakes hands with clients. A nil one lets all pass as they are.
type Gate struct {
	plaintextFrom []netip.Prefix
	logger        *slog.Logger
	pair          watched[tls.Certificate]
	clientCAs     watched[x509.CertPool]
	warnings      rate.Sometimes
}

// Open reads the files, and follows them until ctx ends. It returns nil if there is no certificate.
func Open(ctx context.Context, c Config, logger *slog.Logger) (*Gate, error) {
	if c.Certificate == "" {
		return nil, nil
	}
	g := &Gate{plaintextFrom: c.PlaintextFrom, logger: logger, warnings: rate.Sometimes{Interval: warningGap}}
	err := g.pair.follow(ctx, logger.With("flag", "--tls-cert"),
		func() []pemfile.File {
			return []pemfile.File{pemfile.Read("--tls-cert", c.Certificate), pemfile.Read("--tls-key", c.Key)}
		},
		func(files []pemfile.File) (*tls.Certificate, error) { return pemfile.Pair(files[0], files[1]) })
	if err == nil && c.ClientCA != "" {
		err = g.clientCAs.follow(ctx, logger.With("flag", "--tls-client-ca"),
			func() []pemfile.File { return []pemfile.File{pemfile.Read("--tls-client-ca", c.ClientCA)} },
			func(files []pemfile.File) (*x509.CertPool, error) { return pemfile.Authorities(files[0]) })
	}
	return g, err
}

// Expiry returns when the certificate now in use ends, if there is one.
func (g *Gate) Expiry() (at time.Time, has bool) {
	if g == nil {
		return at, false
	}
	return g.pair.Load().Leaf.NotAfter, true
}

// Admit waits for a client's first byte, and shakes hands if that begins TLS. The protocols are offered by ALPN.
// It closes the socket if it fails. Otherwise the caller must ask for the connection's Refusal.
func (g *Gate) Admit(socket net.Conn, protocols ...string) (net.Conn, error) {
	if g == nil {
		return socket, nil
	}
	_ = socket.SetDeadline(time.Now().Add(handshakeTimeout))
	conn, err := g.shakeHands(socket, protocols)
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	_ = socket.SetDeadline(time.Time{})
	return conn, nil
}

func (g *Gate) shakeHands(socket net.Conn, protocols []string) (net.Conn, error) {
	plain := &peeked{Conn: socket, first: make([]byte, 1)}
	if _, err := io.ReadFull(socket, plain.first); err != nil {
		return nil, err
	}
	if plain.first[0] != handshakeRecord {
		plain.refusal = g.CheckPlaintext(socket.RemoteAddr().String(), socket.LocalAddr().String())
		return plain, nil
	}
	// A resumed session would rest on files that may have been replaced.
	config := &tls.Config{Certificates: []tls.Certificate{*g.pair.Load()}, NextProtos: protocols, SessionTicketsDisabled: true}
	if config.ClientCAs = g.clientCAs.Load(); config.ClientCAs != nil {
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	conn := tls.Server(plain, config)
	err := conn.Handshake()
	if err != nil {
		g.noteFailure(socket, err)
		Finish(socket) // So that the client reads the alert.
	}
	return conn, err
}

func (g *Gate) noteFailure(socket net.Conn, err error) {
	level := slog.LevelDebug
	if hungUp := errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed); !hungUp {
		g.warnings.Do(func() { level = slog.LevelWarn })
	}
	g.logger.Log(context.Background(), level, "a TLS handshake failed",
		"client", socket.RemoteAddr().String(), "at", socket.LocalAddr().String(), "cause", err.Error())
}

// CheckPlaintext refuses a client, at the host:port given, that needs TLS.
// One that comes from the very address that it has reached is on this machine, and so counts as loopback too.
func (g *Gate) CheckPlaintext(remote, local string) error {
	from, to := hostOf(remote), hostOf(local)
	isAllowed := func(network netip.Prefix) bool {
		return network.Contains(from) || from.IsValid() && from == to && network.Addr().IsLoopback() && !from.IsLoopback()
	}
	if g == nil || slices.ContainsFunc(g.plaintextFrom, isAllowed) {
		return nil
	}
	return fsm.Refuse(fsm.Unauthenticated, "this node needs TLS from %s; turn it on in the client (ferrys://, amqps://, https:// or useTLS), "+
		"or allow the address with --plaintext-from", from)
}

func hostOf(address string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(address) // The zero address is in no network.
	return parsed.Addr().Unmap().WithZone("")
}
