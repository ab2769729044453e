package agent

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ferrymq/ferry/internal/wake"
)

// A Link is what is wrong with the traffic between a node and one address.
type Link struct {
	Fault           Fault
	DropOut, DropIn bool
	// Forget keeps a connection silent for good once it has dropped anything, as a firewall that loses its state does.
	Forget bool
	Delay  time.Duration // Each way.
	Reset  bool          // Closes the connections that are open when the order comes.
}

// TCP sends again after this long, and doubles the wait each time. So data outwaits the healing of its link.
const firstRetransmission = 200 * time.Millisecond

// A Network passes a node's traffic through its links. Between two nodes, the one that dials does so for both ways.
type Network struct {
	witness *witness

	mu     sync.Mutex
	links  map[string]Link
	relays map[*relay]struct{}
}

func newNetwork(w *witness) *Network { return &Network{witness: w, relays: map[*relay]struct{}{}} }

func (n *Network) obey(links map[string]Link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.links = links
	for r := range n.relays {
		if l := links[r.address]; l.Reset && r.socket.Close() == nil {
			n.witness.biteOnce(l.Fault, "a connection is reset")
		}
	}
}

func (n *Network) link(address string) Link {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.links[address]
}

// Dial opens a TCP connection, which takes a link that works both ways.
func (n *Network) Dial(ctx context.Context, address string) (net.Conn, error) {
	for l := n.link(address); l.DropOut || l.DropIn; l = n.link(address) {
		if !wake.Sleep(ctx, time.Second) { // As for a lost SYN.
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: ctx.Err()}
		}
	}
	socket, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return n.relay(socket, address), nil
}

// Listener passes the connections that a listener accepts through the link of its own address.
func (n *Network) Listener(l net.Listener) net.Listener { return listener{l, n} }

type listener struct {
	net.Listener
	network *Network
}

func (l listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.network.relay(socket, l.Addr().String()), nil
}

// Gossip gives gossip a transport whose packets and streams go through the links.
func (n *Network) Gossip(c *memberlist.Config) error {
	t, err := memberlist.NewNetTransport(&memberlist.NetTransportConfig{BindAddrs: []string{c.BindAddr}, BindPort: c.BindPort, Logger: c.Logger})
	c.Transport = gossip{t, n}
	return err
}

// gossip embeds the narrower of memberlist's interfaces, so that these two methods are its only ways out.
type gossip struct {
	memberlist.Transport
	network *Network
}

func (g gossip) WriteTo(packet []byte, address string) (time.Time, error) {
	switch l := g.network.link(address); {
	case l.DropOut:
	case l.Delay > 0:
		packet = append([]byte(nil), packet...)
		time.AfterFunc(l.Delay, func() { _, _ = g.Transport.WriteTo(packet, address) })
	default:
		return g.Transport.WriteTo(packet, address)
	}
	return time.Now(), nil
}

func (g gossip) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return g.network.Dial(ctx, address)
}
