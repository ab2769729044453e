package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// dialLimit is how long a cluster that was never reached is tried. It covers one that is just starting.
	dialLimit = 10 * time.Second
	// The first round of attempts is impatient, so that a frozen node costs little. Later ones allow for a slow network.
	firstHandshakeLimit = time.Second
	lastHandshakeLimit  = 8 * time.Second
	// The pause between rounds doubles within these bounds.
	firstRoundPause = 20 * time.Millisecond
	lastRoundPause  = time.Second
)

// errRefused stands in for gRPC's wordy error.
var errRefused = failf(ErrUnavailable, "connection refused")

// A dialer knows a cluster's addresses, and finds a node that serves.
type dialer struct {
	given        []string
	tls          tlsSettings
	limit        time.Duration
	refusalLimit *time.Duration
	// These are the searcher's.
	loaded  *tls.Config // What the files last held that was usable.
	reached bool        // Whether any node has ever served.

	mu      sync.Mutex
	learned []string
	failed  string // The address that failed last,
	cause   error  // and why.
}

func (t *target) dialer() *dialer {
	return &dialer{given: t.addresses, tls: t.tls, limit: cmp.Or(t.limit, dialLimit), refusalLimit: t.refusalLimit}
}

func (d *dialer) learn(addresses []string) {
	if len(addresses) == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.learned = addresses
}

func (d *dialer) noteFailure(address string, cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failed, d.cause = address, cause
}

// known lists every address once. The caller holds mu.
func (d *dialer) known() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.given, d.learned))))
}

// candidates spreads clients over the nodes, and leaves the one that just failed for last.
func (d *dialer) candidates() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	addresses := d.known()
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	if i := slices.Index(addresses, d.failed); i >= 0 {
		addresses = append(slices.Delete(addresses, i, i+1), d.failed)
	}
	return addresses
}

// unavailable names the addresses and the last cause.
func (d *dialer) unavailable() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	cause := "no answer yet"
	if d.cause != nil {
		cause = d.failed + ": " + d.cause.Error()
	}
	return failf(ErrUnavailable, "no Ferry node serves at %s (%s); check that a majority of the nodes is running, and that the URL has their gRPC port",
		strings.Join(d.known(), ", "), cause)
}

// search offers links to greet, round after round, until it accepts one, or fails as it would with any node, or ctx ends.
// The link that it returns lasts no longer than lifetime.
func (d *dialer) search(ctx, lifetime context.Context, greet func(l *link, patience time.Duration) error) (*link, error) {
	handshake, pause := firstHandshakeLimit, firstRoundPause
	began, onlyRefused := time.Now(), true
	for ctx.Err() == nil {
		if config, err := d.tls.load(); err == nil { // Each time, since certificates are renewed.
			d.loaded = config
		} else if !d.reached {
			return nil, err
		}
		candidates, distrusted := d.candidates(), 0
		for _, address := range candidates {
			l, err := newLink(lifetime, address, d.handshaker(address), handshake)
			if err == nil {
				stop := context.AfterFunc(ctx, l.close)
				if err = greet(l, handshake+silenceLimit); stop() && err == nil {
					d.reached = true
					return l, nil
				}
				l.close()
				err = l.tls.explain(err)
			}
			if l != nil && l.refused.Load() {
				err = errRefused
			} else {
				onlyRefused = false
			}
			if ctx.Err() != nil {
				break
			}
			final := !nodeFailed(err)
			if errors.Is(err, ErrTLS) { // Another node's certificate may be right, and an operator may put this one's right.
				distrusted++
				final = !d.reached && distrusted == len(candidates)
			}
			if final {
				return nil, fmt.Errorf("connect to %s: %w", address, err)
			}
			d.noteFailure(address, err)
		}
		if !d.reached && d.refusalLimit != nil && onlyRefused && time.Since(began) >= *d.refusalLimit {
			return nil, d.unavailable()
		}
		wake.Sleep(ctx, pause/2+rand.N(pause/2))
		handshake, pause = min(2*handshake, lastHandshakeLimit), min(2*pause, lastRoundPause)
	}
	return nil, fmt.Errorf("%w: %w", ctx.Err(), d.unavailable())
}

func (d *dialer) handshaker(address string) *handshaker {
	if !d.tls.on {
		return nil
	}
	return newHandshaker(d.loaded, address, d.given)
}

// searchBriefly is search for a cluster that was never reached, where waiting long would only hide a wrong URL.
func (d *dialer) searchBriefly(ctx, lifetime context.Context, greet func(*link, time.Duration) error) (*link, error) {
	brief, cancel := context.WithTimeout(ctx, d.limit)
	defer cancel()
	l, err := d.search(brief, lifetime, greet)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, d.unavailable()
	}
	return l, err
}

// within runs a call on a link that is not yet shared, and closes the link if the call takes too long.
func within(patience time.Duration, l *link, rpc func() error) error {
	timer := time.AfterFunc(patience, l.close)
	err := rpc()
	switch {
	case !timer.Stop():
		return failf(ErrUnavailable, "no answer in %v", patience)
	case err != nil:
		return errorFromRPC(err)
	}
	return nil
}
