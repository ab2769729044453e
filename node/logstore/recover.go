package logstore

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// recover finishes whatever the last process left undone, and loads the log.
func (s *Store) recover(dropAboveSnapshot bool) error {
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
	return s.load(dropAboveSnapshot)
}

// load reads the log's folder into a store that has no segments, and starts a new tail.
func (s *Store) load(dropAboveSnapshot bool) error {
	segments, leftovers, err := s.listFiles()
	if err != nil {
		return err
	}
	if len(segments) == 0 && s.snapshot.Index == 0 {
		return errors.Join(s.remove(leftovers), s.startTail(1))
	}

	// Nothing is changed until all is known to be sound.
	segments, overlapped, tailFirst := endAtNewestTail(segments)
	next := s.snapshot.Index + 1
	if !dropAboveSnapshot {
		if next, err = s.check(segments); err != nil {
			return err
		}
	}
	if err := errors.Join(s.remove(leftovers), s.cutFiles(overlapped, tailFirst)); err != nil {
		return err
	}
	if s.segments = segments; dropAboveSnapshot {
		return s.startTail(next)
	}
	return s.sealTail(next)
}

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

// endAtNewestTail returns the log, the files that startTail had yet to cut, and where. A damaged log may have no tail.
func endAtNewestTail(found []segment) (segments, overlapped []segment, tailFirst uint64) {
	var tail segment
	for _, seg := range found {
		if seg.kind == tailFile && seg.number > tail.number {
			tail = seg
		}
	}
	if tail.reader == nil {
		return found, nil, 0
	}
	others := slices.DeleteFunc(found, func(seg segment) bool { return seg == tail })
	segments, overlapped = endBefore(others, tail.first)
	return append(segments, tail), overlapped, tail.first
}

// check reads all that Raft will need, which panics on an entry that it cannot read. It returns the index after the last.
func (s *Store) check(segments []segment) (next uint64, err error) {
	if len(segments) == 0 || segments[len(segments)-1].kind != tailFile {
		return 0, damaged(s.logFolder(), "the newest segment, whose name ends in .%s, is missing", tailFile)
	}
	for _, seg := range slices.Backward(segments) {
		if seg.kind != keptFile && seg.last >= s.snapshot.Index {
			if err := s.checkSegment(seg); err != nil {
				return 0, err
			}
		}
	}
	if first := runStart(segments); first > s.snapshot.Index+1 {
		return 0, damaged(s.logFolder(), "the segment that ends with entry %d is missing", first-1)
	}
	tail := segments[len(segments)-1]
	if next = tail.table.next(tail.first); next <= s.snapshot.Index {
		return 0, damaged(s.logFolder(), "the log ends at entry %d, before the snapshot at %d", next-1, s.snapshot.Index)
	}
	return next, nil
}

// checkSegment leaves damage that the snapshot covers for a repair.
func (s *Store) checkSegment(seg segment) error {
	file, err := seg.openFile(s.fs)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	scanner := seg.scanner(file)
	scanner.checkData = true
	if seg.table, err = scanner.scan(); err != nil {
		return err
	}
	if err := s.noteDamage(seg.reader, seg.table.damage); seg.last > s.snapshot.Index && seg.table.soundFrom > s.snapshot.Index+1 {
		return err
	}
	if at, found := seg.table.find(message.Ref{Index: s.snapshot.Index}); found {
		if r, _ := parseRecord(scanner.read(at.position, recordHeaderBytes), seg.table.salt); r.term != s.snapshot.Term {
			return fmt.Errorf("%s does not belong with the snapshot: its entry %d is of term %d, not %d", seg.path, r.Index, r.term, s.snapshot.Term)
		}
	}
	return nil
}

// sealTail syncs a recovered tail, in which a killed process may have left entries unsynced, and goes on in a new one.
// Only then does it free the unused end, since a tail that is too short counts as damaged.
func (s *Store) sealTail(next uint64) error {
	tail := &s.segments[len(s.segments)-1]
	file, err := s.fs.Open(tail.path)
	if err != nil {
		return err
	}
	size := min(tail.size, tail.table.end())
	tail.size = size
	if err = file.Sync(); err == nil {
		err = s.startTail(next)
	}
	if err == nil {
		err = file.Truncate(size)
	}
	return errors.Join(err, file.Close())
}

func (s *Store) remove(paths []string) error {
	for _, path := range paths {
		if err := s.fs.Remove(path); err != nil {
			return err
		}
	}
	return nil
}
