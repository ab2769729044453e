// Package pemfile reads certificates and keys as people save them, and says what is wrong with those that it cannot use.
package pemfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes is many times a system's whole bundle of authorities.
const maxBytes = 4 << 20

// A File is a setting's file, as it was when it was read.
type File struct {
	setting, path string
	content       []byte
	err           error
}

// Read leaves a failure for whatever uses the file to report.
func Read(setting, path string) File {
	f := File{setting: setting, path: path}
	file, err := os.Open(path)
	if err == nil {
		f.content, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
		_ = file.Close() // It was only read.
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // Without the path, which may be a key that was given in place of its file.
	}
	if err != nil {
		f.err = fmt.Errorf("%s: %w; give the path of a PEM file that this user can read", setting, err)
	}
	return f
}

// Equal reports whether two readings found the same.
func (f File) Equal(other File) bool {
	return bytes.Equal(f.content, other.content) && (f.err == nil) == (other.err == nil)
}

func (f File) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s %s", f.setting, f.path, fmt.Sprintf(format, args...))
}

// blocks returns those of one kind. It refuses a file with a broken block, which pem.Decode would skip.
func (f File) blocks(kind, fromDER string) (wanted []*pem.Block, err error) {
	if f.err != nil {
		return nil, f.err
	}
	var text []byte
	for line := range bytes.FieldsFuncSeq(f.content, func(r rune) bool { return r == '\r' || r == '\n' }) {
		text = append(append(text, bytes.Trim(line, " \t\ufeff")...), '\n') // Files that were joined have a mark each.
	}
	var kinds []string
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if kinds = append(kinds, block.Type); strings.HasSuffix(block.Type, kind) {
			wanted = append(wanted, block)
		}
	}
	switch {
	case len(f.content) > maxBytes:
		return nil, f.errorf("has more than %d MiB; give a PEM file", maxBytes>>20)
	case len(kinds) < bytes.Count(text, []byte("-----BEGIN")):
		return nil, f.errorf("has a PEM block that is cut short or damaged; copy the file again")
	case len(wanted) > 0:
		return wanted, nil
	case len(kinds) > 0:
		return nil, f.errorf("holds a %.40q and no %q; check that the files are not swapped", kinds[0], kind)
	case isDER(f.content):
		return nil, f.errorf("is DER or PKCS#12, not PEM; convert it with `%s` or `openssl pkcs12 -nodes`", fromDER)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, f.errorf("is empty; put a %q in it, as PEM", kind)
	}
	return nil, f.errorf("is not PEM; give a file with a line -----BEGIN %s-----", kind)
}

// isDER looks for the start of an ASN.1 sequence.
func isDER(content []byte) bool { return len(content) > 1 && content[0] == 0x30 }

func (f File) certificates() (certificates []*x509.Certificate, err error) {
	blocks, err := f.blocks("CERTIFICATE", "openssl x509 -inform der")
	for i, block := range blocks {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, f.errorf("has a certificate, number %d, that cannot be read (%v); write it again with `openssl x509`", i+1, err)
		}
		certificates = append(certificates, certificate)
	}
	return certificates, err
}

func (f File) checkDates(certificate *x509.Certificate) error {
	switch now := time.Now(); {
	case now.After(certificate.NotAfter):
		return f.errorf("expired at %s; renew it, or correct this machine's clock", certificate.NotAfter.Format(time.RFC3339))
	case now.Before(certificate.NotBefore):
		return f.errorf("is not valid until %s; wait, or correct this machine's clock", certificate.NotBefore.Format(time.RFC3339))
	}
	return nil
}

// Authorities returns the certificates to trust. A bundle may have some that have expired.
func Authorities(f File) (*x509.CertPool, error) {
	certificates, err := f.certificates()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(certificates, func(c *x509.Certificate) bool { return f.checkDates(c) == nil }) {
		return nil, f.checkDates(certificates[0])
	}
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// Pair returns a certificate, with the chain that follows it, and its key. One file may hold both.
func Pair(chain, key File) (*tls.Certificate, error) {
	certificates, err := chain.certificates()
	if err != nil {
		return nil, err
	}
	keys, err := key.blocks("PRIVATE KEY", "openssl pkey -inform der")
	if err != nil {
		return nil, err
	}
	if strings.Contains(keys[0].Type+keys[0].Headers["Proc-Type"], "ENCRYPTED") {
		return nil, key.errorf("is encrypted; write it without its passphrase with `openssl pkey`, to a file that only this user can read")
	}
	var encoded []byte
	for _, certificate := range certificates {
		encoded = append(encoded, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	pair, err := tls.X509KeyPair(encoded, pem.EncodeToMemory(keys[0]))
	if err != nil {
		return nil, key.errorf("is not the key of the first certificate in %s (%v); give the two that were made together, with any authorities after that certificate",
			chain.path, err)
	}
	return &pair, chain.checkDates(certificates[0])
}
