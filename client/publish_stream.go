package client

import (
	"context"

	"google.golang.org/grpc"

	"github.com/ferrymq/ferry/api"
)

type publishStream = grpc.BidiStreamingClient[api.PublishStreamRequest, api.PublishStreamResponse]

// run keeps a stream open from the first publish until the Conn ends. Each new stream starts with the oldest batch.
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
	for {
		for b, ok := p.take(ctx); ok; b, ok = p.take(ctx) {
			if stream.SendMsg(b) != nil {
				return // Recv gives the reason.
			}
		}
		select {
		case <-p.work:
		case <-ctx.Done():
			return
		}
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
