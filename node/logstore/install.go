package logstore

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const (
	stagingName   = "staging"
	installPrefix = "install-"
)

// staging is a log in the making, from the chunks of another node's Export.
type staging struct {
	snapshot Position
	after    uint64      // All that is live up to this entry is staged.
	file     *keptWriter // Nil between files.
	first    uint64      // The first entry in the file.
}

func (s *Store) stagingFolder() string { return filepath.Join(s.root, stagingName) }

func (s *Store) installFolder(snapshot Position) string {
	return filepath.Join(s.root, fmt.Sprint(installPrefix, snapshot.Index))
}

// BeginInstall starts or resumes staging the messages of a snapshot, and returns the last entry that is staged.
func (s *Store) BeginInstall(snapshot Position) (after uint64, err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.checkInstallable(snapshot); err != nil {
		return 0, err
	}
	if slices.Contains(s.installs, snapshot) {
		return snapshot.Index, nil
	}
	// References only die, so what was staged serves any later snapshot, but no earlier one.
	if s.staging == nil || snapshot.Index < s.staging.snapshot.Index {
		s.abandonStaging()
		if err := errors.Join(s.fs.Remove(s.stagingFolder()), s.fs.MakeFolder(s.stagingFolder())); err != nil {
			return 0, s.fail(err)
		}
		s.staging = &staging{}
	}
	s.staging.snapshot = snapshot
	return s.staging.after, nil
}

func (s *Store) checkInstallable(snapshot Position) error {
	if err := s.failed(); err != nil {
		return err
	}
	if s.Has(snapshot) {
		return fmt.Errorf("cannot install the snapshot at %d: the log already has that entry", snapshot.Index)
	}
	return nil
}

// Stage adds the chunk that Export.Next returned for after. A chunk that it refuses changes nothing.
func (s *Store) Stage(after uint64, chunk []byte) error {
	header, fragments, err := parseChunk(chunk)
	if err != nil {
		return err
	}
	if s.IsStaging() {
		if err := s.makeRoomToStage(); err != nil {
			return err
		}
	}
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.checkStaging(header.snapshot, header.after); err != nil {
		return err
	}
	if after != header.after {
		return fmt.Errorf("the chunk follows entry %d, not %d", header.after, after)
	}
	s.staging.after = header.last
	return s.fail(s.stage(fragments))
}

// IsStaging reports whether an install has begun, and has not been sealed or discarded.
func (s *Store) IsStaging() bool {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.staging != nil
}

// checkStaging returns an error unless staging is under way for snapshot, and stands at after.
func (s *Store) checkStaging(snapshot Position, after uint64) error {
	switch err := s.failed(); {
	case err != nil:
		return err
	case s.staging == nil || s.staging.snapshot != snapshot:
		return fmt.Errorf("the snapshot at %d is not being installed; begin again", snapshot.Index)
	case s.staging.after != after:
		return fmt.Errorf("messages are staged up to entry %d, not %d; begin again", s.staging.after, after)
	}
	return nil
}

func (s *Store) stage(fragments []fragment) (err error) {
	st := s.staging
	for _, f := range fragments {
		if st.file == nil {
			if st.file, err = s.newKeptWriter(s.stagingFolder()); err != nil {
				return err
			}
			st.first = f.span.Index
		}
		if err := st.file.addFragment(f.span, f.data); err != nil {
			return err
		}
	}
	if st.file != nil && st.file.size() >= s.segmentBytes {
		return s.finishStagedFile()
	}
	return nil
}

func (s *Store) finishStagedFile() error {
	st := s.staging
	if st.file == nil {
		return nil
	}
	_, err := s.finishKept(st.file, st.first, st.after)
	st.file = nil
	return err
}

// SealInstall makes the staged messages durable, once all are there. Raft may then store the snapshot.
// No entry may be stored from here until FinishInstall, unless Raft has turned the snapshot down.
func (s *Store) SealInstall(snapshot Position) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.checkInstallable(snapshot); err != nil || slices.Contains(s.installs, snapshot) {
		return err
	}
	if err := s.checkStaging(snapshot, snapshot.Index); err != nil {
		return err
	}
	return s.fail(s.sealStaging(snapshot))
}

