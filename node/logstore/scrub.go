package logstore

import (
	"context"
	"errors"
	"io"
	"slices"
)

// Scrub reads every file through from the disk itself, and notes any damage. It calls pace with the size of each read.
// It holds no lock while it reads, and stops soon after ctx ends.
func (s *Store) Scrub(ctx context.Context, pace func(bytes int)) error {
	s.mu.RLock()
	segments, last := slices.Clone(s.segments), s.last
	s.mu.RUnlock()
	for _, seg := range segments {
		if seg.damage.Load() != nil || seg.first > last {
			continue
		}
		err := s.scrub(ctx, seg, min(seg.last, last), pace)
		if ctx.Err() != nil {
			return nil
		}
		s.mu.RLock()
		now, _ := findSegment(s.segments, seg.first)
		s.mu.RUnlock()
		switch {
		case now.fileName != seg.fileName: // It was renamed or reused meanwhile, so what was read shows nothing.
		case errors.Is(err, ErrDamaged):
			_ = s.noteDamage(seg.reader, err)
		case err != nil:
			return err
		}
	}
	return nil
}

func (s *Store) scrub(ctx context.Context, seg segment, last uint64, pace func(int)) error {
	seg.mu.RLock()
	file, err := seg.openFile(s.fs)
	scanner := seg.scanner(pacedReader{ctx, file, pace})
	seg.mu.RUnlock()
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	file.Evict(0, seg.size)
	if scanner.checkData = true; seg.kind == tailFile {
		scanner.name = seg.sealedBefore(last + 1)
	}
	t, err := scanner.scan()
	if err != nil {
		return err
	}
	return t.damage
}

type pacedReader struct {
	ctx  context.Context
	file io.ReaderAt
	pace func(bytes int)
}

func (r pacedReader) ReadAt(buf []byte, position int64) (int, error) {
	if r.ctx.Err() != nil {
		return 0, r.ctx.Err()
	}
	r.pace(len(buf))
	return r.file.ReadAt(buf, position)
}
