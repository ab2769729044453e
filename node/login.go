package node

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
)

// Guest is the default user, whose password everyone knows.
const Guest = "guest"

const (
	// refusalPause is how long a refusal takes, whatever its reason. It slows a storm, and hides which users exist.
	refusalPause = 250 * time.Millisecond
	// maxWaitingLogins bounds what callers who have proved nothing can make the node hold.
	// Past a quarter of it, only those whose password may yet prove right are kept waiting.
	maxWaitingLogins = 8192
	// loginWarningGap keeps strangers from filling the log.
	loginWarningGap = 10 * time.Second
)

var (
	errBadLogin      = fsm.Refuse(fsm.Unauthenticated, "the user name or password is wrong; check both")
	errTooManyLogins = fsm.Refuse(fsm.Unavailable, "too many logins are waiting to be checked; try again shortly")
)

// Login checks a user's password, for every protocol. It works without a majority, on the users that this node knows.
func (n *Node) Login(ctx context.Context, user, password string, from netip.Addr) error {
	if user == Guest && !from.Unmap().IsLoopback() {
		n.WarnOfLogin(n.logger, "user", Guest, "client", from, "cause", "guest is for loopback")
		return fsm.Refuse(fsm.Unauthenticated, "guest may log in only from the node's own machine; create another user with `ferry user add`")
	}
	if CheckPassword(password) != nil {
		return errBadLogin
	}
	c := claim{user: user, password: password, from: from}
	n.machine.view(func(state *fsm.State) { c.hash = state.PasswordHash(user) })
	if n.logins.passesAtOnce(c) {
		return nil
	}
	d := n.beginDoubt()
	defer d.end()
	if ok, err := n.logins.check(ctx, c); ok {
		return nil
	} else if err != nil {
		d.pause(ctx)
		return err
	}
	current, err := reconsider(ctx, d, func(state *fsm.State) (fsm.PasswordHash, error) { return state.PasswordHash(user), nil })
	if err != nil {
		return err
	}
	if current != c.hash {
		c.hash = current
		if ok, err := n.logins.check(ctx, c); ok || err != nil {
			return err
		}
	}
	if current == "" {
		user = "(unknown)" // What was typed for a name may be a password.
	}
	n.WarnOfLogin(n.logger, "user", user, "client", from)
	return errBadLogin
}

// WarnOfLogin logs a refused login, or if it has lately logged one, counts it towards the next.
func (n *Node) WarnOfLogin(logger *slog.Logger, details ...any) {
	n.logins.refused.Add(1)
	n.logins.warnings.Do(func() {
		logger.Warn("refused a login", append(details, "refused_since_last_warning", n.logins.refused.Swap(0))...)
	})
}

// A doubt is a login that did not pass at once.
type doubt struct {
	logins *logins
	began  time.Time

	session   *Session
	noSession error
	tooEarly  uint64 // The last of the session's shared barriers that began before it.
}

func (n *Node) beginDoubt() *doubt {
	n.logins.waiting.Add(1)
	d := &doubt{logins: n.logins, began: time.Now()}
	if d.session, d.noSession = n.ownSession(); d.noSession == nil {
		d.tooEarly = d.session.sharedBarriers.begun.Load()
	}
	return d
}

func (d *doubt) end() { d.logins.waiting.Add(-1) }

// pause waits until a refusal is due, unless too many logins wait already.
func (d *doubt) pause(ctx context.Context) (paused bool) {
	if paused = !d.logins.isCrowded(); paused {
		wake.Sleep(ctx, refusalPause-time.Since(d.began))
	}
	return paused
}

// reconsider finds credentials that were made or changed a moment ago, through another node.
// All who were refused during one pause share one entry of the log.
func reconsider[T any](ctx context.Context, d *doubt, look func(*fsm.State) (T, error)) (found T, err error) {
	if !d.pause(ctx) {
		return found, errTooManyLogins
	}
	if d.noSession != nil {
		return found, d.noSession
	}
	if found, err = sharedQueryAfter(ctx, d.session, d.tooEarly, look); fsm.CodeOf(err) == fsm.OutcomeUnknown {
		err = fsm.ErrSessionEnded
	}
	return found, err
}

// lookAgain is reconsider for credentials that take no time to check.
func lookAgain[T any](ctx context.Context, n *Node, look func(*fsm.State) (T, error)) (T, error) {
	d := n.beginDoubt()
	defer d.end()
	return reconsider(ctx, d, look)
}

// CheckTag refuses a user who lacks a tag. Like Login, it works without a majority.
func (n *Node) CheckTag(ctx context.Context, user string, tag fsm.UserTag) (err error) {
	check := func(state *fsm.State) (bool, error) { return true, state.CheckTag(fsm.Caller{User: user}, tag) }
	if n.machine.view(func(state *fsm.State) { _, err = check(state) }); err == nil {
		return nil
	}
	if s, noSession := n.ownSession(); noSession == nil { // It may have been given a moment ago, through another node.
		_, err = SharedQuery(ctx, s, check)
	}
	return err
}

// MayPublishAs reports whether a user may give a message a user id. It goes by the tags as this node has them.
func (n *Node) MayPublishAs(user, id string) (may bool) {
	if id == user {
		return true
	}
	n.machine.view(func(state *fsm.State) { may = state.CheckTag(fsm.Caller{User: user}, fsm.Impersonator) == nil })
	return may
}
