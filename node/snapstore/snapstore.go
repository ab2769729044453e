// Package snapstore keeps a node's one snapshot. An older one would be useless, since its bodies are gone.
package snapstore

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/wire"
)

// A file is the magic, a header, the state machine's snapshot, and a checksum of them all.
const (
	magic         = "FERRYSNP"
	formatVersion = 1
	namePattern   = "%020d.snapshot" // The number rises with each file.
	draftName     = "draft.tmp"
)

// ErrDamaged reports that the snapshot's file has changed or is missing.
var ErrDamaged = errors.New("the snapshot is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Store is a raft.SnapshotStore. It takes one snapshot at a time.
type Store struct {
	files disk.FS
	dir   string
	size  atomic.Int64

	mu     sync.Mutex // Held while the file is read or replaced.
	number uint64
	latest *raft.SnapshotMeta // Nil if there is none.
	damage error
}

// Open opens or creates the store in dir, and checks its snapshot. With ErrDamaged it also returns the store, for Discard.
func Open(files disk.FS, dir string) (*Store, error) {
	s := &Store{files: files, dir: dir}
	// What a killed process left unsynced must be durable before anything is built on it.
	if err := errors.Join(files.MakeFolder(dir), files.SyncFolder(filepath.Dir(dir)), files.SyncFolder(dir)); err != nil {
		return nil, err
	}
	entries, err := files.List(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		var number uint64
		if _, err := fmt.Sscanf(entry.Name, namePattern, &number); err == nil {
			if err := s.moveOn(number); err != nil {
				return nil, err
			}
		}
	}
	if s.number > 0 {
		s.latest, _, err = s.read()
	}
	return s, err
}

func (s *Store) path(number uint64) string {
	return filepath.Join(s.dir, fmt.Sprintf(namePattern, number))
}

// moveOn makes a durable file the latest, and deletes the one before.
func (s *Store) moveOn(number uint64) error {
	before := s.number
	s.number, s.damage = number, nil
	return disk.RemoveGently(s.files, s.path(before))
}

// Discard durably deletes the snapshot.
func (s *Store) Discard() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = nil
	return errors.Join(s.moveOn(0), s.files.SyncFolder(s.dir))
}

// Damage returns what a read has found wrong with the latest snapshot, or nil.
func (s *Store) Damage() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.damage
}

// List implements raft.SnapshotStore.
func (s *Store) List() ([]*raft.SnapshotMeta, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return nil, nil
	}
	return []*raft.SnapshotMeta{s.latest}, nil
}

// Open implements raft.SnapshotStore. It gives the latest snapshot, whichever was asked for.
func (s *Store) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, state, err := s.Read()
	return meta, source{bytes.NewReader(state)}, err
}

// A source lets go of its bytes when it is closed.
type source struct{ *bytes.Reader }

func (s source) Close() error {
	s.Reset(nil)
	return nil
}

// Size returns how many bytes the latest snapshot's state has.
func (s *Store) Size() int64 { return s.size.Load() }

// Check reads the latest snapshot from the disk itself, a little at a time.
func (s *Store) Check() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return nil
	}
	sum := crc32.New(castagnoli)
	file, err := s.files.Open(s.path(s.number))
	if err == nil {
		file.Evict(0, 0)
		_, err = io.Copy(sum, io.NewSectionReader(file, 0, math.MaxInt64))
		_ = file.Close()
	}
	return s.judge(sum.Sum32(), err)
}

// soundResidue is the checksum of any bytes that end in their own.
const soundResidue = 0x48674bc7

// judge takes the checksum of the whole file, and any failure to read it.
func (s *Store) judge(checksum uint32, err error) error {
	if disk.IsDamage(err) || err == nil && checksum != soundResidue {
		s.damage = fmt.Errorf("%w: %s is unreadable or fails its checksum", ErrDamaged, s.path(s.number))
		return s.damage
	}
	return err
}

// Read returns the latest snapshot, from the disk. Its description is nil if there is none.
func (s *Store) Read() (*raft.SnapshotMeta, []byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return nil, nil, nil
	}
	return s.read()
}

func (s *Store) read() (*raft.SnapshotMeta, []byte, error) {
	path := s.path(s.number)
	data, err := disk.ReadFile(s.files, path)
	if err := s.judge(crc32.Checksum(data, castagnoli), err); err != nil {
		return nil, nil, err
	}
	end := len(data) - crc32.Size
	if end < len(magic) {
		return nil, nil, s.judge(0, nil)
	}
	c := wire.Reader(data[len(magic):end])
	var h header
	if h.code(&c); c.Err() != nil || h.format > formatVersion {
		return nil, nil, fmt.Errorf("%s has format version %d, and this Ferry reads up to version %d; run the newer Ferry that wrote it",
			path, h.format, formatVersion)
	}
	state := data[len(magic)+c.Offset() : end]
	h.meta.Version, h.meta.ID, h.meta.Size = raft.SnapshotVersionMax, path, int64(len(state))
	s.size.Store(h.meta.Size)
	return &h.meta, state, nil
}

type header struct {
	format uint32
	meta   raft.SnapshotMeta
}

func (h *header) code(c *wire.Coder) {
	record := c.Begin()
	wire.Uint(c, &h.format)
	wire.Uint(c, &h.meta.Index)
	wire.Uint(c, &h.meta.Term)
	wire.Uint(c, &h.meta.ConfigurationIndex)
	wire.List(c, &h.meta.Configuration.Servers, func(c *wire.Coder, member *raft.Server) {
		wire.String(c, &member.ID)
		wire.String(c, &member.Address)
		wire.Int(c, &member.Suffrage)
	})
	c.End(record)
}
