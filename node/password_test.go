package node

import (
	"encoding/base64"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/fsm"
)

// rabbitHashes are of "pässword", with the salt 908dc60a.
var rabbitHashes = map[string]string{
	"rabbit_password_hashing_sha256": "kI3GCqRGmQczlAqvk1F/BgE7o1IKCiYD7K4Yf8LaCJMScJvK",
	"rabbit_password_hashing_sha512": "kI3GCju7UUeJWBsL5Ep4tNOQuhC9U4Pw0ReHr9KQ3bAfhv+yjfu61Yi5fGDFSDHDagxz6MENhBXyqMdxjfsh7+Qe6t4=",
	"rabbit_password_hashing_md5":    "kI3GClsFnrIfRa/hk1s1NnQCOsY=",
}

func TestImportedHashesLogInAndAreExportedAsTheyCame(t *testing.T) {
	hashes := map[string]string{}
	algorithm, own := ExportHash(newHash("pässword"))
	hashes[algorithm] = own
	for algorithm, encoded := range rabbitHashes {
		hashes[algorithm] = encoded
	}
	for algorithm, encoded := range hashes {
		hash, err := ImportHash(algorithm, encoded)
		if err != nil || !matches(hash, "pässword") || matches(hash, "password") {
			t.Errorf("%s: got %v, or it matches the wrong password", algorithm, err)
		}
		if gotAlgorithm, got := ExportHash(hash); gotAlgorithm != algorithm || got != encoded {
			t.Errorf("%s %s is exported as %s %s", algorithm, encoded, gotAlgorithm, got)
		}
	}
	none, err := ImportHash("", "")
	if _, exported := ExportHash(none); none != fsm.NoPassword || err != nil || exported != "" || matches(none, "!") {
		t.Errorf("no password is imported as %q (%v), and exported as %q", none, err, exported)
	}
}

func TestACostlyOrMalformedHashIsRefusedUnseen(t *testing.T) {
	own := string(hashWith("p", []byte("some salt"), hashCost{memory: 64, passes: 1, lanes: 1}))
	bad := [][2]string{{"", "not base64"}, {"", rabbitHashes["rabbit_password_hashing_md5"]}, {"bcrypt", "AAAA"}}
	for _, change := range [][2]string{{"m=64", "m=4000000"}, {"t=1", "t=5"}, {"t=1", "t=0"}, {"p=1", "p=0"}, {"p=1", "p=200"}, {"v=19", "v=16"}} {
		bad = append(bad, [2]string{argon2Algorithm, base64.StdEncoding.EncodeToString([]byte(strings.Replace(own, change[0], change[1], 1)))})
	}
	for _, given := range bad {
		if _, err := ImportHash(given[0], given[1]); fsm.CodeOf(err) != fsm.Invalid || strings.Contains(err.Error(), given[1]) && given[1] != "not base64" {
			t.Errorf("%q gives %v", given, err)
		}
	}
}

func FuzzImportHash(f *testing.F) {
	f.Add(argon2Algorithm, []byte(newHash("p")))
	f.Add(defaultAlgorithm, make([]byte, 36))
	f.Fuzz(func(t *testing.T, algorithm string, raw []byte) {
		if hash, err := ImportHash(algorithm, base64.StdEncoding.EncodeToString(raw)); err == nil {
			if again, err := ImportHash(ExportHash(hash)); again != hash {
				t.Errorf("%q comes back as %q (%v)", hash, again, err)
			}
		}
	})
}

func TestGuessesHoldUpOnlyTheirOwnUserAndAddress(t *testing.T) {
	l, hash := newLogins(), hashWith("right", []byte("some salt"), hashCost{memory: 64, passes: 1, lanes: 1})
	here, there := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	stalled := claim{user: "ann", hash: hash, from: here}
	leave, _ := l.users.join(stalled.guesser(), maxGuesses)
	var guesses sync.WaitGroup
	refusals := make(chan error, maxGuesses)
	for i := range maxGuesses {
		guesses.Go(func() {
			_, err := l.check(t.Context(), claim{"ann", strconv.Itoa(i), hash, here})
			refusals <- err
		})
	}
	if err := <-refusals; fsm.CodeOf(err) != fsm.Unavailable {
		t.Errorf("one guess too many gave %v", err)
	}
	for _, c := range []claim{{"bob", "right", hash, here}, {"ann", "right", hash, there}, {"ann", "right", hash, here}} {
		if ok, err := l.check(t.Context(), c); !ok {
			t.Errorf("%s from %v was refused: %v", c.user, c.from, err)
		}
	}
	for i := range maxGuesses { // So that they need not take their time.
		l.remember("ann", l.fingerprint(claim{"ann", strconv.Itoa(i), hash, here}), false)
	}
	leave()
	guesses.Wait()
	if len(l.users.byKey)+len(l.addresses.byKey) > 0 {
		t.Error("lines are kept that nobody waits in")
	}
}
