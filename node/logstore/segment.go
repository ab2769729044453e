package logstore

import (
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/disk"
)

// A segment is one file of the log. Copies of it share its reader.
type segment struct {
	fileName
	size int64
	*reader
}

// A reader is the way into a segment's file. It is read-locked while the file is read,
// so that the file is never closed, cut or recycled under a read.
type reader struct {
	mu      sync.RWMutex
	path    string
	file    disk.File // Nil unless recently read.
	table   *table    // Nil until first needed.
	retired bool

	damage atomic.Pointer[error] // Nil unless some has been found.
}

// errRetired tells a read that its segment has left the log, and that another may have taken its place.
var errRetired = errors.New("the segment was retired")

func (s *Store) newSegment(name fileName, size int64, t *table) segment {
	return segment{name, size, &reader{path: filepath.Join(s.logFolder(), name.String()), table: t}}
}

// findSegment returns the segment whose range holds index.
func findSegment(segments []segment, index uint64) (segment, bool) {
	i, found := slices.BinarySearchFunc(segments, index, segment.compare)
	if !found {
		return segment{}, false
	}
	return segments[i], true
}

func (seg segment) compare(index uint64) int {
	if seg.first > index {
		return 1
	}
	return min(0, cmp.Compare(seg.last, index))
}

// setSegments needs mu.
func (s *Store) setSegments(segments []segment) {
	s.segments, s.first = segments, runStart(segments)
}

// runStart returns the first index of the final, unbroken run of whole entries.
func runStart(segments []segment) uint64 {
	i := len(segments) - 1
	for i > 0 && segments[i-1].kind != keptFile && segments[i-1].last+1 == segments[i].first {
		i--
	}
	return segments[i].first
}

// dropSegments forgets the whole log. It needs mu.
func (s *Store) dropSegments() {
	for _, seg := range s.segments {
		seg.retire()
	}
	s.segments, s.spares = nil, nil
	s.cache.dropFrom(0)
}

// visit calls read with the record that holds ref, while the file cannot change.
func (s *Store) visit(seg segment, ref message.Ref, read func(*reader, location) error) error {
	seg.mu.RLock()
	for seg.file == nil {
		seg.mu.RUnlock()
		if err := seg.open(s.fs); err != nil {
			return err
		}
		s.openFiles.add(seg.reader)
		seg.mu.RLock()
	}
	defer seg.mu.RUnlock()
	at, ok := seg.table.find(ref)
	if _ = s.noteDamage(seg.reader, seg.table.damage); !ok {
		return cmp.Or(seg.table.damage, ErrGone)
	}
	return read(seg.reader, at)
}

// open opens the file, and makes its table if this is its first use.
func (seg segment) open(files disk.FS) error {
	seg.mu.Lock()
	defer seg.mu.Unlock()
	if seg.retired {
		return errRetired
	}
	if seg.file != nil {
		return nil
	}
	file, err := seg.openFile(files)
	if err != nil {
		return err
	}
	if seg.table == nil {
		t, err := seg.scanner(file).scan()
		if err != nil {
			return errors.Join(err, file.Close())
		}
		seg.table = t
	}
	seg.file = file
	return nil
}

// openFile needs mu.
func (r *reader) openFile(files disk.FS) (disk.File, error) {
	file, err := files.Open(r.path)
	if disk.IsDamage(err) {
		return nil, damaged(r.path, "the file is missing or unreadable")
	}
	return file, err
}

func (seg segment) scanner(file io.ReaderAt) *scanner {
	return &scanner{file: file, path: seg.path, name: seg.fileName, size: seg.size}
}

func (r *reader) readAt(buf []byte, position int64) error {
	if n, err := r.file.ReadAt(buf, position); n < len(buf) {
		return damaged(r.path, "reading at byte %d: %v", position, err)
	}
	return nil
}

// readRecord reads and checks a whole record, using the memory of buf.
func (r *reader) readRecord(at location, buf *[]byte) (record, []byte, error) {
	size := recordHeaderBytes + int(at.Size)
	*buf = slices.Grow((*buf)[:0], size)[:size]
	if err := r.readAt(*buf, at.position); err != nil {
		return record{}, nil, err
	}
	found, ok := parseRecord(*buf, r.table.salt)
	if !ok || found.Ref != at.Ref || checksum((*buf)[recordHeaderBytes:]) != found.checksum {
		return record{}, nil, damaged(r.path, "entry %d, at byte %d, fails its checksum", at.Index, at.position)
	}
	return found, (*buf)[recordHeaderBytes:], nil
}

// retire waits for reads of the file, and turns later ones away.
func (r *reader) retire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retired, r.table = true, nil
	r.closeFile()
}

// closeFile needs mu.
func (r *reader) closeFile() {
	if r.file != nil {
		_ = r.file.Close() // Nothing was written through it.
		r.file = nil
	}
}

// openFiles bounds the files that are open for reading, by closing the one that was opened first.
type openFiles struct {
	mu      sync.Mutex
	readers [maxOpenFiles]*reader
	next    int
}

func (o *openFiles) add(r *reader) {
	o.mu.Lock()
	oldest := o.readers[o.next]
	o.readers[o.next] = r
	o.next = (o.next + 1) % maxOpenFiles
	o.mu.Unlock()
	if oldest != nil && oldest != r {
		oldest.mu.Lock()
		defer oldest.mu.Unlock()
		oldest.closeFile()
	}
}
