package logstore

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// A location is where in its file a record starts.
type location struct {
	message.Ref
	position int64
}

func (l location) end() int64 { return l.position + recordHeaderBytes + int64(l.Size) }

// A table lists a file's records in order.
type table struct {
	salt    salt
	records []location
}

// end returns where the last record ends.
func (t *table) end() int64 {
	if len(t.records) == 0 {
		return fileHeaderBytes
	}
	return t.records[len(t.records)-1].end()
}

// find returns the record that holds all of ref.
func (t *table) find(ref message.Ref) (location, bool) {
	i, exact := slices.BinarySearchFunc(t.records, ref, location.Compare)
	if !exact {
		i--
	}
	if i < 0 || !covers(t.records[i].Ref, ref) {
		return location{}, false
	}
	return t.records[i], true
}

// A scanner reads through a file to make its table.
type scanner struct {
	file      io.ReaderAt
	path      string
	name      fileName
	size      int64
	checkData bool // Otherwise only headers are read.

	window []byte
	start  int64 // Where the window lies in the file.
}

// scan returns the file's table. A tail may end in a torn write, which is left out. Any other fault is damage.
func (s *scanner) scan() (*table, error) {
	header, err := s.read(0, fileHeaderBytes)
	if err != nil {
		return nil, err
	}
	t := &table{}
	if t.salt, err = parseFileHeader(s.path, header); err != nil {
		return nil, err
	}
	for !s.complete(t) {
		next, ok, err := s.next(t)
		if err != nil {
			return nil, err
		}
		if !ok {
			return t, s.checkTorn(t)
		}
		t.records = append(t.records, next)
	}
	return t, nil
}

func (s *scanner) complete(t *table) bool {
	if s.name.kind == keptFile {
		return len(t.records) > 0 && t.end() == s.size
	}
	return s.name.first+uint64(len(t.records)) > s.name.last
}

// next returns the record after those in t, and reports whether it is sound.
func (s *scanner) next(t *table) (location, bool, error) {
	position := t.end()
	header, err := s.read(position, recordHeaderBytes)
	if err != nil {
		return location{}, false, err
	}
	r, ok := parseRecord(header, t.salt)
	at := location{r.Ref, position}
	if !ok || at.end() > s.size || !s.belongs(t, r) {
		return at, false, nil
	}
	if !s.checkData {
		return at, true, nil
	}
	data, err := s.read(position+recordHeaderBytes, int64(r.Size))
	return at, checksum(data) == r.checksum, err
}

// belongs reports whether r can come next in this file.
func (s *scanner) belongs(t *table, r record) bool {
	count := len(t.records)
	if s.name.kind != keptFile {
		return r.kind != fragmentType && r.Offset == 0 && r.Index == s.name.first+uint64(count)
	}
	return r.kind == fragmentType && s.name.first <= r.Index && r.Index <= s.name.last &&
		(count == 0 || follows(t.records[count-1].Ref, r.Ref))
}

// checkTorn returns an error unless what follows t's records can be a write that never finished.
// A write begins only once the one before it is synced, so a record of a later write proves damage.
func (s *scanner) checkTorn(t *table) error {
	bad := t.end()
	if s.name.kind != tailFile {
		return damaged(s.path, "the record at byte %d is unreadable", bad)
	}
	const step = 1 << 20
	mark := le.AppendUint64(nil, uint64(t.salt))
	for position := bad; position < s.size; position += step {
		rest, err := s.read(position, step+recordHeaderBytes)
		if err != nil {
			return err
		}
		for i := bytes.Index(rest, mark); i >= 0; i = bytes.Index(rest, mark) {
			if r, ok := parseRecord(rest[i:], t.salt); ok && r.write > bad {
				return damaged(s.path, "the record at byte %d is unreadable, though it was stored in full", bad)
			}
			rest = rest[i+1:]
		}
	}
	return nil
}

// read returns size bytes, or fewer at the end of the file. They last until the next call.
func (s *scanner) read(position, size int64) ([]byte, error) {
	const readAhead = 16 << 10
	size = min(size, s.size-position)
	if position < s.start || position+size > s.start+int64(len(s.window)) {
		want := int(max(size, readAhead))
		s.window = slices.Grow(s.window[:0], want)[:want]
		n, err := s.file.ReadAt(s.window, position)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, damaged(s.path, "%v", err)
		}
		s.start, s.window = position, s.window[:n]
	}
	rest := s.window[position-s.start:]
	return rest[:min(size, int64(len(rest)))], nil
}
