package console

import (
	"testing"
	"time"
)

var (
	noon = time.Unix(1_800_000_000, 0)
	anns = pass{User: "ann.ü", Ends: noon.Add(passLifetime), Key: "key"}
)

func TestAPassNeedsAllOfItsParts(t *testing.T) {
	cookie := newPasses("secret").seal(anns, "hash")
	claim := claimOf(cookie, "key")
	for name, c := range map[string]struct{ got, want bool }{
		"another node":     {newPasses("secret").honours(cookie, claim, "hash", anns.Ends.Add(-time.Second)), true},
		"at its end":       {newPasses("secret").honours(cookie, claim, "hash", anns.Ends), false},
		"another key":      {newPasses("secret").honours(cookie, claimOf(cookie, "other"), "hash", noon), false},
		"another password": {newPasses("secret").honours(cookie, claim, "other", noon), false},
		"another cluster":  {newPasses("other").honours(cookie, claim, "hash", noon), false},
		"with no secret":   {newPasses("").honours(newPasses("").seal(anns, "hash"), claim, "hash", noon), false},
	} {
		if c.got != c.want {
			t.Errorf("%s: honoured is %v", name, c.got)
		}
	}
}

func FuzzOnlyTheSealedCookieIsHonoured(f *testing.F) {
	ps := newPasses("secret")
	sealed := ps.seal(anns, "hash")
	for _, seed := range []string{sealed, sealed + ".", "", "..", "YW5u.99999999999999999999.x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cookie string) {
		if got := ps.honours(cookie, claimOf(cookie, "key"), "hash", noon); got != (cookie == sealed) {
			t.Errorf("honoured is %v for %q", got, cookie)
		}
	})
}
