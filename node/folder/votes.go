package folder

import (
	"errors"

	"github.com/hashicorp/raft"
)

// The keys under which hashicorp/raft keeps its numbers. It stores bytes only for a vote's candidate.
const (
	CurrentTermKey = "CurrentTerm"
	voteTermKey    = "LastVoteTerm"
)

var errAbstains = errors.New("this node has lost entries, and does not vote until it has caught up")

// A Vote is the last that a node has cast.
type Vote struct {
	Term      uint64
	Candidate string
}

// votes is Raft's stable store. Raft writes a vote's term and then its candidate, and a crash between the two would
// hand the new term's vote to the old term's candidate, whatever its log. So the term waits, and both are written as one.
type votes struct {
	folder   *Folder
	nextTerm uint64 // Only Raft's main loop votes.
}

// StableStore returns where Raft keeps its term and vote.
func (f *Folder) StableStore() raft.StableStore { return &votes{folder: f} }

func (v *votes) SetUint64(key []byte, value uint64) error {
	if string(key) == voteTermKey {
		v.nextTerm = value
		return nil
	}
	return v.folder.Update(func(r *Record) { r.Term = value })
}

func (v *votes) GetUint64(key []byte) (uint64, error) {
	if string(key) == CurrentTermKey {
		return v.folder.Record().Term, nil
	}
	return v.folder.Record().Vote.Term, nil
}

// Set fails while the node abstains. Raft casts no vote that it cannot store, not even for itself.
func (v *votes) Set(_, candidate []byte) error {
	if v.folder.Record().Abstains {
		return errAbstains
	}
	return v.folder.Update(func(r *Record) { r.Vote = Vote{v.nextTerm, string(candidate)} })
}

func (v *votes) Get([]byte) ([]byte, error) {
	if candidate := v.folder.Record().Vote.Candidate; candidate != "" {
		return []byte(candidate), nil
	}
	return nil, nil
}
