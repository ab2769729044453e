package main

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/internal/testcerts"
)

func TestSecretsAreInNoOutputOrArgument(t *testing.T) {
	const mark, password, wrong = "MARKED", `MARKED "right"/@%`, `MARKED"wrong`
	s := onFreePorts(withoutBroker(t)).with("FERRY_AMQPS_PORT=0")
	ca := testcerts.NewAuthority(t)
	own := ca.Issue("ferry", "localhost")
	forbidden := []string{mark, strings.Split(string(own.KeyPEM), "\n")[1], base64.StdEncoding.EncodeToString([]byte("root:" + mark))[:12]}
	search := func(where, text string) {
		t.Helper()
		for _, secret := range forbidden {
			if strings.Contains(text, secret) {
				t.Errorf("a secret is in %s: %q", where, text)
			}
		}
	}
	searchArguments := func(j *job) {
		if runtime.GOOS == "linux" {
			var arguments []byte
			proctest.Await(t, "the kernel shows the arguments", func() bool { // It has none for a moment after Start.
				arguments, _ = os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", j.Process.Pid))
				return len(arguments) > 0
			})
			search("the arguments", string(arguments))
		}
	}
	fails := func(s shell, pattern string, args ...string) {
		t.Helper()
		search("an error", s.fails(pattern, args...))
	}

	serve := s.with("FERRY_CLUSTER_SECRET="+strings.Repeat(mark, 6), "FERRY_ADMIN_USER=root", "FERRY_ADMIN_PASSWORD_FILE="+writeFile(t, password),
		"FERRY_TLS_CERT="+own.CertFile, "FERRY_TLS_KEY="+own.KeyFile, "FERRY_LOG_LEVEL=debug")
	node := serve.job("serve").start()
	listening := func(door string) string { return node.await(&node.stderr, `msg=ready.* `+door+`=(\S+)`) }
	host := listening("grpc")
	searchArguments(node)
	fails(serve.with("FERRY_TLS_KEY="+string(own.KeyPEM)), "--tls-key: .*give the path", "serve")
	fails(serve.with("FERRY_TLS_CERT="+own.KeyFile), "swapped", "serve")
	fails(serve.with("FERRY_CLUSTER_SECRET_FILE="+password), "no such file", "serve")
	fails(serve.with("FERRY_CLUSTER_SECRET="+mark), "secret", "serve")
	fails(serve.with("FERRY_JOIN=ferry://root:"+mark+"@"+host), "--join looks like a URL", "serve")
	fails(serve.with("FERRY_EXPECT=ferry://root:"+wrong+"@"+host), "FERRY_EXPECT", "serve")
	fails(serve, "never an argument", "serve", "--admin-password="+password)
	fails(s, "unknown flag: -p", "queue", "list", "-p"+password)
	fails(s, "bad flag syntax", "queue", "list", "---password="+password)
	fails(s, "never an argument", "user", "add", "shop", "--password-stdin="+password)
	fails(s, "unknown command", "ferry://root:"+wrong+"@"+host)
	fails(s, "--url has a password", "queue", "list", "--url", "ferry://root:"+mark+"@"+host)
	fails(s.with("FERRY_URL=ferry://root:"+password+"@"+host), "bad URL", "queue", "list")
	fails(s.with("FERRY_URL=ferry://root:"+mark), "bad URL", "bench")
	fails(s.with("FERRY_URL=ferry://root:"+wrong+"@"+host), "password is wrong", "cluster", "status")
	fails(s.with("FERRY_URL=ferry://"+mark+"@"+host), "no password; set FERRY_PASSWORD", "queue", "list")

	s.url = "ferrys://root@" + strings.Replace(host, "127.0.0.1", "localhost", 1) + "?cacertfile=" + ca.CertFile
	fails(s.with("FERRY_PASSWORD="+wrong), "password is wrong", "queue", "list")
	search("a status", s.with("FERRY_PASSWORD_FILE="+writeFile(t, password+"\r\n")).ok("cluster", "status"))
	s = s.with("FERRY_PASSWORD=" + password)
	s.given(wrong).ok("user", "add", "shop")
	fails(s.given(wrong), "exists", "user", "add", "shop")
	fails(s.given(strings.Repeat(mark, 1000)), "password", "user", "passwd", "shop")
	search("a new key", s.given(wrong).ok("user", "key", "add", "shop", "--id", "key", "--secret-stdin"))
	fails(s.given(password), "exists", "user", "key", "add", "shop", "--id", "key", "--secret-stdin")
	search("the lists", s.ok("user", "list", "--json")+s.ok("user", "key", "list", "--json", "--vhost", "/"))
	bench := s.job("bench", "--duration", "300ms", "--json").start()
	searchArguments(bench)
	search("a benchmark", bench.exits(0).stdout.String()+bench.stderr.String())

	login := url.UserPassword("root", wrong).String()
	if _, err := amqp.Dial("amqp://" + login + "@" + listening("amqp")); err == nil {
		t.Error("AMQP took a wrong password")
	}
	response, err := http.Get("http://" + login + "@" + listening("http") + "/api/cluster")
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusUnauthorized {
		t.Errorf("HTTP answered a wrong password with %v, %v", response, err)
	}
	node.signal(os.Interrupt).exits(0)
	search("the node's log", node.stdout.String()+node.stderr.String())
}

func TestServeRefusesHalfOfTLS(t *testing.T) {
	s := onFreePorts(withoutBroker(t))
	s.fails("both a certificate and its key", "serve", "--tls-cert", "node.pem")
	s.fails("nothing without TLS", "serve", "--tls-client-ca", "ca.pem")
	s.fails("nothing without TLS", "serve", "--plaintext-from", "none")
}

func TestFilesArePrivateWhateverTheUmask(t *testing.T) {
	s, folder := onFreePorts(withoutBroker(t)), t.TempDir()
	withoutUmask := func(arguments string) *job {
		j := s.job()
		sh, err := exec.LookPath("sh")
		if err != nil {
			t.Fatal(err)
		}
		j.Path, j.Args, j.Dir = sh, []string{"sh", "-c", `umask 0 && exec "$0" ` + arguments, j.Path}, folder
		return j.start()
	}
	node := withoutUmask("serve --data parent/data --segment-bytes 65536")
	s.url = "ferry://" + node.await(&node.stderr, `msg=ready grpc=(\S+)`)
	s.ok("queue", "declare", "q")
	s.given(strings.Repeat(strings.Repeat("x", 40_000)+"\n", 10)).ok("publish", "--queue", "q", "--lines")
	withoutUmask("backup named.ferry").exits(0)
	withoutUmask("backup - > redirected.ferry").exits(0)
	node.signal(os.Interrupt).exits(0)
	withoutUmask("restore named.ferry --data restored").exits(0)

	found := 0
	err := filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if found++; err == nil && path != folder && info.Mode()&0o077 != 0 {
			t.Errorf("%s is %v", path, info.Mode())
		}
		return err
	})
	if err != nil || found < 15 {
		t.Errorf("found %d files and folders: %v", found, err)
	}
}
