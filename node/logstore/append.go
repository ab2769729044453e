package logstore

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// StoreLog is StoreLogs for one entry.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends entries with one write, and returns once they are durable.
// It keeps their data, which must not change afterwards. It ends any install that is not finished.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.checkNext(entries); err != nil || len(entries) == 0 {
		return err
	}
	return s.store(entries)
}

func (s *Store) checkNext(entries []*raft.Log) error {
	if err := s.failed(); err != nil {
		return err
	}
	for i, entry := range entries {
		if next := s.last + 1 + uint64(i); entry.Index != next {
			return fmt.Errorf("cannot store entry %d: the next entry of the log is %d", entry.Index, next)
		}
		if len(entry.Data) > maxEntryBytes {
			return fmt.Errorf("cannot store entry %d: it has %d bytes, and the limit is %d", entry.Index, len(entry.Data), maxEntryBytes)
		}
	}
	return nil
}

func (s *Store) store(entries []*raft.Log) error {
	var size int64
	for _, entry := range entries {
		size += recordHeaderBytes + int64(len(entry.Data))
	}
	if err := s.discardInstalls(); err != nil {
		return s.fail(err)
	}
	if err := s.writeInTime(func() error { return s.append(entries, size) }); err != nil {
		return err
	}
	s.written.Add(size)
	s.stored.Raise()
	return nil
}

func (s *Store) append(entries []*raft.Log, size int64) error {
	t := &s.tail
	room := size + markRoom(s.segmentBytes)
	if t.end > fileHeaderBytes && t.end+room > s.segmentBytes {
		if err := s.startTail(entries[0].Index); err != nil {
			return err
		}
	}
	if t.end+room > s.segmentBytes {
		if err := errors.Join(t.file.Allocate(t.end+room), t.file.Sync()); err != nil {
			return err
		}
	}
	began := time.Now()
	if err := t.write(entries, s.segmentBytes); err != nil {
		return err
	}
	if s.onAppend != nil {
		s.onAppend(time.Since(began))
	}

	t.reader.mu.Lock()
	t.reader.table.records = append(t.reader.table.records, t.added...)
	t.reader.mu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range entries {
		s.cache.add(entry)
	}
	s.last += uint64(len(entries))
	seg := &s.segments[len(s.segments)-1]
	seg.size = max(seg.size, t.end+markRoom(s.segmentBytes))
	return nil
}

// DeleteRange durably deletes the entries from one index to the end of the log, all of them or none.
// It refuses any other range, and entries that a snapshot covers: only Collect knows which of those are still needed.
func (s *Store) DeleteRange(from, to uint64) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.failed(); err != nil {
		return err
	}
	first, last := s.run()
	from = max(from, first)
	if last == 0 || from > min(to, last) {
		return nil
	}
	if snapshot := s.Snapshot().Index; to < last || from <= snapshot {
		return fmt.Errorf("cannot delete entries %d to %d: a deletion must start after the snapshot at %d and reach the end of the log at %d",
			from, to, snapshot, last)
	}
	return s.writeInTime(func() error { return s.startTail(from) })
}

// writeInTime fails the store if write fails or hangs.
func (s *Store) writeInTime(write func() error) error {
	watchdog := time.AfterFunc(maxWriteTime, func() {
		_ = s.fail(fmt.Errorf("a write to %s has taken over %v; check the disk, then restart the node", s.root, maxWriteTime))
	})
	defer watchdog.Stop()
	if err := write(); err != nil {
		return s.fail(fmt.Errorf("write the message log: %w; check the disk and its free space, then restart the node", err))
	}
	return s.failed()
}
