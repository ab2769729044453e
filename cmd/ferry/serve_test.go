package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// onFreePorts has serve take whichever ports are free.
func onFreePorts(s shell) shell {
	return s.with("FERRY_GRPC_PORT=0", "FERRY_AMQP_PORT=0", "FERRY_ROCKETMQ_PORT=0", "FERRY_HTTP_PORT=0", "FERRY_PEER_PORT=0", "FERRY_GOSSIP_PORT=0")
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestServeTakesFlagsOverVariablesAndStopsCleanly(t *testing.T) {
	s := onFreePorts(withoutBroker(t))
	data := t.TempDir()
	s = s.with("FERRY_DATA="+data, "FERRY_NAME=from-variable", "FERRY_ADMIN_USER=root", "FERRY_ADMIN_PASSWORD=from-variable")
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		j := s.with("FERRY_TIMEOUT=not-for-serve").job("serve", "--name", "from-flag", "--admin-password-file", writeFile(t, "\ufefffrom-file\r\n")).start()
		s.url = "ferry://root:from-file@" + j.await(&j.stderr, `level=INFO msg=ready grpc=(\S+)`)
		if table := s.ok("cluster", "status"); !strings.Contains(table, "from-flag") {
			t.Errorf("got\n%s", table)
		}
		s.fails("in use", "serve")
		j.signal(signal).exits(0)
	}
	if kept, err := os.ReadDir(data); err != nil || len(kept) == 0 {
		t.Errorf("FERRY_DATA holds %v: %v", kept, err)
	}
}

func TestServeNamesWhatIsWrong(t *testing.T) {
	s := onFreePorts(withoutBroker(t))
	s.with("FERRY_EXPECT=three").fails(`FERRY_EXPECT is "three".*give a whole number`, "serve")
	s.with("FERRY_LOG_LEVEL=loud").fails("FERRY_LOG_LEVEL.*give debug, info", "serve")
	s.with("FERRY_SEGMENT_BYTES=1").fails("FERRY_SEGMENT_BYTES", "serve")
	s.fails("FERRY_CLUSTER_SECRET", "serve", "--name", "n1", "--expect", "3")
	s.with("FERRY_ROCKETMQ_UNSIGNED_FROM=127.0.0.1,10.0.0.0/33").fails(`"10.0.0.0/33" is not an IP address`, "serve")
	for _, address := range []string{"http://host:9876", "host:port", "host:0", "0.0.0.0", ":9876"} {
		s.fails("--rocketmq-advertise", "serve", "--rocketmq-advertise", address)
	}
	s.fails("unknown flag", "serve", "--cluster-secret", "on-show")
	s.fails("--admin-password-file.*empty", "serve", "--admin-password-file", writeFile(t, "\n"))
	s.with("FERRY_CLUSTER_SECRET_FILE=missing").fails("no such file.*FERRY_CLUSTER_SECRET_FILE", "serve")
}
