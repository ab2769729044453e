//go:build interop

package console

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

var queues = flag.Int("queues", 0, "time the pages with this many queues")

func TestManyQueues(t *testing.T) {
	if *queues == 0 {
		t.Skip("give -queues and a number")
	}
	s := openShop(t, 1)
	var list []string
	for i := range *queues {
		list = append(list, fmt.Sprintf(`{"name":"tenant-%d","vhost":"/","durable":true}`, i))
	}
	s.made(s.Admin().ImportDefinitions(s.ctx, []byte(`{"queues":[`+strings.Join(list, ",")+`]}`), client.ImportOptions{}))
	last := fmt.Sprint("tenant-", *queues-1)
	check(t, s.Queue(last).Publish(s.ctx, []byte("stuck")))
	b := openBrowser(t, s.HTTPAddress(0))
	b.logInAsGuest()
	for _, p := range [][2]string{{"", last}, {"queues", last}, {"queues?q=" + last, "1 of"}, {"queues?sort=name&from=" + fmt.Sprint(*queues/2), "Previous"}} {
		var took []time.Duration
		for range 5 {
			began := time.Now()
			b.open(p[0])
			took = append(took, time.Since(began).Round(time.Millisecond))
			b.sees(p[1])
		}
		t.Logf("#/%s was drawn in %v", p[0], took)
	}
}
