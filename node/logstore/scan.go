package logstore

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// A location is where in its file a record starts.
type location struct {
	message.Ref
	position int64
}

func (l location) end() int64 { return l.position + recordHeaderBytes + int64(l.Size) }

// A table lists a file's records in order. A damaged file's has those that could be found.
type table struct {
	salt      salt
	records   []location
	damage    error  // The first that the scan met.
	soundFrom uint64 // No entry from here on is missing or changed.
}

// end returns where the last record ends.
func (t *table) end() int64 {
	if len(t.records) == 0 {
		return fileHeaderBytes
	}
	return t.records[len(t.records)-1].end()
}

// next returns the index after the last record, in a file of whole entries that starts at first.
func (t *table) next(first uint64) uint64 {
	if len(t.records) == 0 {
		return first
	}
	return t.records[len(t.records)-1].Index + 1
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

	table
	window     []byte
	start      int64 // Where the window lies in the file.
	unreadable bool  // A read has failed.
}

// scan returns the file's table. A tail may end in a torn write, which is left out. Any other fault is damage,
// which it notes and then reads past. It fails only if the file's format is newer.
func (s *scanner) scan() (*table, error) {
	if err := s.readSalt(); err != nil {
		return nil, err
	}
	for position, more := int64(fileHeaderBytes), true; more && !s.isComplete(position); {
		r, found := parseRecord(s.read(position, recordHeaderBytes), s.salt)
		at := location{r.Ref, position}
		found = found && s.belongs(r) && (s.damage != nil || s.name.kind == keptFile || r.Index == s.next(s.name.first))
		if found && at.end() <= s.size && (!s.checkData || checksum(s.read(position+recordHeaderBytes, int64(r.Size))) == r.checksum) {
			s.records, position = append(s.records, at), at.end()
			continue
		}
		if !found {
			at.Size = 0
		}
		if s.isTorn(at) {
			break
		}
		s.note("the record at byte %d is unreadable", position)
		if found { // Those of its messages that are whole can be salvaged.
			s.records, s.soundFrom, position = append(s.records, at), r.Index+1, at.end()
		} else if r, position, more = s.search(position+1, s.belongs); more {
			s.soundFrom = r.Index
		} else {
			s.soundFrom = math.MaxUint64
		}
	}
	return new(s.table), nil
}

func (s *scanner) note(format string, args ...any) {
	s.damage = cmp.Or(s.damage, damaged(s.path, format, args...))
}

// readSalt turns to the first record if the file's header is damaged.
func (s *scanner) readSalt() (err error) {
	if s.salt, err = parseFileHeader(s.path, s.read(0, fileHeaderBytes)); !errors.Is(err, ErrDamaged) {
		return err
	}
	s.damage = err
	if first := s.read(fileHeaderBytes, recordHeaderBytes); len(first) == recordHeaderBytes {
		s.salt = salt(le.Uint64(first))
	}
	return nil
}

func (s *scanner) isComplete(position int64) bool {
	if s.name.kind != keptFile {
		return s.next(s.name.first) > s.name.last
	}
	return position+recordHeaderBytes == s.size && bytes.Equal(s.read(position, recordHeaderBytes), appendEndMark(nil, s.salt, position))
}

// belongs reports whether r can come after the records so far.
func (s *scanner) belongs(r record) bool {
	count := len(s.records)
	if s.name.kind != keptFile {
		return r.kind != fragmentType && r.Offset == 0 && s.next(s.name.first) <= r.Index && r.Index <= s.name.last
	}
	return r.kind == fragmentType && s.name.first <= r.Index && r.Index <= s.name.last &&
		(count == 0 || follows(s.records[count-1].Ref, r.Ref))
}

// isTorn reports whether a bad record can be the end of the log, or part of a write that never finished.
// A tail's space is made durable before it is written, so one that lacks room for the record was cut short.
// A write or an end mark begins only once the write before it is synced, so any that began later proves damage.
func (s *scanner) isTorn(bad location) bool {
	if s.name.kind != tailFile || bad.end() > s.size || s.damage != nil && len(s.records) == 0 {
		return false
	}
	_, _, later := s.search(bad.position, func(r record) bool { return r.write > bad.position })
	return !later && !s.unreadable
}

// search returns the first record from a position on that is wanted.
func (s *scanner) search(from int64, wanted func(record) bool) (r record, position int64, found bool) {
	const step = 1 << 20
	mark := le.AppendUint64(nil, uint64(s.salt))
	for ; from < s.size; from += step {
		part := s.read(from, step+recordHeaderBytes)
		for i := 0; ; i++ {
			ahead := bytes.Index(part[i:], mark)
			if ahead < 0 {
				break
			}
			i += ahead
			if r, ok := parseRecord(part[i:], s.salt); ok && wanted(r) {
				return r, from + int64(i), true
			}
		}
	}
	return record{}, 0, false
}

// read returns size bytes, or fewer where the file ends or is unreadable. They last until the next call.
func (s *scanner) read(position, size int64) []byte {
	const readAhead = 16 << 10
	size = max(0, min(size, s.size-position))
	if position < s.start || position+size > s.start+int64(len(s.window)) {
		want := int(max(size, readAhead))
		s.window = slices.Grow(s.window[:0], want)[:want]
		n, err := s.file.ReadAt(s.window, position)
		s.unreadable = s.unreadable || err != nil && !errors.Is(err, io.EOF)
		s.start, s.window = position, s.window[:n]
	}
	rest := s.window[position-s.start:]
	return rest[:min(size, int64(len(rest)))]
}
