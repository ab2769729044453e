package grpc

import (
	"context"
	"net/netip"
	"testing"
)

func TestATurnstileHoldsBackOnlyItsOwnConnection(t *testing.T) {
	all := &turnstiles{byClient: map[netip.AddrPort]*turnstile{}}
	busy, other := netip.MustParseAddrPort("127.0.0.1:1"), netip.MustParseAddrPort("127.0.0.1:2")
	var leaves []func()
	enter := func(ctx context.Context, client netip.AddrPort) {
		leave, err := all.enter(ctx, client)
		if err != nil {
			t.Fatal(err)
		}
		leaves = append(leaves, leave)
	}
	for range turnstileWidth {
		enter(t.Context(), busy)
	}
	if all.byClient[busy].room.TryAcquire(1) {
		t.Fatal("a full turnstile has room")
	}
	enter(t.Context(), other)
	leaves[0]()
	enter(t.Context(), busy)
	for _, leave := range leaves {
		leave()
	}
	if len(all.byClient) != 0 {
		t.Errorf("%d turnstiles outlive their calls", len(all.byClient))
	}
}
