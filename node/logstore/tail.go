package logstore

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/disk"
)

// A draft is a file that is being written.
type draft struct {
	file disk.File
	path string
	salt salt
	end  int64
}

// newDraft starts a temporary file in folder.
func (s *Store) newDraft(folder string) (draft, error) {
	name := fileName{number: s.fileNumber.Add(1), kind: temporaryFile}
	return startDraft(filepath.Join(folder, name.String()), s.fs.Create)
}

// startDraft gives a file a header with a new salt, which voids any records that it holds.
func startDraft(path string, open func(string) (disk.File, error)) (draft, error) {
	file, err := open(path)
	if err != nil {
		return draft{}, err
	}
	d := draft{file: file, path: path, salt: salt(rand.Uint64())}
	if err := d.add(fileHeader(d.salt)); err != nil {
		return draft{}, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *draft) add(buf []byte) error {
	n, err := d.file.WriteAt(buf, d.end)
	d.end += int64(n)
	return err
}

// publish closes the file, and names it once its bytes are durable. The name is durable too when it returns.
func (d *draft) publish(files disk.FS, name fileName) error {
	if err := errors.Join(d.file.Sync(), d.close()); err != nil {
		return err
	}
	folder := filepath.Dir(d.path)
	if err := files.Rename(d.path, filepath.Join(folder, name.String())); err != nil {
		return err
	}
	return files.SyncFolder(folder)
}

func (d *draft) discard(files disk.FS) error { return errors.Join(d.close(), files.Remove(d.path)) }

func (d *draft) close() error {
	file := d.file
	if file == nil {
		return nil
	}
	d.file = nil
	return file.Close()
}

// The tail is the segment that takes appends.
type tail struct {
	draft
	appender     disk.Appender
	reader       *reader
	markUnsynced bool

	// These are reused by each append.
	headers []byte
	parts   [][]byte
	added   []location
}

// write returns once the entries are durable. It then moves the end mark, which SyncMark makes durable.
func (t *tail) write(entries []*raft.Log, segmentBytes int64) error {
	end := t.end
	t.headers, t.parts, t.added = slices.Grow(t.headers[:0], len(entries)*recordHeaderBytes), t.parts[:0], t.added[:0]
	for _, entry := range entries {
		at := location{message.Ref{Index: entry.Index, Size: uint32(len(entry.Data))}, end}
		t.headers = appendHeader(t.headers, t.salt, record{Ref: at.Ref, term: entry.Term, kind: entry.Type, write: t.end}, entry.Data)
		t.parts = append(t.parts, t.headers[len(t.headers)-recordHeaderBytes:], entry.Data)
		t.added, end = append(t.added, at), at.end()
	}
	defer clear(t.parts)
	if err := t.appender.Append(t.parts...); err != nil {
		return err
	}
	t.end = end
	return t.markEnd(segmentBytes)
}

func (s *Store) closeTail() (err error) {
	s.markMu.Lock()
	defer s.markMu.Unlock()
	t := &s.tail
	if t.appender != nil {
		err = t.appender.Close()
	}
	t.appender, t.markUnsynced = nil, false
	return errors.Join(err, t.close())
}

// startTail makes the log go on in a new file at index first, and drops any entries from there on.
// It serves a full segment, a truncation and recovery alike. Naming the new file decides the matter:
// after a crash, recovery finishes the rest. No file is appended to again, so dropped records never revive.
func (s *Store) startTail(first uint64) error {
	if err := s.closeTail(); err != nil {
		return err
	}
	d, err := s.blankSegment()
	if err != nil {
		return err
	}
	seg := s.newSegment(tailName(first, s.fileNumber.Add(1)), s.segmentBytes, &table{salt: d.salt})
	if err := d.publish(s.fs, seg.fileName); err != nil {
		return err
	}
	if d.file, err = s.fs.Open(seg.path); err != nil {
		return err
	}
	s.tail.draft, s.tail.reader = d, seg.reader
	// Consumers and followers that keep up are served from memory. Those that have lagged may well want these entries from the file.
	if s.tail.appender, err = s.fs.Append(seg.path, d.end, disk.Caching(s.readFromDisk.Swap(false))); err != nil {
		return err
	}

	s.mu.Lock()
	segments, overlapped := endBefore(s.segments, first)
	s.setSegments(append(segments, seg))
	s.last = first - 1
	s.cache.dropFrom(first)
	s.mu.Unlock()
	return s.cutFiles(overlapped, first)
}

// blankSegment prefers a spare, since writing over written blocks takes a quarter of the CPU and half of the time.
func (s *Store) blankSegment() (draft, error) {
	var spare string
	s.mu.Lock()
	if len(s.spares) > 0 {
		spare, s.spares = s.spares[0], s.spares[1:]
	}
	s.mu.Unlock()
	// A spare that has been removed or cut short is of no consequence.
	var d draft
	var err error
	if spare != "" {
		d, err = startDraft(spare, s.fs.Open)
	}
	if spare == "" || errors.Is(err, fs.ErrNotExist) {
		d, err = s.newDraft(s.logFolder())
	}
	if err != nil {
		return draft{}, err
	}
	if err := d.file.Allocate(s.segmentBytes); err != nil {
		return draft{}, errors.Join(err, d.close())
	}
	return d, nil
}

// endBefore returns the segments of a log that ends before index, and those whose files must change to match.
func endBefore(segments []segment, index uint64) (remaining, overlapped []segment) {
	for _, seg := range segments {
		if seg.last >= index {
			overlapped = append(overlapped, seg)
			seg.fileName = seg.sealedBefore(index)
		}
		if seg.first < index {
			remaining = append(remaining, seg)
		}
	}
	return remaining, overlapped
}

func (n fileName) sealedBefore(index uint64) fileName {
	return fileName{n.first, index - 1, n.number, sealedFile}
}

// cutFiles durably renames or deletes files, so that none reaches index.
func (s *Store) cutFiles(overlapped []segment, index uint64) error {
	for _, seg := range overlapped {
		if err := s.cutFile(seg, index); err != nil {
			return err
		}
	}
	return s.fs.SyncFolder(s.logFolder())
}

func (s *Store) cutFile(seg segment, index uint64) error {
	if seg.first >= index {
		seg.retire()
		return s.fs.Remove(seg.path)
	}
	seg.mu.Lock()
	defer seg.mu.Unlock()
	seg.closeFile()
	path := filepath.Join(s.logFolder(), seg.sealedBefore(index).String())
	if err := s.fs.Rename(seg.path, path); errors.Is(err, fs.ErrNotExist) {
		_ = s.noteDamage(seg.reader, damaged(seg.path, "the file is missing"))
	} else if err != nil {
		return err
	}
	seg.path = path
	if seg.table != nil {
		seg.table.records = slices.DeleteFunc(slices.Clone(seg.table.records), func(at location) bool { return at.Index >= index })
	}
	return nil
}
