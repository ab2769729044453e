package node

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/ferrymq/ferry/fsm"
)

const (
	// restAfterWrong is how many times as long as a wrong password took, the node hashes nothing.
	restAfterWrong = 3
	// maxGuesses is how many different passwords for one user may wait from one address.
	maxGuesses = 16
	// maxRememberedWrong bounds the wrong passwords that are refused again without a hash.
	maxRememberedWrong = 4096
)

// logins checks passwords so that wrong ones take at most a quarter of one core, and hold up only their own kind.
//
// Slow hashes run one at a time. Addresses take turns at that, and each address's users take turns at its turn.
// A password is hashed once, however many clients bring it, and the verdict is remembered.
type logins struct {
	pepper    string
	waiting   atomic.Int64
	checking  singleflight.Group
	users     lines[guesser]
	addresses lines[netip.Prefix]
	hashing   sync.Mutex

	refused  atomic.Int64
	warnings rate.Sometimes

	mu     sync.RWMutex
	passed map[string]fingerprint // By user.
	failed map[fingerprint]bool
}

func newLogins() *logins {
	return &logins{
		pepper: rand.Text(), warnings: rate.Sometimes{Interval: loginWarningGap},
		passed: map[string]fingerprint{}, failed: map[fingerprint]bool{},
	}
}

// A claim is a password, and the hash that it must match. That is empty if there is no such user.
type claim struct {
	user, password string
	hash           fsm.PasswordHash
	from           netip.Addr
}

type guesser struct {
	network netip.Prefix
	user    string
}

// guesser takes an IPv6 network for one address, since one machine may have all of it.
func (c claim) guesser() guesser {
	from := c.from.Unmap()
	network, _ := from.Prefix(min(from.BitLen(), 64))
	return guesser{network, c.user}
}

// A fingerprint covers the stored hash too, so a change of password voids it.
type fingerprint [sha256.Size]byte

func (l *logins) fingerprint(c claim) fingerprint {
	return sha256.Sum256([]byte(l.pepper + c.user + ":" + string(c.hash) + "\x00" + c.password))
}

func (l *logins) recall(user string, given fingerprint) (right, known bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	right = l.passed[user] == given
	return right, right || l.failed[given]
}

func (l *logins) remember(user string, given fingerprint, right bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if right {
		l.passed[user] = given
		return
	}
	if len(l.failed) >= maxRememberedWrong {
		clear(l.failed)
	}
	l.failed[given] = true
}

// passesAtOnce is true for a password that has passed before, or that matches a quick hash.
func (l *logins) passesAtOnce(c claim) bool {
	right, _ := l.recall(c.user, l.fingerprint(c))
	return right || matchesRabbitHash(c.hash, c.password)
}

func (l *logins) isCrowded() bool { return l.waiting.Load() > maxWaitingLogins/4 }

// check goes on if ctx ends, so that a client that gives up and comes back has kept its place.
func (l *logins) check(ctx context.Context, c claim) (bool, error) {
	given := l.fingerprint(c)
	if right, known := l.recall(c.user, given); known || matchesRabbitHash(c.hash, c.password) {
		return right || !known, nil
	}
	if _, isSlow := parseSlowHash(c.hash); !isSlow && l.isCrowded() || l.waiting.Load() > maxWaitingLogins {
		return false, errTooManyLogins
	}
	c.user, c.password = strings.Clone(c.user), strings.Clone(c.password)
	select {
	case result := <-l.checking.DoChan(string(given[:]), func() (any, error) { return l.checkInTurn(c, given) }):
		return result.Val == true, result.Err
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// checkInTurn puts a user who does not exist through the same line, at the same pace.
func (l *logins) checkInTurn(c claim, given fingerprint) (right bool, err error) {
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	leave, joined := l.users.join(c.guesser(), maxGuesses)
	if !joined {
		return false, errTooManyLogins
	}
	defer leave()
	if right, known := l.recall(c.user, given); known {
		return right, nil
	}
	began := time.Now()
	if slow, isSlow := parseSlowHash(c.hash); isSlow {
		l.hashInTurn(c.guesser().network, func() {
			began := time.Now()
			if right = slow.matches(c.password); !right {
				time.Sleep(restAfterWrong * time.Since(began))
			}
		})
	}
	if l.remember(c.user, given, right); !right {
		time.Sleep(refusalPause - time.Since(began))
	}
	return right, nil
}

func (l *logins) hashInTurn(network netip.Prefix, hash func()) (joined bool) {
	leave, joined := l.addresses.join(network, maxWaitingLogins)
	if joined {
		defer leave()
		l.hashing.Lock()
		defer l.hashing.Unlock()
		hash()
	}
	return joined
}

// HashPassword returns a slow, salted hash for a new password. All new passwords share one address's turn.
func (n *Node) HashPassword(ctx context.Context, password string) (hash fsm.PasswordHash, err error) {
	if err := CheckPassword(password); err != nil {
		return "", err
	}
	joined := n.logins.hashInTurn(netip.Prefix{}, func() {
		if err = context.Cause(ctx); err == nil {
			hash = newHash(password)
		}
	})
	if !joined {
		return "", errTooManyLogins
	}
	return hash, err
}

// lines has a line for each key that anyone waits under.
type lines[K comparable] struct {
	mu    sync.Mutex
	byKey map[K]*line
}

type line struct {
	head   chan struct{}
	length int
}

// join returns at the head of a line, or at once if that is as long as it may be.
func (ls *lines[K]) join(key K, longest int) (leave func(), joined bool) {
	ls.mu.Lock()
	if ls.byKey == nil {
		ls.byKey = map[K]*line{}
	}
	l := ls.byKey[key]
	if l == nil {
		l = &line{head: make(chan struct{}, 1)}
		ls.byKey[key] = l
	}
	if joined = l.length < longest; joined {
		l.length++
	}
	if ls.mu.Unlock(); !joined {
		return nil, false
	}
	l.head <- struct{}{}
	return func() {
		<-l.head
		ls.mu.Lock()
		defer ls.mu.Unlock()
		if l.length--; l.length == 0 {
			delete(ls.byKey, key)
		}
	}, true
}
