package client

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/wake"
)

// commitGap lets the commits of quick handlers gather.
const commitGap = time.Millisecond

type memberStream = grpc.BidiStreamingClient[api.JoinGroupRequest, api.JoinGroupResponse]

// A member is one JoinGroup call. It takes all that the node sends, which the node bounds, so that a request to let a
// partition go never waits behind messages.
type member struct {
	*readSettings
	ctx     context.Context // Its end makes the member leave.
	conn    *Conn
	handler RecordHandler
	changed wake.Signal // There may be something to send.
	workers sync.WaitGroup

	mu         sync.Mutex // Also guards every partition.
	arrived    sync.Cond  // Workers wait here.
	partitions map[uint32]*partition
	ready      []*partition // Those that wait for a worker, in turn.
	unsent     []*partition // Those that have something to commit.
	hired      int
	running    int
	joined     bool
	handled    bool // Whether any record reached a handler.
	finished   bool
}

func newMember(ctx context.Context, conn *Conn, settings *readSettings, handler RecordHandler) *member {
	m := &member{readSettings: settings, ctx: ctx, conn: conn, handler: handler, changed: wake.New(), partitions: map[uint32]*partition{}}
	m.arrived.L = &m.mu
	return m
}

// run returns nil if the member left with its commits stored.
func (m *member) run(l *link, join *api.Join) error {
	ctx, cancel := l.callContext(context.WithoutCancel(m.ctx), m.conn.currentLogin())
	defer cancel()
	stream, err := l.JoinGroup(ctx, useStreamCodec)
	if err != nil {
		return errorFromRPC(err)
	}
	m.workers.Go(func() {
		if stream.Send(&api.JoinGroupRequest{Join: join}) == nil {
			m.send(ctx, stream, cancel)
		}
	})
	err = m.receive(stream)
	cancel()

	m.mu.Lock()
	m.finished = true
	for _, p := range m.partitions {
		p.drop()
	}
	m.mu.Unlock()
	m.arrived.Broadcast()
	m.workers.Wait()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errorFromRPC(err)
}

func (m *member) receive(stream memberStream) error {
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		m.started()
		for _, run := range response.GetRuns() {
			m.noteMissed(run)
		}
		m.mu.Lock()
		if assignment := response.GetAssignment(); assignment != nil {
			m.follow(assignment.GetClaims())
		}
		for _, run := range response.GetRuns() {
			p := m.partitions[run.GetPartition()]
			p.add(run)
			m.review(p)
		}
		m.mu.Unlock()
	}
}

// send sends commits as they gather, and closes its side once ctx has ended and the handlers are done.
// If a send fails, Recv gives the reason.
func (m *member) send(ctx context.Context, stream memberStream, abort context.CancelFunc) {
	for stopping := m.ctx.Done(); ; {
		commits, last := m.takeCommits()
		if len(commits) > 0 && stream.Send(&api.JoinGroupRequest{Commits: commits}) != nil {
			return
		}
		if last {
			break
		}
		if len(commits) > 0 {
			time.Sleep(commitGap)
		}
		select {
		case <-m.changed:
		case <-stopping:
			stopping = nil
		case <-ctx.Done():
			return
		}
	}
	if stream.CloseSend() == nil {
		wake.Sleep(ctx, finishLimit)
		abort()
	}
}

func (m *member) takeCommits() (commits []*api.OffsetCommit, last bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.unsent {
		if p.isUnsent = false; p.hasNews() {
			commits = append(commits, p.commit())
		}
	}
	m.unsent = m.unsent[:0]
	return commits, m.ctx.Err() != nil && m.running == 0
}

// work takes the lock once for each message, to finish the last and take the next.
func (m *member) work() {
	ctx, cancel := m.conn.handlerContext(m.ctx)
	defer cancel()
	m.mu.Lock()
	for !m.finished {
		if len(m.ready) == 0 || m.ctx.Err() != nil {
			m.arrived.Wait()
			continue
		}
		p := m.ready[0]
		m.ready = m.ready[1:]
		if p.isReady = false; !p.canRun() {
			continue
		}
		epoch, failures, next := p.epoch, p.failures, p.records[0]
		p.running, m.running, m.handled = true, m.running+1, true
		m.mu.Unlock()
		err := m.handler(ctx, attempt(p.number, next, failures))
		m.mu.Lock()
		p.running, m.running = false, m.running-1
		m.settle(p, epoch, err)
	}
	m.mu.Unlock()
}

// The methods below expect the mutex to be held.

func (m *member) settle(p *partition, epoch uint64, err error) {
	switch {
	case p.epoch != epoch:
		// The claim has ended.
	case err == nil || errors.Is(err, errRejected):
		p.advance()
	default:
		p.pauseThen(err, &m.mu, func() { m.review(p) })
	}
	if m.review(p); m.ctx.Err() != nil {
		m.changed.Raise()
	}
}

// follow keeps a partition that it has lost, since a handler may still be running there when it comes back.
func (m *member) follow(claims []*api.Claim) {
	m.joined = true
	owned := make(map[uint32]bool, len(claims))
	for _, claim := range claims {
		number := claim.GetPartition()
		if owned[number] = true; m.partitions[number] == nil {
			m.partitions[number] = &partition{number: number}
		}
		m.partitions[number].follow(claim)
		m.review(m.partitions[number])
	}
	for number, p := range m.partitions {
		if !owned[number] {
			p.drop()
		}
	}
	for ; m.hired < min(m.concurrency, len(claims)); m.hired++ {
		m.workers.Go(m.work)
	}
}

// review puts a partition that has changed in line for a worker and for the sender, as it needs.
func (m *member) review(p *partition) {
	if !p.isReady && p.canRun() {
		p.isReady, m.ready = true, append(m.ready, p)
		m.arrived.Signal()
	}
	if !p.isUnsent && p.hasNews() {
		p.isUnsent, m.unsent = true, append(m.unsent, p)
		m.changed.Raise()
	}
}
