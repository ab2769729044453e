package logstore

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// recover finishes whatever the last process left undone, and loads the log.
func (s *Store) recover() error {
	if err := s.fs.MakeFolder(s.root); err != nil {
		return err
	}
	// What a killed process left unsynced must be durable before anything is built on it.
	if err := errors.Join(s.fs.SyncFolder(filepath.Dir(s.root)), s.fs.SyncFolder(s.root)); err != nil {
		return err
	}
	if err := s.recoverInstalls(); err != nil {
		return err
	}
	if err := s.fs.MakeFolder(s.logFolder()); err != nil {
		return err
	}
	if err := errors.Join(s.fs.SyncFolder(s.root), s.fs.SyncFolder(s.logFolder())); err != nil {
		return err
	}
	return s.load()
}

// load reads the log's folder into a store that has no segments, and starts a new tail.
func (s *Store) load() error {
	segments, leftovers, err := s.listFiles()
	if err != nil {
		return err
	}
	if len(segments) == 0 && s.snapshot.Index == 0 {
		return errors.Join(s.remove(leftovers), s.startTail(1))
	}

	// Nothing is changed until all is known to be sound.
	segments, overlapped, err := s.findTail(segments)
	if err != nil {
		return err
	}
	if err := s.check(segments); err != nil {
		return err
	}
	tail := &segments[len(segments)-1]
	if err := errors.Join(s.remove(leftovers), s.cutFiles(overlapped, tail.first), s.trim(tail)); err != nil {
		return err
	}
	s.segments = segments
	return s.startTail(tail.next())
}

// next returns the index after the last whole entry in the segment's table.
func (seg segment) next() uint64 { return seg.first + uint64(len(seg.table.records)) }

// listFiles returns the log's segments in order, and the paths that are of no more use. It takes note of spares.
func (s *Store) listFiles() (segments []segment, leftovers []string, err error) {
	entries, err := s.fs.List(s.logFolder())
	if err != nil {
		return nil, nil, err
	}
	var found []segment
	for _, entry := range entries {
		name, ok := parseFileName(entry.Name)
		if !ok {
			continue
		}
		s.fileNumber.Store(max(s.fileNumber.Load(), name.number))
		switch seg := s.newSegment(name, entry.Size, nil); {
		case name.kind == spareFile && entry.Size == s.segmentBytes:
			s.spares = append(s.spares, seg.path)
		case name.kind == spareFile || name.kind == temporaryFile:
			leftovers = append(leftovers, seg.path)
		default:
			found = append(found, seg)
		}
	}
	slices.SortFunc(found, func(a, b segment) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.number, a.number))
	})
	for _, seg := range found {
		if n := len(segments); n > 0 && segments[n-1].kind == keptFile && seg.last <= segments[n-1].last {
			leftovers = append(leftovers, seg.path) // It was rewritten into the one before.
		} else {
			segments = append(segments, seg)
		}
	}
	return segments, leftovers, nil
}

// findTail returns the log that ends in the newest tail, and the files that startTail had yet to cut.
func (s *Store) findTail(found []segment) (segments, overlapped []segment, err error) {
	var tail segment
	for _, seg := range found {
		if seg.kind == tailFile && seg.number > tail.number {
			tail = seg
		}
	}
	if tail.reader == nil {
		return nil, nil, damaged(s.logFolder(), "the newest segment, whose name ends in .%s, is missing", tailFile)
	}
	others := slices.DeleteFunc(found, func(seg segment) bool { return seg == tail })
	segments, overlapped = endBefore(others, tail.first)
	return append(segments, tail), overlapped, nil
}

// check reads all that Raft will need, which panics on an entry that it cannot read.
func (s *Store) check(segments []segment) error {
	for _, seg := range slices.Backward(segments) {
		if seg.kind != keptFile && seg.last >= s.snapshot.Index {
			if err := s.checkSegment(seg); err != nil {
				return err
			}
		}
	}
	if first := runStart(segments); first > s.snapshot.Index+1 {
		return damaged(s.logFolder(), "the segment that ends with entry %d is missing", first-1)
	}
	if last := segments[len(segments)-1].next() - 1; last < s.snapshot.Index {
		return damaged(s.logFolder(), "the log ends at entry %d, before the snapshot at %d", last, s.snapshot.Index)
	}
	return nil
}

func (s *Store) checkSegment(seg segment) error {
	file, err := s.fs.Open(seg.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	scanner := seg.scanner(file)
	scanner.checkData = true
	if seg.table, err = scanner.scan(); err != nil {
		return err
	}
	at, found := seg.table.find(message.Ref{Index: s.snapshot.Index})
	if !found {
		return nil
	}
	header, err := scanner.read(at.position, recordHeaderBytes)
	if r, _ := parseRecord(header, seg.table.salt); err == nil && r.term != s.snapshot.Term {
		return damaged(seg.path, "entry %d is of term %d, but the snapshot there is of term %d", r.Index, r.term, s.snapshot.Term)
	}
	return err
}

// trim frees the unused end of a recovered tail, and syncs it: a killed process may have written entries that it never synced.
func (s *Store) trim(tail *segment) error {
	file, err := s.fs.Open(tail.path)
	if err != nil {
		return err
	}
	tail.size = tail.table.end()
	return errors.Join(file.Truncate(tail.size), file.Sync(), file.Close())
}

func (s *Store) remove(paths []string) error {
	for _, path := range paths {
		if err := s.fs.Remove(path); err != nil {
			return err
		}
	}
	return nil
}
