package logstore

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/disk"
)

// Collect frees the space of what a durable snapshot no longer refers to. Appends and reads go on meanwhile.
//
// It touches only files that lie wholly below both the snapshot and keepFrom, and spares the newest segment of those
// for followers that lag. It frees nothing while an Export is open, or if a later snapshot is known.
func (s *Store) Collect(snapshot Position, live *Live, keepFrom uint64) error {
	s.collectMu.Lock()
	defer s.collectMu.Unlock()
	if err := s.failed(); err != nil || snapshot.Index < s.Snapshot().Index {
		return err
	}
	if !s.Has(snapshot) {
		return fmt.Errorf("cannot collect: the log does not hold the snapshot's entry %d of term %d", snapshot.Index, snapshot.Term)
	}
	s.mu.Lock()
	s.snapshot = snapshot
	candidates := collectable(s.segments, min(snapshot.Index, keepFrom))
	s.deferred.Store(len(candidates) < len(collectable(s.segments, snapshot.Index)))
	s.mu.Unlock()
	if s.exports.Load() > 0 {
		s.deferred.Store(true)
		return nil
	}
	s.collected = snapshot.Index

	spans := live.sorted()
	dead, groups := s.plan(candidates, spans)
	if s.tight.Load() && len(groups) > maxTightRewrites {
		groups = groups[:maxTightRewrites]
		s.deferred.Store(true)
	}
	// The dead go first, to make room for rewriting.
	err := s.replace(dead)
	for _, group := range groups {
		if err == nil {
			err = s.rewrite(group, spans)
		}
	}
	if err != nil {
		return s.fail(fmt.Errorf("collect the message log: %w", err))
	}
	return nil
}

// maxTightRewrites keeps each collection short while nearly every file is worth rewriting.
const maxTightRewrites = 8

// Deferred reports whether the last collection left work that another could do with no new entry.
func (s *Store) Deferred() bool { return s.deferred.Load() }

// collectable returns the segments below limit, up to the newest one of whole entries.
func collectable(segments []segment, limit uint64) []segment {
	n := 0
	for n < len(segments) && segments[n].last < limit {
		n++
	}
	if n > 0 && segments[n-1].kind == sealedFile {
		n--
	}
	return slices.Clone(segments[:n])
}

// plan returns the segments with nothing live, and the runs of neighbours that are each to become one kept file.
// What it makes is wholly live, and has no small neighbour if it is small, so the same spans never cause work twice.
func (s *Store) plan(candidates []segment, spans []message.Ref) (dead []segment, groups [][]segment) {
	var (
		group     []segment
		groupSize int64
		anySparse bool
	)
	endGroup := func() {
		if anySparse || len(group) > 1 {
			groups = append(groups, group)
		}
		group, groupSize, anySparse = nil, 0, false
	}
	for _, seg := range candidates {
		size := keptSize(between(spans, seg.first, seg.last))
		sparse := fileHeaderBytes+size+recordHeaderBytes < seg.size/2 || s.tight.Load() && size+2*recordHeaderBytes < seg.size/8*7
		switch {
		case size == 0:
			dead = append(dead, seg)
		case seg.damage.Load() != nil:
			endGroup()
		case sparse || seg.size-recordHeaderBytes < s.segmentBytes/16:
			group, groupSize, anySparse = append(group, seg), groupSize+size, anySparse || sparse
			if groupSize >= s.segmentBytes/2 {
				endGroup()
			}
		default:
			endGroup()
		}
	}
	endGroup()
	return dead, groups
}

func keptSize(spans []message.Ref) (size int64) {
	for _, span := range spans {
		size += recordHeaderBytes + int64(span.Size)
	}
	return size
}

// rewrite puts one kept file in place of a group. Once that is named, recovery deletes the group.
func (s *Store) rewrite(group []segment, spans []message.Ref) error {
	if err := s.failed(); err != nil {
		return err
	}
	w, err := s.newKeptWriter(s.logFolder())
	if err != nil {
		return err
	}
	if err := s.copySpans(between(spans, group[0].first, group[len(group)-1].last), w.addFragment); errors.Is(err, ErrDamaged) {
		return w.discard(s.fs) // The group waits for the repair.
	} else if err != nil {
		return errors.Join(err, w.close())
	}
	return s.replaceByKept(group, w)
}

func (s *Store) replaceByKept(group []segment, w *keptWriter) error {
	name, err := s.finishKept(w, group[0].first, group[len(group)-1].last)
	if err != nil {
		return err
	}
	return s.replace(group, s.newSegment(name, w.size(), nil))
}

// maxGentleRemovals keeps a collection after a huge purge from holding up snapshots, or a stop, for long.
const maxGentleRemovals = 64

// replace takes old, which is in order, out of the log. It puts the others in, and then disposes of the old files.
func (s *Store) replace(old []segment, others ...segment) error {
	if len(old) == 0 {
		return nil
	}
	s.mu.Lock()
	at := slices.Index(s.segments, old[0])
	remaining := slices.DeleteFunc(s.segments, func(seg segment) bool {
		_, found := findSegment(old, seg.first)
		return found
	})
	s.setSegments(slices.Insert(remaining, at, others...))
	room := maxSpares - len(s.spares)
	s.mu.Unlock()

	var spares, doomed []string
	for _, seg := range old {
		seg.retire()
		var err error
		setAside := func(as fileKind, among *[]string) {
			path := filepath.Join(s.logFolder(), fileName{number: seg.number, kind: as}.String())
			if err = s.fs.Rename(seg.path, path); err == nil {
				*among = append(*among, path)
			}
		}
		switch sound := seg.damage.Load() == nil; {
		case sound && len(spares) < room && seg.size == s.segmentBytes:
			setAside(spareFile, &spares)
		case sound && len(doomed) < maxGentleRemovals:
			setAside(temporaryFile, &doomed)
		default:
			err = s.fs.Remove(seg.path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// A file is written to or cut only when no crash can give it its old name back.
	if err := s.fs.SyncFolder(s.logFolder()); err != nil {
		return err
	}
	s.mu.Lock()
	s.spares = append(s.spares, spares...)
	s.mu.Unlock()
	for _, path := range doomed {
		if err := disk.RemoveGently(s.fs, path); err != nil {
			return err
		}
	}
	return nil
}
