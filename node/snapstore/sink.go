package snapstore

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/wire"
)

// A sink writes a draft, which becomes the snapshot when it is named.
type sink struct {
	store    *Store
	meta     raft.SnapshotMeta
	file     disk.File
	out      io.Writer
	checksum uint32
}

// Create implements raft.SnapshotStore.
func (s *Store) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	k := &sink{store: s, meta: raft.SnapshotMeta{Version: version, Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex}}
	err := s.files.Remove(k.ID())
	if err == nil {
		k.file, err = s.files.Create(k.ID())
	}
	if err != nil {
		return nil, err
	}
	k.out = io.NewOffsetWriter(disk.Gently(k.file), 0)
	c := wire.Writer([]byte(magic))
	(&header{formatVersion, k.meta}).code(&c)
	if _, err := k.write(c.Written()); err != nil {
		return nil, errors.Join(err, k.Cancel())
	}
	return k, nil
}

func (k *sink) ID() string { return filepath.Join(k.store.dir, draftName) }

func (k *sink) Write(state []byte) (int, error) {
	k.meta.Size += int64(len(state))
	return k.write(state)
}

func (k *sink) write(data []byte) (int, error) {
	k.checksum = crc32.Update(k.checksum, castagnoli, data)
	return k.out.Write(data)
}

func (k *sink) Cancel() error { return errors.Join(k.file.Close(), k.store.files.Remove(k.ID())) }

// Close returns once the snapshot is durable.
func (k *sink) Close() error {
	_, err := k.write(binary.LittleEndian.AppendUint32(nil, k.checksum))
	if err := errors.Join(err, k.file.Sync(), k.file.Close()); err != nil {
		return err
	}
	s := k.store
	s.mu.Lock()
	defer s.mu.Unlock()
	number := s.number + 1
	k.meta.ID = s.path(number)
	if err := errors.Join(s.files.Rename(k.ID(), k.meta.ID), s.files.SyncFolder(s.dir)); err != nil {
		return err
	}
	s.latest = &k.meta
	s.size.Store(k.meta.Size)
	return s.moveOn(number)
}
