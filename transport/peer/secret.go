package peer

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
	"time"
)

const (
	// minSecretBytes keeps the secret from being guessed offline by someone who has seen a handshake.
	minSecretBytes = 16
	keyIterations  = 50_000
	tlsName        = "ferry-peer"
)

// Keys are what the cluster secret gives a node.
type Keys struct {
	Gossip []byte
	tls    *tls.Config
}

// DeriveKeys returns the same keys on every node that has the secret.
//
// Both ends of a link present a certificate for the one derived key, and trust no other.
func DeriveKeys(secret string) (*Keys, error) {
	if len(secret) < minSecretBytes {
		return nil, fmt.Errorf("the cluster secret has %d bytes and needs at least %d; make one with `openssl rand -hex 32`", len(secret), minSecretBytes)
	}
	derived, err := pbkdf2.Key(sha256.New, secret, []byte("ferry cluster keys 1"), keyIterations, 2*ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(derived[:ed25519.SeedSize])
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{tlsName},
		// Valid whatever a node's clock says.
		NotBefore:   time.Unix(0, 0),
		NotAfter:    time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	// Ed25519 signs deterministically, so every node makes the very same certificate.
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &Keys{Gossip: derived[ed25519.SeedSize:], tls: &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		ServerName:                  tlsName,
		RootCAs:                     trusted,
		ClientCAs:                   trusted,
		ClientAuth:                  tls.RequireAndVerifyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}}, nil
}
