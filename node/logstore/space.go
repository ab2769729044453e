package logstore

// Size returns the bytes of the log's files, without the spares.
func (s *Store) Size() (bytes int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i := range s.segments {
		bytes += s.segments[i].size
	}
	return bytes
}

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
