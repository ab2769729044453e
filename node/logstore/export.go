package logstore

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// An Export reads out the messages that a snapshot refers to, for another node to Stage.
type Export struct {
	store    *Store
	snapshot Position
	spans    []message.Ref
	closed   atomic.Bool
}

// Export waits for any collection to end, and then holds off others until the export is closed.
func (s *Store) Export(snapshot Position, live *Live) (*Export, error) {
	s.collectMu.Lock()
	defer s.collectMu.Unlock()
	if err := s.checkExportable(snapshot); err != nil {
		return nil, err
	}
	s.exports.Add(1)
	return &Export{store: s, snapshot: snapshot, spans: live.sorted()}, nil
}

// checkExportable needs collectMu.
func (s *Store) checkExportable(snapshot Position) error {
	if snapshot.Index < s.collected {
		return fmt.Errorf("cannot export the snapshot at %d: the one at %d has replaced it", snapshot.Index, s.collected)
	}
	if !s.Has(snapshot) {
		return fmt.Errorf("cannot export the snapshot at %d: the log does not hold that entry", snapshot.Index)
	}
	return nil
}

// Next returns a chunk with all that is live in the entries after one index, up to and including last.
// A chunk has about 1 MiB, or more to finish an entry. The final one reaches the snapshot's index, and may hold no
// message. After it comes io.EOF.
func (e *Export) Next(after uint64) (chunk []byte, last uint64, err error) {
	if e.closed.Load() {
		return nil, 0, errors.New("the export is closed")
	}
	if after >= e.snapshot.Index {
		return nil, 0, io.EOF
	}
	header := chunkHeader{e.snapshot, after, e.snapshot.Index}
	spans, size := between(e.spans, after+1, header.last), 0
	enough := int(min(chunkBytes, e.store.segmentBytes/4))
	for i, span := range spans {
		if size > enough && span.Index != spans[i-1].Index {
			spans, header.last = spans[:i], spans[i-1].Index
			break
		}
		size += recordHeaderBytes + int(span.Size)
	}

	c := wire.Writer(make([]byte, 0, size+recordHeaderBytes))
	header.code(&c)
	err = e.store.copySpans(spans, func(span message.Ref, data []byte) error {
		(&fragment{span, data}).code(&c)
		return nil
	})
	if err != nil {
		return nil, 0, e.explain(err)
	}
	return appendChecksum(c.Written(), 0), header.last, nil
}

// explain tells a fault from messages that went because an install or a repair replaced their file.
func (e *Export) explain(err error) error {
	if !errors.Is(err, ErrGone) {
		return err
	}
	e.store.collectMu.Lock()
	defer e.store.collectMu.Unlock()
	if replaced := e.store.checkExportable(e.snapshot); replaced != nil {
		return replaced
	}
	return e.store.fail(err)
}

// Bytes returns how much is live in the entries after one index, up to and including last.
func (e *Export) Bytes(after, last uint64) int64 { return keptSize(between(e.spans, after+1, last)) }

// Close lets collection go on. It may be called again.
func (e *Export) Close() {
	if !e.closed.Swap(true) {
		e.store.exports.Add(-1)
	}
}
