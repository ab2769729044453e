package client

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/ferrymq/ferry/api"
)

type publishStream = grpc.BidiStreamingClient[api.PublishStreamRequest, api.PublishStreamResponse]

// streamIdle is how long a stream may carry nothing before it is closed. A node keeps two goroutines for one,
// and opening another costs no round trip.
const streamIdle = 500 * time.Millisecond

// run keeps a stream open while there are publishes, until the Conn ends. Each new stream starts with the oldest batch.
func (p *publisher) run() {
	for p.awaitWork() {
		l, err := p.conn.await(p.conn.ctx)
		if err != nil {
			break
		}
		if err := p.stream(l); err != nil && !l.lostTo(err) {
			p.failSent(err)
		}
	}
	p.abandon(context.Cause(p.conn.ctx))
}

func (p *publisher) awaitWork() bool {
	for len(p.pending()) == 0 {
		select {
		case <-p.work:
		case <-p.conn.ctx.Done():
			return false
		}
	}
	return true
}

// stream serves one stream until it ends, and returns nil if the client ended it.
func (p *publisher) stream(l *link) error {
	ctx, cancel := l.callContext(p.conn.ctx, p.conn.currentLogin())
	defer cancel()
	p.mu.Lock()
	p.inFlight, p.closeStream = 0, cancel
	p.mu.Unlock()

	stream, err := l.PublishStream(ctx, useStreamCodec)
	if err == nil {
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			p.send(ctx, stream)
		}()
		defer func() {
			cancel()
			<-stopped
		}()
		err = p.receive(ctx, stream)
	}
	if ctx.Err() != nil {
		return nil
	}
	return errorFromRPC(err)
}

func (p *publisher) send(ctx context.Context, stream publishStream) {
	check := time.NewTicker(streamIdle)
	defer check.Stop()
	for used := true; ; {
		for b, ok := p.take(ctx); ok; b, ok = p.take(ctx) {
			used = true
			if stream.SendMsg(b) != nil {
				return // Recv gives the reason.
			}
		}
		select {
		case <-p.work:
		case <-check.C:
			if !used {
				p.closeIfIdle()
			}
			used = false
		case <-ctx.Done():
			return
		}
	}
}

func (p *publisher) closeIfIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.batches) == 0 {
		p.closeStream()
	}
}

func (p *publisher) receive(ctx context.Context, stream publishStream) error {
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		p.answer(ctx, response.GetRefusals())
	}
}
