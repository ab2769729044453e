package logstore

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// ErrDamaged reports that stored bytes have changed or are missing.
var ErrDamaged = errors.New("the message log is damaged")

func damaged(path, format string, args ...any) error {
	return fmt.Errorf("%w: %s: %s", ErrDamaged, path, fmt.Sprintf(format, args...))
}

// A Damage is a file that awaits Repair. Its other messages can be read meanwhile, and the log goes on.
type Damage struct {
	First, Last uint64 // Its entries.
	Err         error  // Names the file.

	file *reader
}

// noteDamage remembers the first damage that a file has shown, and returns err.
func (s *Store) noteDamage(file *reader, err error) error {
	if first := err; err != nil && file.damage.CompareAndSwap(nil, &first) {
		s.damageFound.Raise()
	}
	return err
}

// DamageFound returns a channel that is signalled when a file is found to be damaged.
func (s *Store) DamageFound() <-chan struct{} { return s.damageFound }

// Damage lists the files that are known to be damaged, in order.
func (s *Store) Damage() (found []Damage) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, seg := range s.segments {
		if err := seg.damage.Load(); err != nil {
			found = append(found, Damage{seg.first, seg.last, *err, seg.reader})
		}
	}
	return found
}

// Diagnose says why a message has failed its checksum: ErrDamaged, or ErrGone if a repair has left zeros in a dead one's place.
// It returns nil if the message has just been repaired.
func (s *Store) Diagnose(ref message.Ref) error {
	return s.readDisk(ref, func(file *reader, at location) error {
		r, data, err := file.readRecord(at, new([]byte))
		if err != nil {
			return err
		}
		switch data = data[ref.Offset-r.Offset:][:ref.Size]; {
		case message.Encoded(data).Check() == nil:
			return nil
		case r.kind == fragmentType && slices.Max(data) == 0:
			return ErrGone
		}
		return damaged(file.path, "message %v fails its checksum", ref)
	})
}

// Verify notes as damage the live messages whose files are missing. It reads nothing.
func (s *Store) Verify(live *Live) {
	spans := live.sorted()
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(spans) > 0 && !s.closed {
		first := spans[0].Index
		at, found := slices.BinarySearchFunc(s.segments, first, segment.compare)
		last := s.segments[at].last
		if !found {
			// About a file's worth at a time.
			last = lastFitting(between(spans, first, s.segments[at].first-1), s.segmentBytes)
			s.setSegments(slices.Insert(s.segments, at, s.standIn(first, last)))
		}
		spans = spans[len(between(spans, first, min(last, s.last))):]
	}
}

// standIn returns an empty, damaged segment in place of files that are missing.
func (s *Store) standIn(first, last uint64) segment {
	seg := s.newSegment(fileName{first, last, 0, keptFile}, 0, nil)
	_ = s.noteDamage(seg.reader, damaged(s.logFolder(), "the file with entries %d to %d is missing", first, last))
	return seg
}

// lastFitting returns the entry in which spans reach some bytes, or their last.
func lastFitting(spans []message.Ref, bytes int64) uint64 {
	for _, span := range spans {
		if bytes -= recordHeaderBytes + int64(span.Size); bytes < 0 {
			return span.Index
		}
	}
	return spans[len(spans)-1].Index
}
