// Package testcerts makes certificates for this project's tests.
package testcerts

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A Pair is a certificate and its key, in memory and in files.
type Pair struct {
	tls.Certificate
	CertPEM, KeyPEM   []byte
	CertFile, KeyFile string
}

// An Authority signs certificates.
type Authority struct {
	Pair
	t testing.TB
}

// NewAuthority makes one that signs its own.
func NewAuthority(t testing.TB) Authority {
	a := Authority{t: t}
	a.Pair = a.Sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "authority " + rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return a
}

// Trust returns the settings of a client that trusts the authority, and shows the certificate given, if any, whoever signed that.
func (a Authority) Trust(own ...Pair) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(a.Leaf)
	if len(own) > 0 {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own[0].Certificate, nil }
	}
	return config
}

// Issue returns a certificate with a common name, for any host names and IP addresses.
func (a Authority) Issue(name string, hosts ...string) Pair {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return a.Sign(template)
}

// Sign makes a key and its certificate, which is valid now unless the template has dates.
func (a Authority) Sign(template *x509.Certificate) (p Pair) {
	check := func(err error) {
		if err != nil {
			a.t.Fatal(err)
		}
	}
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	signer := a.Certificate
	if signer.Leaf == nil {
		signer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	p.CertPEM, p.KeyPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	p.Certificate, err = tls.X509KeyPair(p.CertPEM, p.KeyPEM)
	check(err)
	folder := a.t.TempDir()
	p.CertFile, p.KeyFile = filepath.Join(folder, "tls.crt"), filepath.Join(folder, "tls.key")
	check(os.WriteFile(p.CertFile, p.CertPEM, 0o600))
	check(os.WriteFile(p.KeyFile, p.KeyPEM, 0o600))
	return p
}
