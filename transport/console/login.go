package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/internal/web"
)

// keyHeader carries the other half of a login. A browser gives a host's cookies to all of its ports, so the cookie alone
// would let in any other server there. The page keeps the key in its own origin's storage.
const keyHeader = "Ferry-Console-Key"

const maxLoginBytes = 8 << 10

var errLoginEnded = fsm.Refuse(fsm.Unauthenticated, "your login has ended; log in again")

// logIn takes a form with user and password, sets the cookie, and answers with the key.
func (c *console) logIn(w http.ResponseWriter, r *http.Request) error {
	if r.Body = http.MaxBytesReader(w, r.Body, maxLoginBytes); r.ParseForm() != nil {
		return fsm.Refuse(fsm.Invalid, "the login is not a form of at most %d bytes; send user and password as one", maxLoginBytes)
	}
	user := r.PostForm.Get("user")
	hash, err := c.checkPassword(r, user, r.PostForm.Get("password"))
	if err != nil {
		return err
	}
	if err := c.node.CheckTag(r.Context(), user, fsm.Management); err != nil {
		return err
	}
	p := pass{User: user, Ends: outside.Now().Add(passLifetime), Key: rand.Text()}
	setCookie(w, r, c.passes.seal(p, hash), int(passLifetime.Seconds()))
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, p.Key) // The client has gone.
	return nil
}

// checkPassword returns the very hash that the password matched, so that a login cannot outlive a change that it crossed.
func (c *console) checkPassword(r *http.Request, user, password string) (fsm.PasswordHash, error) {
	for matched := fsm.PasswordHash(""); ; {
		current, err := c.passwordHash(r.Context(), user)
		if err != nil || current == matched && current != "" {
			return current, err
		}
		if matched, err = current, web.Login(r.Context(), c.node, r, user, password); err != nil {
			return "", err
		}
	}
}

func (c *console) passwordHash(ctx context.Context, user string) (hash fsm.PasswordHash, err error) {
	err = c.node.Survey(ctx).Lend(func(state *fsm.State) { hash = state.PasswordHash(user) })
	return hash, err
}

func (c *console) identify(r *http.Request) (pass, error) {
	for _, cookie := range r.CookiesNamed(cookieName(r)) {
		p := claimOf(cookie.Value, r.Header.Get(keyHeader))
		hash, err := c.passwordHash(r.Context(), p.User)
		if err != nil || c.passes.honours(cookie.Value, p, hash, outside.Now()) {
			return p, err
		}
	}
	return pass{}, errLoginEnded
}

func (c *console) logOut(w http.ResponseWriter, r *http.Request) error {
	if p, err := c.identify(r); err == nil {
		c.passes.revoke(p, outside.Now())
	}
	setCookie(w, r, "", -1)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// cookieName differs by port, so that the consoles of several nodes on one host keep their own logins.
func cookieName(r *http.Request) string {
	return fmt.Sprintf("ferry-%.4x", sha256.Sum256([]byte(r.Host)))
}

// setCookie gives no path, so the browser takes that of /console, under any proxy's prefix.
func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}
