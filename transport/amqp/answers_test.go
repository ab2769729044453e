package amqp

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/room"
)

func TestALeaseThatIsTakenBehindUnreadAnswersCanBeTakenBack(t *testing.T) {
	for _, clientReads := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			share, a, evicted := room.New(1, time.Second), newAnswers(), make(chan struct{}, 1)
			if a.stall(); clientReads {
				a.resume()
			}
			lease, _ := share.Take(t.Context(), 1, func() { evicted <- struct{}{} })
			a.addLease(lease)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := share.Take(ctx, 1, nil)
			if time.Sleep(time.Second); (err != nil) != clientReads || (len(evicted) == 0) != clientReads {
				t.Errorf("beside a client that reads (%v), another's wait gave %v, with %d evictions", clientReads, err, len(evicted))
			}
		})
	}
}
