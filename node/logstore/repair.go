package logstore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// A Fetch returns other nodes' copies of messages, with nil for each that none has.
type Fetch func(refs []message.Ref) [][]byte

// ErrNoCopy reports that a damaged message could not be had from anywhere.
var ErrNoCopy = errors.New("no node in reach has a sound copy")

// Salvage returns the messages that pass their own checksums, with nil for the others.
// So a file that is damaged on every node can be made whole, unless one message is damaged on all of them.
func (s *Store) Salvage(refs []message.Ref) [][]byte {
	found := make([][]byte, len(refs))
	for done := 0; done < len(refs); {
		if s.ReadAll(refs[done:], func(_ int, data []byte) error {
			if message.Encoded(data).Check() == nil {
				found[done] = data
			}
			done++
			return nil
		}) == nil {
			break
		}
		// What failed may have been a neighbour's part of the read.
		if data, err := s.Read(refs[done]); err == nil && message.Encoded(data).Check() == nil {
			found[done] = data
		}
		done++
	}
	return found
}

// SealDamagedTail goes on in a new file if the one that takes appends is damaged, so that a snapshot can pass it.
func (s *Store) SealDamagedTail() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.failed(); err != nil || s.tail.reader.damage.Load() == nil {
		return err
	}
	return s.writeInTime(func() error { return s.startTail(s.last + 1) })
}

// Repair replaces a damaged file by one with its live messages: all that a durable snapshot, at or past its end, refers to in it.
// It returns how many of them had to be fetched. With ErrNoCopy nothing has changed. It holds no lock while it fetches.
func (s *Store) Repair(d Damage, snapshot Position, live []message.Ref, fetch Fetch) (fetched int, err error) {
	if snapshot.Index < d.Last {
		return 0, fmt.Errorf("cannot repair entries up to %d by the snapshot at %d", d.Last, snapshot.Index)
	}
	s.collectMu.Lock()
	w, err := s.newKeptWriter(s.logFolder())
	s.collectMu.Unlock()
	if err != nil {
		return 0, s.fail(err)
	}
	slices.SortFunc(live, message.Ref.Compare)
	for live = slices.Compact(live); len(live) > 0 && (err == nil || errors.Is(err, ErrNoCopy)); { // So fetch hears of all that lack.
		refs := between(live, 0, lastFitting(live, chunkBytes))
		count, failure := s.gather(refs, fetch, w)
		fetched, live, err = fetched+count, live[len(refs):], cmp.Or(failure, err)
	}

	s.collectMu.Lock()
	defer s.collectMu.Unlock()
	s.mu.Lock()
	seg, _ := findSegment(s.segments, d.First)
	current := seg.reader == d.file // Otherwise a collection or an install has done away with it.
	if current && err == nil && snapshot.Index > s.snapshot.Index {
		s.snapshot = snapshot
	}
	s.mu.Unlock()
	if errors.Is(err, ErrNoCopy) || !current {
		return 0, errors.Join(err, s.fail(w.discard(s.fs)))
	} else if err != nil {
		return 0, s.fail(errors.Join(err, w.close()))
	}
	s.collected = max(s.collected, snapshot.Index)
	return fetched, s.fail(s.replaceByKept([]segment{seg}, w))
}

// gather writes the messages of whole entries to w, with zeros between neighbours.
func (s *Store) gather(refs []message.Ref, fetch Fetch, w *keptWriter) (fetched int, err error) {
	bodies := s.Salvage(refs)
	var lost []message.Ref
	var spans Live
	for i, ref := range refs {
		if spans.Add(ref); bodies[i] == nil {
			lost = append(lost, ref)
		}
	}
	var copies [][]byte
	if len(lost) > 0 {
		copies = fetch(lost)
	}
	next := 0
	for _, span := range spans.sorted() {
		data := make([]byte, span.Size)
		for ; next < len(refs) && covers(span, refs[next]); next++ {
			ref, body := refs[next], bodies[next]
			if body == nil {
				body, fetched = copies[fetched], fetched+1
				if len(body) != int(ref.Size) || message.Encoded(body).Check() != nil {
					return 0, fmt.Errorf("%w of message %v", ErrNoCopy, ref)
				}
			}
			copy(data[ref.Offset-span.Offset:], body)
		}
		if err := w.addFragment(span, data); err != nil {
			return 0, err
		}
	}
	return fetched, nil
}
