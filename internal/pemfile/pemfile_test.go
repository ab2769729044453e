package pemfile

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/ferrymq/ferry/internal/testcerts"
)

func saved(t *testing.T, setting, content string) File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(setting, path)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	ca := testcerts.NewAuthority(t)
	node := ca.Issue("node", "localhost")
	for name, save := range map[string]func(string) string{
		"clean":          func(s string) string { return s },
		"Notepad":        func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"no last end":    strings.TrimSpace,
		"from YAML":      func(s string) string { return "\n    " + strings.ReplaceAll(s, "\n", " \n    ") },
		"with a heading": func(s string) string { return "Bag Attributes\n    localKeyID: 01\n" + s },
		"joined marks":   func(s string) string { return strings.ReplaceAll(s, "-----BEGIN", "\ufeff-----BEGIN") },
		"PowerShell": func(s string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return wide
		},
	} {
		all := saved(t, "both", save(string(node.KeyPEM)+string(node.CertPEM)+string(ca.CertPEM)))
		pair, err := Pair(all, all)
		if err != nil || !pair.Leaf.Equal(node.Leaf) || len(pair.Certificate) != 2 {
			t.Errorf("%s: the pair: %v", name, err)
		}
		if pool, err := Authorities(saved(t, "ca", save(string(ca.CertPEM)))); err != nil || !pool.Equal(ca.Trust().RootCAs) {
			t.Errorf("%s: the authorities: %v", name, err)
		}
	}
}

func TestABadFileGetsItsCauseAndRemedy(t *testing.T) {
	ca := testcerts.NewAuthority(t)
	node := ca.Issue("node")
	expired := ca.Sign(&x509.Certificate{NotAfter: time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)})
	early := ca.Sign(&x509.Certificate{NotBefore: time.Now().Add(time.Hour), NotAfter: time.Now().Add(2 * time.Hour)})
	cert, key := string(node.CertPEM), string(node.KeyPEM)
	keyBlock, _ := pem.Decode(node.KeyPEM)
	legacy := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED"}, Bytes: keyBlock.Bytes})
	for _, c := range [][3]string{
		{key, cert, `^cert: .* holds a "PRIVATE KEY" .* swapped`},
		{cert, cert, `^key: .* holds a "CERTIFICATE" .* swapped`},
		{string(node.Leaf.Raw), key, "^cert: .* is DER.*openssl x509"},
		{cert, string(keyBlock.Bytes), "^key: .* is DER.*openssl pkey"},
		{cert, strings.ReplaceAll(key, "PRIVATE", "ENCRYPTED PRIVATE"), "^key: .* is encrypted; .*openssl pkey"},
		{cert, string(legacy), "^key: .* is encrypted"},
		{cert, string(ca.KeyPEM), "^key: .* is not the key of"},
		{string(ca.CertPEM) + cert, key, "authorities after"},
		{string(expired.CertPEM), string(expired.KeyPEM), "^cert: .* expired at 2020-01-02.*renew"},
		{string(early.CertPEM), string(early.KeyPEM), "^cert: .* not valid until"},
		{cert + string(ca.CertPEM[:100]), key, "^cert: .* cut short"},
		{strings.ReplaceAll(cert, "CERTIFICATE", "CERTIFICATE REQUEST"), key, `holds a "CERTIFICATE REQUEST"`},
		{strings.ReplaceAll(key, "PRIVATE KEY", "CERTIFICATE"), key, "number 1, that cannot be read"},
		{"\n", key, "^cert: .* is empty"},
		{cert, "hunter2", "^key: .* is not PEM"},
		{strings.Repeat("x", maxBytes+1), key, "more than 4 MiB"},
	} {
		if _, err := Pair(saved(t, "cert", c[0]), saved(t, "key", c[1])); err == nil || !regexp.MustCompile(c[2]).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, c[2])
		}
	}
	if _, err := Pair(saved(t, "cert", cert), Read("key", key)); err == nil || strings.Contains(err.Error(), "BEGIN") {
		t.Errorf("a key in place of its path gave %v", err)
	}
	if _, err := Authorities(saved(t, "ca", string(expired.CertPEM))); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("an expired authority gave %v", err)
	}
	if _, err := Authorities(saved(t, "ca", string(expired.CertPEM)+string(ca.CertPEM))); err != nil {
		t.Errorf("a bundle with an expired authority gave %v", err)
	}
}

func FuzzPair(f *testing.F) {
	node := testcerts.NewAuthority(f).Issue("node")
	f.Add(append(bytes.Clone(node.CertPEM), node.KeyPEM...))
	f.Add(node.Leaf.Raw)
	f.Fuzz(func(t *testing.T, content []byte) {
		file := File{content: content}
		if pair, err := Pair(file, file); err == nil && (pair.Leaf == nil || pair.PrivateKey == nil) {
			t.Fatalf("%q gave half a pair", content)
		}
	})
}
