package secure_test

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/internal/testcerts"
	"github.com/ferrymq/ferry/server"
)

type log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *log) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

func open(t *testing.T, config secure.Config) (*secure.Gate, *log) {
	t.Helper()
	logged := &log{}
	gate, err := secure.Open(t.Context(), config, slog.New(slog.NewTextHandler(logged, nil)))
	must.Succeed(t, err)
	return gate, logged
}

// meet returns the common name of the node's certificate, or "" if the gate refuses the client.
func meet(gate *secure.Gate, config *tls.Config) string {
	near, far := net.Pipe()
	config.ServerName = "localhost"
	shown := make(chan string)
	go func() {
		conn, name := tls.Client(near, config), ""
		if conn.Handshake() == nil {
			name = conn.ConnectionState().PeerCertificates[0].Subject.CommonName
		}
		_, _ = io.Copy(io.Discard, near)
		shown <- name
	}()
	_, err := gate.Admit(far)
	_ = far.Close()
	if name := <-shown; err == nil {
		return name
	}
	return ""
}

func TestFilesAreReloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca, nextCA := testcerts.NewAuthority(t), testcerts.NewAuthority(t)
		first, second, third := ca.Issue("first", "localhost"), ca.Issue("second", "localhost"), ca.Issue("third", "localhost")
		link := filepath.Join(t.TempDir(), "..data")
		must.Succeed(t, os.Symlink(filepath.Dir(first.CertFile), link))
		config := secure.Config{Certificate: filepath.Join(link, "tls.crt"), Key: filepath.Join(link, "tls.key"), ClientCA: ca.CertFile}
		gate, logged := open(t, config)
		user := ca.Issue("shop")
		after := func(change string, err error, want string, complaints int) {
			t.Helper()
			must.Succeed(t, err)
			time.Sleep(5 * time.Second)
			if got, n := meet(gate, ca.Trust(user)), logged.count("level=ERROR"); got != want || n != complaints {
				t.Fatalf("after %s, the certificate is %q with %d complaints, want %q with %d", change, got, n, want, complaints)
			}
		}
		write := func(path string, content []byte) error { return os.WriteFile(path, content, 0o600) }
		after("nothing", nil, "first", 0)
		after("half a certificate", write(config.Certificate, second.CertPEM[:200]), "first", 1)
		after("a certificate without its key", write(config.Certificate, second.CertPEM), "first", 2)
		after("its key", write(config.Key, second.KeyPEM), "second", 2)
		after("a swap of the link", errors.Join(os.Symlink(filepath.Dir(third.CertFile), link+"_tmp"), os.Rename(link+"_tmp", link)), "third", 2)
		after("a missing authority", os.Remove(config.ClientCA), "third", 3)
		after("another authority", write(config.ClientCA, nextCA.CertPEM), "", 3)
		user = nextCA.Issue("shop")
		after("a client's renewal", nil, "third", 3)
		if n := logged.count("reloaded"); n != 3 {
			t.Errorf("%d reloads were logged, want 3", n)
		}
	})
}

func TestAHandshakeHasADeadlineAndFailuresDoNotFillTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := testcerts.NewAuthority(t)
		node := ca.Issue("node", "localhost")
		gate, logged := open(t, secure.Config{Certificate: node.CertFile, Key: node.KeyFile})
		var clients sync.WaitGroup
		for _, said := range []string{"", "\x16", "\x16\x03", "\x16\x03\x01"} {
			near, far := net.Pipe()
			clients.Go(func() { _, _ = io.Copy(near, strings.NewReader(said)) })
			clients.Go(func() {
				began := time.Now()
				if _, err := gate.Admit(far); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) != 10*time.Second {
					t.Errorf("a client that stalls after %q gave %v in %v", said, err, time.Since(began))
				}
			})
		}
		if clients.Wait(); logged.count("handshake failed") != 1 {
			t.Errorf("%d failures were logged, want 1", logged.count("handshake failed"))
		}
	})
}

func TestPlaintextIsForThisMachineByDefault(t *testing.T) {
	node := testcerts.NewAuthority(t).Issue("node")
	usual, subnet := server.Defaults().TLS.PlaintextFrom, []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	for _, c := range []struct {
		networks []netip.Prefix
		from, to string
		allowed  bool
	}{
		{usual, "127.0.0.1:1", "127.0.0.2:2", true},
		{usual, "[::1]:1", "[::1]:2", true},
		{usual, "[::ffff:127.0.0.1]:1", "[::ffff:127.0.0.1]:2", true},
		{usual, "10.0.0.1:1", "10.0.0.1:2", true},
		{usual, "10.0.0.2:1", "10.0.0.1:2", false},
		{usual, "[fe80::2%eth0]:1", "[fe80::1%eth0]:2", false},
		{usual, "", "", false},
		{subnet, "10.1.2.3:1", "10.0.0.1:2", true},
		{subnet, "10.0.0.1:1", "10.0.0.1:2", false},
		{nil, "127.0.0.1:1", "127.0.0.1:2", false},
	} {
		gate, _ := open(t, secure.Config{Certificate: node.CertFile, Key: node.KeyFile, PlaintextFrom: c.networks})
		if err := gate.CheckPlaintext(c.from, c.to); (err == nil) != c.allowed {
			t.Errorf("from %s to %s, with %v: got %v", c.from, c.to, c.networks, err)
		}
	}
}
