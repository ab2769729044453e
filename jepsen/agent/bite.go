package agent

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// A Fault numbers the orders that belong together, so that the node's log can show whether they had any effect.
type Fault uint64

// A Bite is such an effect.
type Bite struct {
	Fault   Fault
	Sectors int // Written, not yet synced, and now gone.
	What    string
}

var bitePattern = regexp.MustCompile(`agent: fault (\d+) bites, and takes (\d+) sectors: (.*)`)

// Bites finds those in a node's log.
func Bites(log []byte) (bites []Bite) {
	for _, found := range bitePattern.FindAllSubmatch(log, -1) {
		fault, _ := strconv.ParseUint(string(found[1]), 10, 64) // The pattern has only digits there.
		sectors, _ := strconv.Atoi(string(found[2]))
		bites = append(bites, Bite{Fault(fault), sectors, string(found[3])})
	}
	return bites
}

// A witness writes to the node's log.
type witness struct {
	log    io.Writer
	bitten sync.Map // By Fault.
}

func (w *witness) say(format string, args ...any) {
	fmt.Fprintf(w.log, "time=%s agent: %s\n", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), fmt.Sprintf(format, args...))
}

func (w *witness) bite(b Bite) {
	w.say("fault %d bites, and takes %d sectors: %s", b.Fault, b.Sectors, b.What)
}

// biteOnce is for an effect that goes on for as long as its fault does.
func (w *witness) biteOnce(fault Fault, what string) {
	if _, before := w.bitten.LoadOrStore(fault, true); !before {
		w.bite(Bite{Fault: fault, What: what})
	}
}
