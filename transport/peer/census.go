package peer

import (
	"bytes"
	"encoding/gob"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// Census implements node.Link.
func (l *Link) Census(id fsm.NodeID, asked node.CensusRequest, timeout time.Duration) (census node.Census, err error) {
	var question bytes.Buffer
	var answer []byte
	if err = gob.NewEncoder(&question).Encode(asked); err == nil {
		err = l.remote(id).call(request{kind: kindCensus, tail: [][]byte{question.Bytes()}, timeout: timeout}, blob(&answer))
	}
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(answer)).Decode(&census)
	}
	return census, err
}

func (l *Link) answerCensus(f frame) (head, error) {
	var asked node.CensusRequest
	if err := gob.NewDecoder(bytes.NewReader(f.tail)).Decode(&asked); err != nil {
		return nil, err
	}
	census, err := l.host.Census(asked)
	var answer bytes.Buffer
	if err == nil {
		err = gob.NewEncoder(&answer).Encode(census)
	}
	return blob(new(answer.Bytes())), err
}
