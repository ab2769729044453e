package node

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ferrymq/ferry/fsm"
)

// largestFreshFor keeps a crowd of held publishers from each searching 100,000 queues.
const largestFreshFor = 2 * time.Second

// largest is the last search for the largest queues.
type largest struct {
	mu    sync.Mutex
	found fsm.Largest
	at    time.Time
}

func (n *Node) largestQueues() fsm.Largest {
	l := &n.largest
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.at) > largestFreshFor {
		n.machine.view(func(state *fsm.State) { l.found = state.Largest() })
		l.at = time.Now()
	}
	return l.found
}

// nameQueues returns "" for none.
func nameQueues(lead string, queues []fsm.QueueSize, withVHosts bool) string {
	if len(queues) == 0 {
		return ""
	}
	var names []string
	for _, q := range queues {
		name := fmt.Sprintf("%q", q.Name)
		if withVHosts {
			name += fmt.Sprintf(" in %q", q.VHost)
		}
		names = append(names, name+" ("+formatBytes(q.Stored)+")")
	}
	return lead + strings.Join(names, ", ")
}

func formatBytes(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
