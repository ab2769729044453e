package node

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net/netip"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/fsm"
)

// guest is the default user, whose password everyone knows.
const guest = "guest"

// maxWaitingLogins bounds what callers who have proved nothing can make the node hold.
const maxWaitingLogins = 1024

// logins checks passwords. Slow hashes run one at a time, so that wrong guesses cannot take the cores from
// message traffic, and a password that has passed once is recognised quickly afterwards.
type logins struct {
	hashing *semaphore.Weighted
	waiting atomic.Int64
	pepper  string

	mu     sync.RWMutex
	passed map[string]fingerprint // By user.
}

// A fingerprint covers the stored hash too, so a change of password voids it.
type fingerprint [sha256.Size]byte

func newLogins() *logins {
	return &logins{hashing: semaphore.NewWeighted(1), pepper: rand.Text(), passed: map[string]fingerprint{}}
}

func (l *logins) check(ctx context.Context, user, password string, hash fsm.PasswordHash) (bool, error) {
	given := fingerprint(sha256.Sum256([]byte(l.pepper + string(hash) + "\x00" + password)))
	if l.hasPassed(user, given) {
		return true, nil
	}
	defer l.waiting.Add(-1)
	if l.waiting.Add(1) > maxWaitingLogins {
		return false, fsm.Refuse(fsm.Unavailable, "over %d logins are waiting for their passwords to be checked; try again shortly", maxWaitingLogins)
	}
	if err := l.hashing.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer l.hashing.Release(1)
	if !l.hasPassed(user, given) && !matches(hash, password) {
		return false, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.passed[user] = given
	return true, nil
}

func (l *logins) hasPassed(user string, given fingerprint) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.passed[user] == given
}

// HashPassword returns a slow, salted hash for a new password.
func (n *Node) HashPassword(ctx context.Context, password string) (fsm.PasswordHash, error) {
	if err := CheckPassword(password); err != nil {
		return "", err
	}
	if err := n.logins.hashing.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer n.logins.hashing.Release(1)
	return newHash(password), nil
}

var errBadLogin = fsm.Refuse(fsm.Unauthenticated, "the user name or password is wrong; check both")

// Login checks a user's password, for every protocol. It works without a majority, on the users that this node knows.
func (n *Node) Login(ctx context.Context, user, password string, from netip.Addr) error {
	if user == guest && !from.Unmap().IsLoopback() {
		return fsm.Refuse(fsm.Unauthenticated, "guest may log in only from the node's own machine; create another user with `ferry user add`")
	}
	if CheckPassword(password) != nil {
		return errBadLogin
	}
	var hash fsm.PasswordHash
	n.machine.view(func(state *fsm.State) { hash = state.PasswordHash(user) })
	if ok, err := n.logins.check(ctx, user, password, hash); ok || err != nil {
		return err
	}
	current, err := lookAgain(ctx, n, func(state *fsm.State) (fsm.PasswordHash, error) { return state.PasswordHash(user), nil })
	if err != nil {
		return err
	}
	if current != hash {
		if ok, err := n.logins.check(ctx, user, password, current); ok || err != nil {
			return err
		}
	}
	return errBadLogin
}

// lookAgain finds credentials that were made or changed a moment ago, through another node.
func lookAgain[T any](ctx context.Context, n *Node, look func(*fsm.State) (T, error)) (found T, err error) {
	s, err := n.ownSession()
	if err != nil {
		return found, err
	}
	if found, err = SharedQuery(ctx, s, look); fsm.CodeOf(err) == fsm.OutcomeUnknown {
		err = fsm.ErrSessionEnded
	}
	return found, err
}

func matches(hash fsm.PasswordHash, password string) bool {
	slow, isSlow := parseSlowHash(hash)
	if !isSlow {
		slow = slowHash{hashCost: defaultCost}
	}
	return matchesRabbitHash(hash, password) || slow.matches(password)
}
