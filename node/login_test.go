package node

import (
	"log/slog"
	"net/netip"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm"
)

func matches(hash fsm.PasswordHash, password string) bool {
	slow, isSlow := parseSlowHash(hash)
	return isSlow && slow.matches(password) || matchesRabbitHash(hash, password)
}

func TestHashesAreSaltedAndMatchOnlyTheirPassword(t *testing.T) {
	hash := newHash("secret")
	if hash == newHash("secret") || !strings.HasPrefix(string(hash), "$argon2id$v=19$m=19456,t=2,p=1$") {
		t.Errorf("%s is not a salted Argon2id hash", hash)
	}
	cheaper := hashWith("secret", []byte("some salt"), hashCost{memory: 64, passes: 1, lanes: 1})
	if !matches(hash, "secret") || !matches(cheaper, "secret") {
		t.Error("the password does not match its own hash")
	}
	if matches(hash, "Secret") || matches("", "secret") || matches("", "") {
		t.Error("a wrong password matches")
	}
}

func TestARememberedLoginEndsWithItsPassword(t *testing.T) {
	l, before, after := newLogins(), newHash("old"), newHash("new")
	for i, c := range []struct {
		password string
		hash     fsm.PasswordHash
		want     bool
	}{{"old", before, true}, {"old", before, true}, {"new", before, false}, {"old", after, false}, {"old", "", false}, {"new", after, true}} {
		if got, err := l.check(t.Context(), claim{user: "ann", password: c.password, hash: c.hash}); got != c.want || err != nil {
			t.Errorf("login %d gave %v, %v; want %v", i, got, err, c.want)
		}
	}
}

func TestGuestLogsInFromLoopbackOnly(t *testing.T) {
	n := &Node{logins: newLogins(), logger: slog.New(slog.DiscardHandler), machine: &machine{state: fsm.New()}}
	batch := fsm.AppendCommand(fsm.StartBatch(nil, fsm.SessionID{Node: "n1", Epoch: 1}, 1), fsm.Caller{}, &fsm.Initialize{User: Guest, Hash: newHash(Guest)})
	if _, err := n.machine.state.Apply(fsm.Entry{Index: 1, Data: fsm.AppendBatch(fsm.EntryHeader(fsm.Stamp{}), batch)}); err != nil {
		t.Fatal(err)
	}
	for from, want := range map[netip.Addr]fsm.Code{
		netip.MustParseAddr("127.0.1.11"):       0,
		netip.MustParseAddr("::1"):              0,
		netip.MustParseAddr("::ffff:127.0.0.1"): 0,
		netip.MustParseAddr("192.0.2.1"):        fsm.Unauthenticated,
		{}:                                      fsm.Unauthenticated,
	} {
		if err := n.Login(t.Context(), Guest, Guest, from); fsm.CodeOf(err) != want {
			t.Errorf("from %v: got %v, want code %d", from, err, want)
		}
	}
}
