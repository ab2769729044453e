package lab

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
)

// Certificate returns the standard library's self-signed one for 127.0.0.1.
func Certificate() tls.Certificate {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return server.TLS.Certificates[0]
}

// UseTLS has the clusters that start from now on speak TLS to their clients.
func (l *Lab) UseTLS() error {
	certificate := Certificate()
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return err
	}
	l.PEMFile = l.Path("tls.pem")
	both := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	return os.WriteFile(l.PEMFile, append(both, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600)
}

// URL returns a client's URL for a port on loopback. With TLS, the scheme gains its s.
func (l *Lab) URL(scheme, port string) string {
	if l.PEMFile != "" {
		return scheme + "s://guest:guest@127.0.0.1:" + port + "/?cacertfile=" + l.PEMFile
	}
	return scheme + "://guest:guest@127.0.0.1:" + port
}
