package fsm

import (
	"reflect"
	"testing"
	"time"
)

func TestSplitSettlementsDoTheSameWithinTheLimit(t *testing.T) {
	for parts, counts := range map[int][5]int{1: {MaxPrefetch - 1, 1}, 2: {MaxPrefetch, 0, 0, 0, 1}, 7: {2*MaxPrefetch + 1, 1, 2, 3, 4}} {
		whole, last := &Settle{Consumer: 7, RetryAfter: time.Second, Credit: 9}, Tag(0)
		joined := *whole
		for i, tags := range whole.lists() {
			for range counts[i] {
				last++
				*tags = append(*tags, last)
			}
		}
		split := whole.Split()
		for _, part := range split {
			if err := part.Validate(); err != nil || part.Consumer != 7 || part.RetryAfter != time.Second || part.Credit != 9 {
				t.Errorf("a part of %v is for consumer %d, after %v, with credit %d (%v)", counts, part.Consumer, part.RetryAfter, part.Credit, err)
			}
			for i, tags := range part.lists() {
				*joined.lists()[i] = append(*joined.lists()[i], *tags...)
			}
		}
		if len(split) != parts || !reflect.DeepEqual(&joined, whole) {
			t.Errorf("%v is split into %d parts, want %d with the same tags in order", counts, len(split), parts)
		}
	}
}
