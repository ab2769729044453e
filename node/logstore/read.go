package logstore

import (
	"errors"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/message"
)

// FirstIndex returns where the final, unbroken run of whole entries starts, or 0 if it is empty.
func (s *Store) FirstIndex() (uint64, error) {
	first, _ := s.run()
	return first, nil
}

// LastIndex returns the index of the newest entry, or 0 if there is no whole entry.
func (s *Store) LastIndex() (uint64, error) {
	_, last := s.run()
	return last, nil
}

func (s *Store) run() (first, last uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.last < s.first {
		return 0, 0
	}
	return s.first, s.last
}

// GetLog reads an entry from FirstIndex to LastIndex, or the one that is being stored ahead. Its data must not be changed.
//
// Elsewhere, and for a damaged entry, it returns raft.ErrLogNotFound, except for an empty stand-in at the snapshot's index.
// Raft needs that entry's term when a new leader overwrites the one after it, and retries for ever without.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	if early := s.early.Load(); early != nil && early.Index == index {
		*entry = raft.Log{Index: index, Term: early.Term, Type: early.Type, Data: early.Data}
		return nil
	}
	s.mu.RLock()
	inRun, snapshot := s.first <= index && index <= s.last, s.snapshot
	cached, isCached := s.cache.get(index)
	s.mu.RUnlock()

	if inRun && isCached {
		*entry = raft.Log{Index: index, Term: cached.term, Type: cached.kind, Data: cached.data}
		return nil
	}
	if inRun { // Unless it has left the run just now.
		r, data, err := s.readRecord(message.Ref{Index: index}, new([]byte))
		if err == nil && r.kind != fragmentType {
			*entry = raft.Log{Index: index, Term: r.term, Type: r.kind, Data: data}
			return nil
		} else if err != nil && !errors.Is(err, ErrGone) && !errors.Is(err, ErrDamaged) {
			return err
		}
	}
	if index != snapshot.Index || index <= 1 {
		return raft.ErrLogNotFound
	}
	*entry = raft.Log{Index: index, Term: snapshot.Term, Type: raft.LogNoop, Extensions: []byte("stand-in")}
	return nil
}

// IsStandIn reports whether an entry is GetLog's stand-in, which no leader may send.
func IsStandIn(entry *raft.Log) bool { return entry.Extensions != nil }

// Has reports whether the log holds the entry at p with p's term, or a snapshot has reached p's index.
func (s *Store) Has(p Position) bool {
	if p.Index <= s.Snapshot().Index {
		return true
	}
	var entry raft.Log
	if s.GetLog(p.Index, &entry) == nil {
		return entry.Term == p.Term
	}
	return p.Index <= s.Snapshot().Index // It may have been collected meanwhile.
}

// Read returns the bytes at ref, or ErrGone. They must not be changed.
// It reads no more than those bytes, so checking them is left to the caller.
func (s *Store) Read(ref message.Ref) ([]byte, error) {
	s.mu.RLock()
	cached, ok := s.cache.get(ref.Index)
	s.mu.RUnlock()
	if ok && end(ref) <= uint64(len(cached.data)) {
		return cached.data[ref.Offset:end(ref):end(ref)], nil
	}

	var data []byte
	err := s.readDisk(ref, func(file *reader, at location) error {
		data = make([]byte, ref.Size)
		return file.readAt(data, at.position+recordHeaderBytes+int64(ref.Offset-at.Offset))
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// ReadAll calls visit with the bytes at each reference, in order. Neighbours in one entry cost a single read.
func (s *Store) ReadAll(refs []message.Ref, visit func(i int, data []byte) error) error {
	for i := 0; i < len(refs); {
		span, next := refs[i], i+1
		for next < len(refs) && join(&span, refs[next]) {
			next++
		}
		data, err := s.Read(span)
		for ; i < next && err == nil; i++ {
			start := refs[i].Offset - span.Offset
			err = visit(i, data[start:start+refs[i].Size:start+refs[i].Size])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readRecord reads and checks the whole record that holds ref, using the memory of buf.
func (s *Store) readRecord(ref message.Ref, buf *[]byte) (r record, data []byte, err error) {
	err = s.readDisk(ref, func(file *reader, at location) error {
		r, data, err = file.readRecord(at, buf)
		return err
	})
	return r, data, err
}

// readDisk calls read with the file and the record that hold ref.
func (s *Store) readDisk(ref message.Ref, read func(*reader, location) error) error {
	s.readFromDisk.Store(true)
	for {
		s.mu.RLock()
		seg, found := findSegment(s.segments, ref.Index)
		closed := s.closed
		s.mu.RUnlock()
		if closed {
			return ErrClosed
		}
		if !found {
			return ErrGone
		}
		switch err := s.visit(seg, ref, read); {
		case errors.Is(err, ErrDamaged):
			return s.noteDamage(seg.reader, err)
		case !errors.Is(err, errRetired):
			return err
		}
	}
}
