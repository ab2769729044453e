package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// connect returns a connection that was dialled through a Network, its other end, and a way to set their link.
func connect(t *testing.T) (near, far net.Conn, n *Network, set func(Link)) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	n, address := newNetwork(&witness{log: io.Discard}), listener.Addr().String()
	near, far = must(n.Dial(t.Context(), address)), must(listener.Accept())
	t.Cleanup(func() { _, _, _ = listener.Close(), near.Close(), far.Close() })
	return near, far, n, func(l Link) { n.obey(map[string]Link{address: l}) }
}

func hear(c net.Conn, limit time.Duration) (string, error) {
	_ = c.SetReadDeadline(time.Now().Add(limit))
	buf := make([]byte, 16)
	n, err := c.Read(buf)
	return string(buf[:n]), err
}

const briefly, patiently = 300 * time.Millisecond, time.Minute

func TestACutHoldsOneWayUntilItHeals(t *testing.T) {
	near, far, n, set := connect(t)
	set(Link{DropOut: true})
	must(near.Write([]byte("out")))
	must(far.Write([]byte("in")))
	if got, err := hear(near, patiently); got != "in" {
		t.Errorf("the open way gave %q, %v", got, err)
	}
	check(near.Close())
	if got, err := hear(far, briefly); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the cut way gave %q, %v", got, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), briefly)
	defer cancel()
	if _, err := n.Dial(ctx, far.LocalAddr().String()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a dial gave %v", err)
	}

	set(Link{})
	check(far.SetReadDeadline(time.Now().Add(patiently)))
	if got, err := io.ReadAll(far); string(got) != "out" || err != nil {
		t.Errorf("after the healing came %q, %v", got, err)
	}
}

func TestALinkDelaysAndResets(t *testing.T) {
	near, far, _, set := connect(t)
	set(Link{Delay: briefly})
	sent := time.Now()
	must(far.Write([]byte("slow")))
	if got, err := hear(near, patiently); got != "slow" || time.Since(sent) < briefly {
		t.Errorf("after %v came %q, %v", time.Since(sent), got, err)
	}
	set(Link{Reset: true})
	for _, end := range []net.Conn{near, far} {
		if _, err := hear(end, patiently); !errors.Is(err, io.EOF) {
			t.Errorf("after a reset came %v", err)
		}
	}
}

func TestACutBitesOnlyIfDataMeetsIt(t *testing.T) {
	near, far, n, set := connect(t)
	bitten := func() bool {
		_, found := n.witness.bitten.Load(Fault(7))
		return found
	}
	set(Link{Fault: 7, DropOut: true})
	must(far.Write([]byte("in")))
	if must(hear(near, patiently)); bitten() {
		t.Error("data that went the open way counts as a bite")
	}
	must(near.Write([]byte("out")))
	for deadline := time.Now().Add(patiently); !bitten(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("data that is held does not count as a bite")
		}
	}
}
