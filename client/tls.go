package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc/credentials"

	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/internal/pemfile"
)

// TLS gives the settings for a ferrys:// URL, such as certificates that are not in files. The URL's query overrides them.
func TLS(config *tls.Config) DialOption {
	return DialOption{func(t *target) { t.tls.base = config }}
}

// tlsSettings is what a ferrys:// URL and the options say.
type tlsSettings struct {
	on                                    bool
	caFile, certFile, keyFile, serverName string
	base                                  *tls.Config
}

func (s *tlsSettings) hasCertificate() bool {
	return s.certFile != "" || s.base != nil && (len(s.base.Certificates) > 0 || s.base.GetClientCertificate != nil)
}

// load reads the files. It returns nil for plaintext.
func (s *tlsSettings) load() (config *tls.Config, err error) {
	if !s.on {
		return nil, nil
	}
	config = cmp.Or(s.base.Clone(), &tls.Config{})
	config.ServerName = cmp.Or(s.serverName, config.ServerName)
	if s.caFile != "" {
		if config.RootCAs, err = pemfile.Authorities(pemfile.Read("the URL's cacertfile", s.caFile)); err != nil {
			return nil, failf(ErrTLS, "%v", err)
		}
	}
	if s.certFile != "" {
		pair, err := pemfile.Pair(pemfile.Read("the URL's certfile", s.certFile), pemfile.Read("the URL's keyfile", s.keyFile))
		if err != nil {
			return nil, failf(ErrTLS, "%v", err)
		}
		// It goes even to a node that trusts other authorities, which then says so.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil }
	}
	return config, nil
}

// A handshaker is a link's TLS. It keeps why that failed, which gRPC would pass on only as text.
type handshaker struct {
	credentials.TransportCredentials
	config  *tls.Config
	names   []string // The node's certificate must be for one of them.
	failure atomic.Pointer[error]
}

// newHandshaker holds an address from the URL to its own name. One that a verified node has told of may also have
// any name in the URL, since nodes often share a certificate and advertise bare IP addresses.
func newHandshaker(config *tls.Config, address string, given []string) *handshaker {
	names := []string{cmp.Or(config.ServerName, hostOf(address))}
	if !slices.Contains(given, address) && config.ServerName == "" {
		names = append(names, lists.Map(given, hostOf)...)
	} else if !slices.Contains(given, address) {
		names = append(names, hostOf(address))
	}
	return &handshaker{TransportCredentials: credentials.NewTLS(nil), config: config, names: names}
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	host, _, _ = strings.Cut(host, "%")
	return host
}

func (h *handshaker) ClientHandshake(ctx context.Context, _ string, socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config := h.config.Clone()
	config.ServerName, config.NextProtos = h.names[0], []string{"h2"}
	if len(h.names) > 1 && !config.InsecureSkipVerify { // Package tls can check only one name.
		config.InsecureSkipVerify, config.VerifyPeerCertificate, config.VerifyConnection = true, nil, h.verify
	}
	conn := tls.Client(socket, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		h.note(err)
		return nil, nil, err
	}
	security := credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}
	return alertReader{conn, h}, credentials.TLSInfo{State: conn.ConnectionState(), CommonAuthInfo: security}, nil
}

// verify does what package tls would, the program's own checks included, for any of the names.
func (h *handshaker) verify(state tls.ConnectionState) (err error) {
	leaf := state.PeerCertificates[0]
	options := x509.VerifyOptions{DNSName: h.names[0], Roots: h.config.RootCAs, Intermediates: x509.NewCertPool()}
	if i := slices.IndexFunc(h.names, func(name string) bool { return leaf.VerifyHostname(name) == nil }); i >= 0 {
		options.DNSName = h.names[i]
	}
	if h.config.Time != nil {
		options.CurrentTime = h.config.Time()
	}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if state.VerifiedChains, err = leaf.Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	if check := h.config.VerifyPeerCertificate; check != nil {
		err = check(lists.Map(state.PeerCertificates, func(c *x509.Certificate) []byte { return c.Raw }), state.VerifiedChains)
	}
	if check := h.config.VerifyConnection; check != nil && err == nil {
		err = check(state)
	}
	return err
}

// note keeps a failure that trying again would not cure.
func (h *handshaker) note(err error) {
	var remedy string
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(x509.HostnameError)):
		remedy = "use a name that is in the node's certificate, or give one as ?server_name_indication=NAME"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		remedy = "give the authority that signed the node's certificate, as ?cacertfile=FILE"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		remedy = "check the node's certificate, and this machine's clock"
	case errors.As(err, new(tls.RecordHeaderError)):
		remedy = "start the node with --tls-cert, or use ferry://"
	case network != nil && network.Op == "remote error":
		remedy = "check that this is the gRPC port, and that the node's --tls-client-ca has signed any client certificate"
	default:
		return
	}
	h.failure.Store(new(failf(ErrTLS, "%v; %s", err, remedy)))
}

// explain gives the reason for a link's failure, if that was TLS.
func (h *handshaker) explain(err error) error {
	if h == nil || h.failure.Load() == nil {
		return err
	}
	return *h.failure.Load()
}

// An alertReader sees a node refuse the client's certificate, which in TLS 1.3 comes after the handshake.
type alertReader struct {
	net.Conn
	handshaker *handshaker
}

func (r alertReader) Read(into []byte) (int, error) {
	n, err := r.Conn.Read(into)
	if err != nil {
		r.handshaker.note(err)
	}
	return n, err
}
