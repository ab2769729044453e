package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

// devPortsAreFree says whether nothing listens where dev would.
func devPortsAreFree(offset int) bool {
	d := server.Defaults()
	for _, port := range []int{d.GRPCPort, d.AMQPPort, d.RocketMQPort, d.HTTPPort, d.PeerPort, d.GossipPort} {
		for i := range devNodes {
			listener, err := net.Listen("tcp", loopback(port+offset+i*devPortGap))
			if err != nil {
				return false
			}
			_ = listener.Close()
		}
	}
	return true
}

var offsetsTried atomic.Int64

// freeOffset gives parallel tests different ports, above the default ones and below those of the other test clusters.
func freeOffset(t *testing.T) (offset int) {
	const span = devNodes * devPortGap
	proctest.Await(t, "some ports are free", func() bool {
		offset = span + (os.Getpid()+span*int(offsetsTried.Add(1)))%(9*span)
		return devPortsAreFree(offset)
	})
	return offset
}

func (j *job) awaitPID(pattern string) int {
	j.t.Helper()
	pid, err := strconv.Atoi(j.await(&j.stdout, pattern+` +pid (\d+)\s`))
	if err != nil {
		j.t.Fatal(err)
	}
	return pid
}

func TestDev(t *testing.T) {
	s := withoutBroker(t)
	folder, offset := filepath.Join(t.TempDir(), "dev"), freeOffset(t)
	args := []string{"dev", "--data", folder, "--port-offset", fmt.Sprint(offset)}
	dev := s.with("FERRY_NAME=same", "FERRY_GRPC_PORT=0", "FERRY_ADMIN_USER=root", "FERRY_SEGMENT_BYTES=1").job(args...).start()
	s.url = dev.await(&dev.stdout, `export FERRY_URL=(\S+)\n`)
	if want := fmt.Sprintf("ferry://%s,%s,%s/", loopback(7672+offset), loopback(7682+offset), loopback(7692+offset)); s.url != want {
		t.Errorf("the URL is %s, want %s", s.url, want)
	}
	if secret, err := os.Stat(filepath.Join(folder, "cluster-secret")); err != nil || secret.Mode().Perm() != 0o600 {
		t.Errorf("the secret's file is %v: %v", secret, err)
	}
	s.ok("queue", "declare", "q")

	second := s.job("dev", "--data", folder, "--port-offset", fmt.Sprint(freeOffset(t))).start().exits(1)
	second.await(&second.stderr, `ferry: n\d cannot start: .*in use`)

	killed := dev.awaitPID("n1")
	if err := syscall.Kill(killed, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	s.ok("publish", "--queue", "q", "kept")
	pids := []int{dev.awaitPID("n1 is back:"), dev.awaitPID("n2"), dev.awaitPID("n3")}
	for _, pid := range pids {
		if pid == killed || syscall.Kill(pid, 0) != nil {
			t.Errorf("%d is no running node", pid)
		}
	}
	dev.signal(os.Interrupt).exits(0)
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("%d is still running", pid)
		}
	}

	dev = s.job(args...).start()
	dev.await(&dev.stdout, "Ferry is ready")
	s.prints("kept\n", "get", "q")
	dev.signal(os.Kill).exits(-1)
	proctest.Await(t, "the orphans have stopped", func() bool { return devPortsAreFree(offset) })
}

func TestDevFailsWithTheChildsReason(t *testing.T) {
	s := withoutBroker(t)
	offset := freeOffset(t)
	taken := listen(t, loopback(15682+offset))
	dev := s.job("dev", "--port-offset", fmt.Sprint(offset)).start().exits(1)
	dev.await(&dev.stderr, `ferry: n2 cannot start: .*address already in use; stop what has that port, .*--port-offset 100\n`)
	_ = taken.Close()
	if !devPortsAreFree(offset) {
		t.Error("a node is still running")
	}
}
