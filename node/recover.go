package node

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

// A Survivor describes the data folder of a stopped node, from which a cluster that has lost its majority could go on.
type Survivor struct {
	Name   string   `json:"name"`
	Others []string `json:"others"` // The nodes that it would go on without.
	// Term and Entry are where its log ends. The survivor with the highest term, and then entry, has the most.
	Term  uint64 `json:"term"`
	Entry uint64 `json:"entry"`
	// Until is when the last of its commands was written. It is zero if only a snapshot has them.
	Until time.Time `json:"until,omitzero"`
}

// Examine reads a stopped node's data. The config needs only Folder, SegmentBytes and Logger.
func Examine(config Config) (_ Survivor, err error) {
	record := config.Folder.Record()
	if err := record.History.Version.Supported(); err != nil {
		return Survivor{}, err
	}
	store := &storage{}
	defer func() { err = errors.Join(err, store.close()) }()
	if err := store.open(config, func(error) {}, false); err != nil {
		return Survivor{}, fmt.Errorf("%w; recover from another node, or use `ferry restore` with a backup", err)
	}
	end, err := store.end()
	if err != nil {
		return Survivor{}, err
	} else if end.Index == 0 {
		return Survivor{}, fmt.Errorf("data folder %s has none of its cluster's data yet; choose another node's", config.Folder.Dir())
	}
	s := Survivor{Name: folder.Name(record.ID), Others: []string{}, Term: end.Term, Entry: end.Index}
	for id := range record.Peers {
		s.Others = append(s.Others, folder.Name(id))
	}
	slices.Sort(s.Others)
	var entry raft.Log
	for index := end.Index; s.Until.IsZero() && store.log.GetLog(index, &entry) == nil; index-- {
		if entry.Type == raft.LogCommand {
			s.Until = time.UnixMilli(int64(fsm.StampOf(entry.Data).Reached))
		}
	}
	return s, nil
}

// Recover makes a stopped node the founder of a new cluster of one, which has all that its log has.
//
// It is one write, so it happens wholly or not at all: the node founds the cluster when it next starts.
// raft.RecoverCluster would trim the log, which holds the bodies.
func Recover(data *folder.Folder) error {
	return data.Update(func(r *folder.Record) {
		r.History.Former = slices.Sorted(slices.Values(append(slices.Clone(r.History.Former), r.Cluster)))
		r.History.Removed = slices.DeleteFunc(slices.Clone(r.History.Removed), func(id fsm.NodeID) bool { return id == r.ID })
		r.Cluster, r.Founders, r.Peers, r.Abstains = rand.Text(), []fsm.NodeID{r.ID}, nil, false
	})
}
