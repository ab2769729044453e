package peer

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/wire"
)

// statePartBytes is how much of a snapshot's state one request carries. The last part goes with the install itself.
const statePartBytes = 1 << 20

func statePartRequest(req *raft.InstallSnapshotRequest, offset *int64) head {
	return func(c *wire.Coder) {
		installRequest(req)(c)
		wire.Int(c, offset)
	}
}

// sendState sends all but the last part, which it returns.
func (r *remote) sendState(req *raft.InstallSnapshotRequest, state io.Reader) ([]byte, error) {
	part := make([]byte, statePartBytes)
	for offset := int64(0); ; offset += statePartBytes {
		part = part[:min(statePartBytes, req.Size-offset)]
		if _, err := io.ReadFull(state, part); err != nil || offset+int64(len(part)) == req.Size {
			return part, err
		}
		if err := r.call(request{kindStatePart, statePartRequest(req, &offset), [][]byte{part}, bulkCall}, nil); err != nil {
			return nil, err
		}
	}
}

// An arrivingState is the parts so far of one leader's snapshot.
type arrivingState struct {
	term     uint64
	snapshot logstore.Position
	bytes    []byte
}

var errStateOutOfTurn = errors.New("a part of a snapshot has come out of turn")

func (s *arrivingState) add(req *raft.InstallSnapshotRequest, offset int64, part []byte) error {
	if offset < 0 || req.Size-offset < int64(len(part)) {
		return fmt.Errorf("%d bytes at %d do not fit a snapshot of %d", len(part), offset, req.Size)
	}
	if offset == 0 {
		*s = arrivingState{req.Term, snapshotPosition(req), make([]byte, 0, req.Size)}
	}
	if s.term != req.Term || s.snapshot != snapshotPosition(req) || int64(len(s.bytes)) != offset {
		return errStateOutOfTurn
	}
	s.bytes = append(s.bytes, part...)
	return nil
}

// finish adds the last part, and gives up the whole.
func (s *arrivingState) finish(req *raft.InstallSnapshotRequest, last []byte) ([]byte, error) {
	defer func() { *s = arrivingState{} }()
	err := s.add(req, req.Size-int64(len(last)), last)
	return s.bytes, err
}

func (l *Link) answerStatePart(f frame) (head, error) {
	req, offset := &raft.InstallSnapshotRequest{}, int64(0)
	if err := f.decode(statePartRequest(req, &offset)); err != nil {
		return nil, err
	}
	l.appending.Lock()
	defer l.appending.Unlock()
	return nil, l.arriving.add(req, offset, f.tail)
}
