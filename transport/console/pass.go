package console

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

const (
	passLifetime = 8 * time.Hour
	// maxRevoked bounds the logouts that a node remembers. A browser that has logged out has forgotten its pass anyway.
	maxRevoked = 10_000
)

// A pass is one login. Its cookie has the user, the end and a signature, which also covers the key and the password's hash.
// So nothing is stored for it, any node can check it, and it ends with the password.
type pass struct {
	User string
	Ends time.Time
	Key  string
}

type passes struct {
	secret []byte

	mu      sync.Mutex
	revoked map[string]time.Time // When each would have ended, by key.
}

func newPasses(secret string) *passes {
	return &passes{secret: []byte("ferry console " + cmp.Or(secret, rand.Text())), revoked: map[string]time.Time{}}
}

func (ps *passes) seal(p pass, hash fsm.PasswordHash) string {
	mac := hmac.New(sha256.New, ps.secret)
	fmt.Fprintf(mac, "%q %d %q %q", p.User, p.Ends.Unix(), p.Key, hash)
	encode := base64.RawURLEncoding.EncodeToString
	return fmt.Sprintf("%s.%d.%s", encode([]byte(p.User)), p.Ends.Unix(), encode(mac.Sum(nil)))
}

// claimOf returns the pass that a cookie claims to be. A malformed one gives a pass that is not honoured.
func claimOf(cookie, key string) pass {
	encodedUser, rest, _ := strings.Cut(cookie, ".")
	ends, _, _ := strings.Cut(rest, ".")
	user, _ := base64.RawURLEncoding.DecodeString(encodedUser)
	seconds, _ := strconv.ParseInt(ends, 10, 64)
	return pass{string(user), time.Unix(seconds, 0), key}
}

func (ps *passes) honours(cookie string, p pass, hash fsm.PasswordHash, now time.Time) bool {
	if hash == "" || !now.Before(p.Ends) || !hmac.Equal([]byte(cookie), []byte(ps.seal(p, hash))) {
		return false
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	_, revoked := ps.revoked[p.Key]
	return !revoked
}

func (ps *passes) revoke(p pass, now time.Time) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	maps.DeleteFunc(ps.revoked, func(_ string, ends time.Time) bool { return ends.Before(now) || len(ps.revoked) >= maxRevoked })
	ps.revoked[p.Key] = p.Ends
}
