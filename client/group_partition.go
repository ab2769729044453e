package client

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"github.com/ferrymq/ferry/api"
)

// A failed record waits for a pause that doubles with each failure, within these bounds.
const (
	firstRecordPause = 100 * time.Millisecond
	lastRecordPause  = 30 * time.Second
)

// A partition is a member's work in one of a stream's partitions.
type partition struct {
	number uint32
	claim
	running           bool // Whether a handler is, perhaps for a claim that has ended.
	isReady, isUnsent bool // Whether it is in the member's lists of those names.
}

// A claim is zero while the member does not own the partition.
type claim struct {
	epoch    uint64
	leaving  bool
	released bool

	records   []*api.Record // Received and not yet handled.
	received  uint64        // Past the last run.
	committed uint64        // As far as the node has been told.

	failures int // Of the first record.
	pause    *time.Timer
}

func (p *partition) follow(c *api.Claim) {
	if p.epoch != c.GetEpoch() {
		p.drop()
		p.epoch, p.received, p.committed = c.GetEpoch(), c.GetOffset(), c.GetOffset()
	}
	p.leaving = c.GetLeaving()
}

func (p *partition) drop() {
	if p.pause != nil {
		p.pause.Stop()
	}
	p.claim = claim{}
}

func (p *partition) add(run *api.Run) {
	p.records, p.received = append(p.records, run.GetRecords()...), run.GetNext()
}

func (p *partition) canRun() bool {
	return len(p.records) > 0 && !p.running && !p.leaving && p.pause == nil
}

// attempt copies the body, so that what a handler does to it cannot reach a later attempt.
func attempt(partition uint32, r *api.Record, failures int) *Record {
	record := recordFromAPI(partition, r)
	record.Body, record.Redeliveries = bytes.Clone(record.Body), failures
	return record
}

func (p *partition) advance() {
	p.records[0], p.records, p.failures = nil, p.records[1:], 0
}

// pauseThen counts a failure, and calls resumed, under the lock, once its pause is over.
func (p *partition) pauseThen(failure error, lock sync.Locker, resumed func()) {
	epoch, pause := p.epoch, min(firstRecordPause<<min(p.failures, 16), lastRecordPause)
	if retry, timed := errors.AsType[*timedRetry](failure); timed && retry.wait > 0 {
		pause = retry.wait
	}
	p.pause = time.AfterFunc(pause, func() {
		lock.Lock()
		defer lock.Unlock()
		if p.epoch == epoch {
			p.pause = nil
			resumed()
		}
	})
	p.failures++
}

// position is the offset before which all is handled, or was passed over by the selector.
func (p *partition) position() uint64 {
	if len(p.records) > 0 {
		return p.records[0].GetOffset()
	}
	return p.received
}

func (p *partition) canRelease() bool { return p.leaving && !p.running }

func (p *partition) hasNews() bool {
	return !p.released && (p.position() > p.committed || p.canRelease())
}

func (p *partition) commit() *api.OffsetCommit {
	p.committed, p.released = p.position(), p.canRelease()
	return &api.OffsetCommit{Partition: p.number, Epoch: p.epoch, Offset: p.committed, Release: p.released}
}
