package peer

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/wire"
)

func encodeHead(h head) []byte {
	c := wire.Writer(nil)
	h(&c)
	return c.Written()
}

func frameHeader(k kind, headBytes, tailBytes int) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{byte(k)}, uint32(headBytes)), uint32(tailBytes))
}

func encodeFrame(k kind, h head, tail []byte) []byte {
	coded := encodeHead(h)
	return append(append(frameHeader(k, len(coded), len(tail)), coded...), tail...)
}

// A sample is a value with all of its coded fields set, and the way to code another of its type.
type sample struct {
	value any
	code  func(value any, tail []byte) head
}

func sampleOf[T any](value T, code func(*T) head) sample {
	return sample{&value, func(v any, _ []byte) head { return code(v.(*T)) }}
}

func (s sample) decode(coded, tail []byte) (any, error) {
	value := reflect.New(reflect.TypeOf(s.value).Elem()).Interface()
	return value, frame{head: coded}.decode(s.code(value, tail))
}

const sampleTail = "onetwo!"

func samples() []sample {
	header := raft.RPCHeader{ProtocolVersion: 3, ID: []byte("id"), Addr: []byte("address")}
	return []sample{
		{&raft.AppendEntriesRequest{RPCHeader: header, Term: 1, PrevLogEntry: 2, PrevLogTerm: 3, LeaderCommitIndex: 4, Entries: []*raft.Log{
			{Index: 5, Term: 6, Type: raft.LogConfiguration, Data: []byte("one")}, {Index: 7, Term: 8, Data: []byte("two!")},
		}}, func(v any, tail []byte) head { return appendRequest(v.(*raft.AppendEntriesRequest), tail) }},
		sampleOf(raft.AppendEntriesResponse{Term: 1, LastLog: 2, Success: true, NoRetryBackoff: true}, appendResponse),
		sampleOf(raft.RequestVoteRequest{RPCHeader: header, Term: 1, LastLogIndex: 2, LastLogTerm: 3, LeadershipTransfer: true}, voteRequest),
		sampleOf(raft.RequestPreVoteRequest{RPCHeader: header, Term: 1, LastLogIndex: 2, LastLogTerm: 3}, preVoteRequest),
		sampleOf(raft.TimeoutNowRequest{RPCHeader: header}, timeoutNowRequest),
		sampleOf(raft.InstallSnapshotRequest{
			RPCHeader: header, SnapshotVersion: 1, Term: 2, LastLogIndex: 3, LastLogTerm: 4, Configuration: []byte("voters"), ConfigurationIndex: 5, Size: 6,
		}, installRequest),
		sampleOf(hello{1, "cluster", "from", "to"}, func(h *hello) head { return h.code }),
		sampleOf(reply{-1, "failure"}, func(r *reply) head { return r.with(nil) }),
		sampleOf(installPlan{1, true, 2}, func(p *installPlan) head { return p.code }),
		sampleOf(opinion{"from", 1, true, logstore.Position{Index: 2, Term: 3}}, func(o *opinion) head { return o.code }),
	}
}

func TestEveryFieldSurvivesCoding(t *testing.T) {
	for _, s := range samples() {
		got, err := s.decode(encodeHead(s.code(s.value, nil)), []byte(sampleTail))
		if err != nil || !reflect.DeepEqual(got, s.value) {
			t.Errorf("%+v came back as %+v, with error %v", s.value, got, err)
		}
	}
}

func TestAnAppendWithTooShortATailIsRefused(t *testing.T) {
	s := samples()[0]
	if _, err := s.decode(encodeHead(s.code(s.value, nil)), []byte(sampleTail[1:])); err == nil {
		t.Fatal("it was decoded")
	}
}

func TestAnOversizedFrameIsRefusedByItsHeader(t *testing.T) {
	for _, header := range [][]byte{frameHeader(kindAppend, maxHeadBytes+1, 0), frameHeader(kindForward, 0, maxTailBytes+1)} {
		if _, err := readFrame(bytes.NewReader(header), new([]byte)); err == nil || !strings.Contains(err.Error(), "limits") {
			t.Errorf("header %x gave %v", header, err)
		}
	}
}

// FuzzHeads checks that whatever decodes also encodes, to something that decodes the same.
func FuzzHeads(f *testing.F) {
	for _, s := range samples() {
		f.Add(encodeHead(s.code(s.value, nil)), []byte(sampleTail))
	}
	f.Fuzz(func(t *testing.T, coded, tail []byte) {
		for _, s := range samples() {
			first, err := s.decode(coded, tail)
			if err != nil {
				continue
			}
			if second, err := s.decode(encodeHead(s.code(first, nil)), tail); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%+v came back as %+v, with error %v", first, second, err)
			}
		}
	})
}

// FuzzFrames checks that the frames read from a stream are exactly its bytes.
func FuzzFrames(f *testing.F) {
	for _, s := range samples() {
		h := s.code(s.value, nil)
		f.Add(append(encodeFrame(kindForward, h, []byte(sampleTail)), encodeFrame(kindAppend, h, nil)...))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		var batch []byte
		for len(stream) >= frameHeaderBytes {
			if tailBytes := binary.BigEndian.Uint32(stream[5:]); tailBytes > 16*socketBuffer && tailBytes <= maxTailBytes {
				return // It would be given its memory and then found short, which is only slow.
			}
			r := bytes.NewReader(stream)
			got, err := readFrame(r, &batch)
			if err != nil {
				return
			}
			read := stream[:len(stream)-r.Len()]
			if !bytes.Equal(read, bytes.Join([][]byte{frameHeader(got.kind, len(got.head), len(got.tail)), got.head, got.tail}, nil)) {
				t.Fatalf("%x was read as %+v", read, got)
			}
			stream = stream[len(read):]
		}
	})
}
