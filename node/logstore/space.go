package logstore

import "slices"

// Size returns the bytes of the log's files, without the spares.
func (s *Store) Size() (bytes int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i := range s.segments {
		bytes += s.segments[i].size
	}
	return bytes
}

// SetTight says whether the disk is nearly full. Collect then rewrites a file once an eighth of it is dead, rather than half.
func (s *Store) SetTight(tight bool) { s.tight.Store(tight) }

// DropSpares gives the dead segments that are kept for reuse back to the disk.
func (s *Store) DropSpares() error {
	s.mu.Lock()
	spares := s.spares
	s.spares = nil
	s.mu.Unlock()
	for _, spare := range spares {
		if err := s.fs.Remove(spare); err != nil {
			return err
		}
	}
	return nil
}

// makeRoomToStage deletes the oldest files if the disk could not take more of an install. They count as damaged,
// so they are repaired if the install never ends. The snapshot was committed without this node, so a majority has all that is live.
func (s *Store) makeRoomToStage() error {
	s.collectMu.Lock()
	defer s.collectMu.Unlock()
	for {
		free, _, err := s.fs.Space(s.root)
		if err != nil || free >= 2*s.segmentBytes {
			return err
		}
		s.mu.Lock()
		i := slices.IndexFunc(s.segments, func(seg segment) bool { return seg.size > 0 && seg.last < s.snapshot.Index })
		if i < 0 {
			s.mu.Unlock()
			return nil
		}
		old := s.segments[i]
		s.segments[i] = s.standIn(old.first, old.last)
		s.setSegments(s.segments)
		s.mu.Unlock()
		old.retire()
		if err := s.fs.Remove(old.path); err != nil {
			return s.fail(err)
		}
	}
}
