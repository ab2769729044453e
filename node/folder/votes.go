package folder

import (
	"encoding/binary"
	"errors"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// The keys under which hashicorp/raft keeps its vote, and the one that holds both here.
const (
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
	voteKey          = "Vote"
)

// votes is Raft's stable store. Raft writes a vote's term and then its candidate, and a crash between the two would
// hand the new term's vote to the old term's candidate, whatever its log. So the term waits, and both are written as one.
type votes struct {
	raft.StableStore
	nextTerm uint64 // Only Raft's main loop votes.
}

// StableStore returns where Raft keeps its term and vote.
func (f *Folder) StableStore() raft.StableStore { return &votes{StableStore: f.db} }

func (v *votes) SetUint64(key []byte, value uint64) error {
	if string(key) != voteTermKey {
		return v.StableStore.SetUint64(key, value)
	}
	v.nextTerm = value
	return nil
}

func (v *votes) Set(key, value []byte) error {
	if string(key) != voteCandidateKey {
		return v.StableStore.Set(key, value)
	}
	return v.StableStore.Set([]byte(voteKey), append(binary.BigEndian.AppendUint64(nil, v.nextTerm), value...))
}

func (v *votes) GetUint64(key []byte) (uint64, error) {
	if string(key) != voteTermKey {
		return v.StableStore.GetUint64(key)
	}
	term, _, err := v.last()
	return term, err
}

func (v *votes) Get(key []byte) ([]byte, error) {
	if string(key) != voteCandidateKey {
		return v.StableStore.Get(key)
	}
	_, candidate, err := v.last()
	return candidate, err
}

func (v *votes) last() (term uint64, candidate []byte, err error) {
	vote, err := v.StableStore.Get([]byte(voteKey))
	switch {
	case errors.Is(err, raftboltdb.ErrKeyNotFound):
		return 0, nil, nil
	case err != nil:
		return 0, nil, err
	case len(vote) < 8:
		return 0, nil, errors.New("the stored vote is damaged")
	}
	return binary.BigEndian.Uint64(vote), vote[8:], nil
}
