package node

import (
	"cmp"
	"context"
	"math"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/routing"
)

// A ReadRequest says what a Reader is to read.
type ReadRequest struct {
	Stream     string
	ID         fsm.StreamID // Zero for whichever stream has the name.
	Partitions []uint32     // None for all.
	Start      fsm.Start
	Selector   routing.Selector
	Ahead      int // How many bytes it may have in memory, if it wants fewer than usual.
}

// A Reader reads a stream from this node's own state and log. The cluster knows nothing of it, and it holds only
// positions, so a slow one holds nobody back. It is for one goroutine.
type Reader struct {
	session    *Session
	caller     fsm.Caller
	connection *Connection
	name       string
	id         fsm.StreamID
	wake       wake.Signal
	pacer      Pacer
	scanner
}

// Read starts a reader on the caller's connection. It sees all that was confirmed, on any node, before the call.
func (s *Session) Read(ctx context.Context, caller fsm.Caller, request ReadRequest) (*Reader, error) {
	r, err := s.newReader(caller, request.Stream, request.Selector)
	if err != nil {
		return nil, err
	}
	r.limit = request.Ahead
	seek := func(state *fsm.State) (positions []fsm.Position, err error) {
		view, err := state.ViewStream(caller, request.Stream, request.ID)
		if err != nil {
			return nil, err
		}
		r.id = view.ID()
		return view.Seek(request.Start, request.Partitions)
	}
	var earliest []fsm.Position
	if request.Start.From == fsm.FromNext {
		// Catching up with the cluster takes time, and what enters meanwhile is wanted. So "next" is now by
		// the clock, and if the clock is slow, still after all that this node has.
		s.node.machine.view(func(state *fsm.State) { earliest, _ = seek(state) })
		request.Start.From, request.Start.Time = fsm.FromTime, fsm.Ceil(outside.Now())
	}
	before := r.id
	positions, err := Query(ctx, s, seek)
	if err != nil {
		return nil, err
	}
	for i, position := range positions {
		if earliest != nil && r.id == before {
			position.Offset = max(position.Offset, earliest[i].Offset)
		}
		r.cursors = append(r.cursors, cursor{Position: position, room: math.MaxInt})
	}
	s.handles.addReader(r)
	return r, nil
}

func (s *Session) newReader(caller fsm.Caller, stream string, selector routing.Selector) (*Reader, error) {
	filter, err := fsm.CompileSelector(selector)
	if err = cmp.Or(err, s.admitConsumer()); err != nil {
		return nil, err
	}
	s.handles.mu.Lock()
	defer s.handles.mu.Unlock()
	conn := s.handles.connections[caller.Connection]
	if conn == nil {
		return nil, fsm.Refuse(fsm.Unavailable, "connection %d has ended, or belongs to another node; connect to this one", caller.Connection)
	}
	return &Reader{session: s, caller: caller, connection: conn, name: stream, wake: wake.New(), scanner: scanner{filter: filter}}, nil
}

// StreamID returns the id of the stream.
func (r *Reader) StreamID() fsm.StreamID { return r.id }

// Positions returns where the reader will carry on.
func (r *Reader) Positions() []fsm.Position {
	positions := make([]fsm.Position, len(r.cursors))
	for i := range r.cursors {
		positions[i] = r.cursors[i].Position
	}
	return positions
}

// Next waits for runs, which are valid until the next call.
func (r *Reader) Next(ctx context.Context) ([]Run, error) {
	for {
		runs, err := r.poll(ctx, func(*fsm.State) error { return nil })
		if err != nil || len(runs) > 0 {
			return runs, err
		}
		if err := r.await(ctx); err != nil {
			return nil, err
		}
	}
}

// poll returns the runs that are there now. It first lets steer move the cursors, in the same view of the state.
func (r *Reader) poll(ctx context.Context, steer func(*fsm.State) error) (runs []Run, err error) {
	for r.connection.ctx.Err() == nil {
		r.session.node.machine.view(func(state *fsm.State) {
			var view fsm.StreamView
			if view, err = state.ViewStream(r.caller, r.name, r.id); err != nil {
				return
			}
			if err = steer(state); err == nil {
				r.scan(view)
			}
		})
		if err == nil {
			err = r.pace(ctx)
		}
		if err != nil {
			return nil, err
		}
		// A message that has left the disk since the scan has left the stream too, as the next scan will show.
		if runs, err = r.load(r.session.node); fsm.CodeOf(err) != fsm.Unavailable || ctx.Err() != nil {
			return runs, err
		}
	}
	return nil, r.connection.Err()
}

func (r *Reader) await(ctx context.Context) error {
	select {
	case <-r.wake:
		return nil
	case <-r.connection.Done():
		return r.connection.Err()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close ends the reader.
func (r *Reader) Close() {
	h := r.session.handles
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(h.readers[r.id], r); len(h.readers[r.id]) == 0 {
		delete(h.readers, r.id)
	}
}

func (h *handles) addReader(r *Reader) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.readers[r.id] == nil {
		h.readers[r.id] = readers{}
	}
	h.readers[r.id][r] = struct{}{}
}

// readers are those of one stream.
type readers map[*Reader]struct{}

func (all readers) wake() {
	for r := range all {
		r.wake.Raise()
	}
}

// wakeReaders expects the lock to be held.
func (h *handles) wakeReaders(effects *fsm.Effects) {
	for _, id := range effects.Streams {
		h.readers[id].wake()
	}
	if effects.AccessChanged {
		for _, all := range h.readers {
			all.wake()
		}
	}
}
