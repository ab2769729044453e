// Package access_test tries every operation of every protocol on one node, as callers who lack one thing each and as one who lacks nothing.
package access_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A door is a protocol's part of the table.
type door struct {
	name string
	// served lists the operations from the door's own definitions, so that none can be without a row.
	served []string
	rows   []row
	// tag is what every caller needs here, if anything.
	tag tag
	// vhost is the only one that the protocol reaches, if it has no way to name one.
	vhost string
}

// A row is one use of an operation. Its request names the fixtures of scene.provide, as in $QUEUE.
type row struct {
	operation string
	needs     need
	// prepare makes what the request concerns, and returns what sends it.
	prepare func(*scene) func(trial) outcome
}

// A verdict is what a door made of a request, in no protocol's words.
type verdict string

const (
	allowed         verdict = "allowed"
	unauthenticated verdict = "unauthenticated"
	forbidden       verdict = "forbidden"
	notFound        verdict = "not found"
	unanswered      verdict = "unanswered"
	failed          verdict = "failed"
)

type outcome struct {
	verdict verdict
	text    string // The response, or the error.
}

func TestEveryOperationChecksAccess(t *testing.T) {
	site := openSite(t)
	// Rows share nothing, and mostly wait, so more run at once than t.Parallel would let.
	var running sync.WaitGroup
	turns := make(chan struct{}, 64)
	for _, d := range []door{grpcDoor(t, site), amqpDoor(t), rocketMQDoor(t), httpDoor(), consoleDoor(t, site)} {
		d.checkComplete(t)
		for _, r := range d.rows {
			turns <- struct{}{}
			running.Go(func() {
				defer func() { <-turns }()
				t.Run(d.name+" "+strings.ReplaceAll(r.operation, "/", "."), func(t *testing.T) { r.check(site.newScene(t, d.vhost), d.tag) })
			})
		}
	}
	running.Wait()
}

func (d door) checkComplete(t *testing.T) {
	for _, operation := range d.served {
		if !slices.ContainsFunc(d.rows, func(r row) bool { return r.operation == operation }) {
			t.Errorf("%s %s has no row; add one that says what it needs", d.name, operation)
		}
	}
	for _, r := range d.rows {
		if !slices.Contains(d.served, r.operation) {
			t.Errorf("%s %s has a row, and is not served", d.name, r.operation)
		}
	}
}

// check has the permitted caller go last, since its request may delete what the others must be refused.
func (r row) check(s *scene, doorTag tag) {
	for _, try := range r.needs.trials(doorTag) {
		send, sight := r.prepare(s), s.expand(r.needs.sight)
		s.become(try.standing)
		if got := send(try); !r.needs.accepts(try.want, got, sight) {
			s.t.Errorf("%s: %s %.400q, want %s", try.name, got.verdict, got.text, strings.TrimSpace(fmt.Sprint(try.want, " ", sight, r.needs.fault)))
		}
	}
}

// verdictOf looks up a protocol's code. One that says nothing of access is a failure.
func verdictOf[Code comparable](known map[Code]verdict, code Code) verdict {
	return cmp.Or(known[code], failed)
}
