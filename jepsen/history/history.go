// Package history records what clients did and saw.
package history

import (
	"bufio"
	"fmt"
	"io"
	"sync"
	"time"
)

// A Process is one client of a run, through all its reconnects.
type Process uint16

// An ID names a message by its publisher and its number there. No workload sends one twice.
type ID uint64

const numberBits = 48

// NewID returns the id of a publisher's message. Numbers count from 1.
func NewID(publisher Process, number uint64) ID { return ID(publisher)<<numberBits | ID(number) }

// Publisher returns who sent the message.
func (id ID) Publisher() Process { return Process(id >> numberBits) }

// Number returns the message's place among its publisher's.
func (id ID) Number() uint64 { return uint64(id) & (1<<numberBits - 1) }

func (id ID) String() string { return fmt.Sprintf("%d.%d", id.Publisher(), id.Number()) }

// A Kind is what happened. A request is recorded before it is made, and an answer after it has come.
type Kind uint8

// The kinds of event.
const (
	Send      Kind = iota // Value is the delay, or the amount.
	Confirm               // The message is stored.
	Refuse                // It is not.
	Doubt                 // It may be.
	Commit                // A half-message's local transaction has committed.
	Rollback              // It never will.
	Subscribe             // The process's later deliveries were all made after this.
	Deliver               // From a queue. Value is the amount.
	Read                  // From a stream. Value is the offset.
	Reread                // The same, by an auditor that starts again from the first offset.
	Garble                // A body came that nobody made.
	Audit                 // A message was left at the end. Value is the amount.
	Get                   // Answered by Deliver, Empty or Fail.
	Empty
	Settle   // A delivery is to be acknowledged. Without an Ack or a Void, the outcome is unknown.
	Ack      // The acknowledgement is confirmed.
	Void     // It is refused.
	HandBack // A delivery is to be requeued, retried or abandoned.
	Requeue  // That is confirmed.
	Fail
)

func (k Kind) String() string {
	return [...]string{
		"send", "confirm", "refuse", "doubt", "commit", "rollback", "subscribe", "deliver",
		"read", "reread", "garble", "audit", "get", "empty", "settle", "ack", "void", "hand-back", "requeue", "fail",
	}[k]
}

// An Event takes 32 bytes.
type Event struct {
	Time      time.Duration // Since the run began.
	ID        ID
	Value     int64
	Process   Process
	Partition uint16 // Of a stream, or which of many small queues.
	Kind      Kind
	Marked    bool // As a repeat.
}

// Receives reports whether the event is a message's arrival at a client.
func (e Event) Receives() bool { return e.Kind == Deliver || e.Kind == Audit || e.HasOffset() }

// HasOffset reports whether it is an arrival from a stream.
func (e Event) HasOffset() bool { return e.Kind == Read || e.Kind == Reread }

// Confirms reports whether the event is a promise that a message will arrive.
func (e Event) Confirms() bool { return e.Kind == Confirm || e.Kind == Commit }

// A Recorder keeps one workload's events in the order of their times.
type Recorder struct {
	Began time.Time

	mu     sync.Mutex
	events []Event
}

// Record stamps an event with the time, and keeps it.
func (r *Recorder) Record(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.Time = time.Since(r.Began)
	r.events = append(r.events, e)
}

// Events returns those so far.
func (r *Recorder) Events() []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.events
}

// Write prints events as tab-separated values.
func Write(to io.Writer, events []Event) error {
	w := bufio.NewWriter(to)
	fmt.Fprintln(w, "seconds\tprocess\tkind\tmessage\tvalue\tpartition\tmarked")
	for _, e := range events {
		fmt.Fprintf(w, "%.6f\t%d\t%v\t%v\t%d\t%d\t%t\n", e.Time.Seconds(), e.Process, e.Kind, e.ID, e.Value, e.Partition, e.Marked)
	}
	return w.Flush()
}
