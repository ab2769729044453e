//go:build interop && linux

package deploy_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"github.com/ferrymq/ferry/internal/must"
)

const (
	// gateway is the test's own address, and that of Docker's host on its default bridge.
	gateway       = "172.17.0.1"
	imageVariable = "FERRY_TEST_IMAGE"
)

// isolated runs the test again in network, mount and process namespaces of its own, and there calls body.
// So it can take any address and port, reaches nothing else, and leaves nothing behind.
func isolated(t *testing.T, body func(*testing.T, *network)) {
	if os.Getenv(imageVariable) != "" {
		body(t, newNetwork(t))
		return
	}
	if os.Geteuid() != 0 {
		t.Skip("only root can make hosts and run them as other users")
	}
	t.Parallel()
	scratch := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child",
		os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=5m")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + scratch, "TMPDIR=" + scratch, imageVariable + "=" + buildImage(t)}
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	must.Succeed(t, err)
}

// scratchFolder is for what has mounts in it. It is deleted once the namespaces are gone.
func scratchFolder(t *testing.T) string {
	folder := must.Get(os.MkdirTemp("", ""))(t) //nolint:usetesting // TempDir would delete through the mounts.
	must.Succeed(t, os.Chmod(folder, 0o755))
	return folder
}

// A network is a bridge with a name server.
type network struct {
	hosts int

	mu    sync.Mutex
	names map[string][]string
}

func newNetwork(t *testing.T) *network {
	n := &network{names: map[string][]string{}}
	must.Succeed(t, unix.Mount("tmpfs", "/run", "tmpfs", 0, "")) // For /run/netns.
	ip(t, "link set lo up", "link add switch address 02:00:00:00:00:01 up type bridge", "address add "+gateway+"/16 dev switch")
	server := &dns.Server{PacketConn: must.Get(net.ListenPacket("udp", gateway+":53"))(t), Handler: n}
	go func() { _ = server.ActivateAndServe() }() // It ends with the process.
	resolver := write(t, filepath.Join(scratchFolder(t), "resolv.conf"), "nameserver "+gateway+"\n")
	must.Succeed(t, unix.Mount(resolver, "/etc/resolv.conf", "", unix.MS_BIND, ""))
	return n
}

func ip(t *testing.T, commands ...string) {
	t.Helper()
	for _, command := range commands {
		run(t, strings.Fields("ip "+command)...)
	}
}

// A host is a network namespace on the bridge.
type host struct{ namespace, address string }

func (n *network) addHost(t *testing.T) host {
	n.hosts++
	name, address := fmt.Sprint("host", n.hosts), fmt.Sprint("172.17.0.", n.hosts+1)
	ip(t, "netns add "+name, "link add "+name+" master switch up type veth peer name eth0 netns "+name,
		"-n "+name+" link set lo up", "-n "+name+" link set eth0 up", "-n "+name+" address add "+address+"/16 dev eth0")
	return host{name, address}
}

// unplug leaves the host's address unanswered, as that of a deleted pod is.
func (h host) unplug(t *testing.T) { ip(t, "link delete "+h.namespace) }

func (n *network) name(name string, addresses ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[dns.Fqdn(name)] = addresses
}

func (n *network) ServeDNS(w dns.ResponseWriter, request *dns.Msg) {
	n.mu.Lock()
	defer n.mu.Unlock()
	question, reply := request.Question[0], new(dns.Msg).SetReply(request)
	if reply.Authoritative = true; len(n.names[question.Name]) == 0 {
		reply.Rcode = dns.RcodeNameError
	} else if question.Qtype == dns.TypeA {
		for _, address := range n.names[question.Name] {
			reply.Answer = append(reply.Answer, &dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(address)})
		}
	}
	_ = w.WriteMsg(reply) // The client asks again.
}

// publish maps a port as docker-proxy does, so the host sees clients come from the gateway.
func (h host) publish(t *testing.T, address, port string) {
	listener := must.Get(net.Listen("tcp", address))(t)
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			inner, err := net.Dial("tcp", net.JoinHostPort(h.address, port))
			if err != nil {
				_ = outer.Close()
				continue
			}
			go pipe(inner, outer)
			go pipe(outer, inner)
		}
	}()
}