func (s *Store) sealStaging(snapshot Position) error {
	if err := s.finishStagedFile(); err != nil {
		return err
	}
	tail, err := s.newDraft(s.stagingFolder())
	if err != nil {
		return err
	}
	if err := tail.file.Allocate(fileHeaderBytes + recordHeaderBytes); err != nil {
		return errors.Join(err, tail.close())
	}
	if err := tail.publish(s.fs, tailName(snapshot.Index+1, s.fileNumber.Add(1))); err != nil {
		return err
	}
	if err := s.fs.Rename(s.stagingFolder(), s.installFolder(snapshot)); err != nil {
		return err
	}
	s.staging, s.installs = nil, append(s.installs, snapshot)
	return s.fs.SyncFolder(s.root)
}

// FinishInstall replaces the whole log with what was sealed for a snapshot that is now durable.
// If nothing was, the log must already have the snapshot's entry, and stays as it is.
func (s *Store) FinishInstall(snapshot Position) error {
	s.collectMu.Lock()
	defer s.collectMu.Unlock()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.failed(); err != nil {
		return err
	}
	i := slices.Index(s.installs, snapshot)
	if i < 0 && !s.Has(snapshot) {
		return s.fail(damaged(s.root, "the messages of the snapshot at %d were not installed", snapshot.Index))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if snapshot.Index < s.snapshot.Index {
		return fmt.Errorf("cannot restore the snapshot at %d: the one at %d has replaced it", snapshot.Index, s.snapshot.Index)
	}
	s.snapshot = snapshot
	if i < 0 {
		return nil
	}
	s.installs, s.collected = slices.Delete(s.installs, i, i+1), snapshot.Index
	s.dropSegments()
	err := s.switchLog()
	s.closed = err != nil // Reads must not take a half-replaced log for one whose messages are gone.
	return s.fail(err)
}

// switchLog needs all three locks.
func (s *Store) switchLog() error {
	if err := s.closeTail(); err != nil {
		return err
	}
	if err := s.moveInstall(); err != nil {
		return err
	}
	// Loading takes mu, which is held to keep reads waiting, so it is done aside.
	next := &Store{fs: s.fs, root: s.root, segmentBytes: s.segmentBytes, snapshot: s.snapshot, damageFound: s.damageFound}
	next.fileNumber.Store(s.fileNumber.Load())
	err := next.load(false)
	s.fileNumber.Store(next.fileNumber.Load())
	s.tail, s.segments, s.first, s.last = next.tail, next.segments, next.first, next.last
	return err
}

// moveInstall puts the snapshot's install in place of the log. After a crash it can run again.
func (s *Store) moveInstall() error {
	if err := s.fs.Remove(s.logFolder()); err != nil {
		return err
	}
	if err := s.fs.Rename(s.installFolder(s.snapshot), s.logFolder()); err != nil {
		return err
	}
	return s.fs.SyncFolder(s.root)
}

// recoverInstalls finishes the install of the snapshot, if there is one, and deletes any other.
func (s *Store) recoverInstalls() error {
	entries, err := s.fs.List(s.root)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if path := filepath.Join(s.root, entry.Name); path == s.installFolder(s.snapshot) {
			err = s.moveInstall()
		} else if entry.Name == stagingName || strings.HasPrefix(entry.Name, installPrefix) {
			err = s.fs.Remove(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// discardInstalls durably deletes all that is staged or sealed. The log is about to grow,
// and a snapshot of its own at the same index must not be taken for an install.
func (s *Store) discardInstalls() error {
	if s.staging == nil && len(s.installs) == 0 {
		return nil
	}
	paths := []string{s.stagingFolder()}
	for _, snapshot := range s.installs {
		paths = append(paths, s.installFolder(snapshot))
	}
	s.abandonStaging()
	s.installs = nil
	if err := s.remove(paths); err != nil {
		return err
	}
	return s.fs.SyncFolder(s.root)
}

func (s *Store) abandonStaging() {
	if s.staging != nil && s.staging.file != nil {
		_ = s.staging.file.close() // It will never be read.
	}
	s.staging = nil
}
