package workload

import (
	"bytes"
	"testing"

	"github.com/ferrymq/ferry/jepsen/history"
)

func TestAnyChangeToABodyShows(t *testing.T) {
	for number := range uint64(20) {
		sent := history.NewID(3, number+1)
		b := Body(sent, 17)
		if id, amount, intact := parse(b); id != sent || amount != 17 || !intact {
			t.Fatalf("message %v reads as %v, %d, %v", sent, id, amount, intact)
		}
		for i := range min(len(b), 300) {
			flipped := bytes.Clone(b)
			flipped[len(b)-1-i] ^= 1
			for _, changed := range [][]byte{flipped, b[:i], append(bytes.Clone(b), 0)} {
				if _, _, intact := parse(changed); intact {
					t.Fatalf("%x passes for %x", changed, b)
				}
			}
		}
	}
}
