// Package folder is a node's data folder: who the node is, and Raft's term and vote.
package folder

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/disk"
)

// format is the version of the folder's layout and of its Record.
const format = 1

// lockWait lets a process that has just been killed finish dying.
const lockWait = time.Second

var recordKey = []byte("Node")

// A Record is what a node remembers about itself.
type Record struct {
	Format int
	// ID is the node's name and a random suffix, so that a wiped node is never mistaken for its former self.
	ID fsm.NodeID
	// Epoch is raised for each session, and each start.
	Epoch uint64
	// Cluster is empty until the node has founded or joined one.
	Cluster string
	// Founders is set from when this node chose the cluster's id until it has written the first log entry.
	Founders []fsm.NodeID
	// HasLog says that the node has stored entries, so that losing them is noticed.
	HasLog bool
	// Peers is where other nodes were last seen, since gossip forgets the dead.
	Peers map[fsm.NodeID]Addresses
}

// Addresses are where a node listens for its peers.
type Addresses struct{ Link, Gossip string }

// A Folder is an open data folder. No other process can open it meanwhile.
type Folder struct {
	dir string
	db  *raftboltdb.BoltStore

	updating sync.Mutex
	record   atomic.Pointer[Record] // Reading takes no lock, so that a slow disk delays neither gossip nor the link.
}

// Open opens or creates a data folder. An empty name takes the folder's own, or fallback for a new folder.
func Open(dir, name, fallback string) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w; give --data a folder that this user can write", err)
	}
	db, err := raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, "node.db"),
		BoltOptions: &bbolt.Options{Timeout: lockWait},
	})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("data folder %s is in use by another process; stop that one, or give --data another folder", dir)
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum):
		return nil, fmt.Errorf("data folder %s: %w", dir, damaged(err))
	case err != nil:
		return nil, fmt.Errorf("open data folder %s: %w; give --data a folder that this user can write", dir, err)
	}
	f := &Folder{dir: dir, db: db}
	f.record.Store(&Record{})
	if err := f.load(name, fallback); err != nil {
		return nil, errors.Join(fmt.Errorf("data folder %s: %w", dir, err), db.Close())
	}
	return f, nil
}

func (f *Folder) load(name, fallback string) error {
	stored, err := f.db.Get(recordKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return f.create(cmp.Or(name, fallback))
	} else if err != nil {
		return err
	}
	var header struct{ Format int }
	if err := json.Unmarshal(stored, &header); err == nil && header.Format != format {
		return fmt.Errorf("it has format %d and this version reads %d; run the version that wrote it, or a newer one", header.Format, format)
	}
	if err := json.Unmarshal(stored, f.record.Load()); err != nil {
		return damaged(err)
	}
	if own := Name(f.Record().ID); name != "" && name != own {
		return fmt.Errorf("it belongs to node %q, not %q; use --name %s, or give --data another folder", own, name, own)
	}
	return nil
}

// Remedy is what to do about a data folder that is beyond repair.
const Remedy = "if a majority of the nodes is healthy, move this data folder away and start the node again, and it will copy from them"

func damaged(cause error) error { return fmt.Errorf("node.db is damaged: %w; %s", cause, Remedy) }

func (f *Folder) create(name string) error {
	if _, err := os.Stat(f.MessagesDir()); err == nil {
		return errors.New("it has messages, but node.db is missing or empty; " + Remedy)
	}
	id := fsm.NodeID(name + "/" + strings.ToLower(rand.Text()[:12]))
	if err := f.Update(func(r *Record) { *r = Record{Format: format, ID: id} }); err != nil {
		return err
	}
	return errors.Join(disk.OS{}.SyncFolder(f.dir), disk.OS{}.SyncFolder(filepath.Join(f.dir, "..")))
}

// Name returns the name in a node's id.
func Name(id fsm.NodeID) string {
	name, _, _ := strings.Cut(string(id), "/")
	return name
}

// Dir returns the folder's path.
func (f *Folder) Dir() string { return f.dir }

// MessagesDir returns where the log is kept.
func (f *Folder) MessagesDir() string { return filepath.Join(f.dir, "messages") }

// Record returns the record, whose map and slice must not be changed.
func (f *Folder) Record() Record { return *f.record.Load() }

// Update changes the record, and returns once that is durable. The change must replace a map or slice, not edit it.
func (f *Folder) Update(change func(*Record)) error {
	f.updating.Lock()
	defer f.updating.Unlock()
	changed := f.Record()
	change(&changed)
	encoded, err := json.Marshal(changed)
	if err == nil {
		err = f.db.Set(recordKey, encoded)
	}
	if err != nil {
		return fmt.Errorf("write node.db: %w", err)
	}
	f.record.Store(&changed)
	return nil
}

// NextEpoch returns a number above any that it has returned before, whatever crashes came between.
func (f *Folder) NextEpoch() (epoch uint64, err error) {
	err = f.Update(func(r *Record) {
		r.Epoch++
		epoch = r.Epoch
	})
	return epoch, err
}

// Close releases the folder.
func (f *Folder) Close() error { return f.db.Close() }
