package client

import (
	"context"
	"time"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/api"
)

const (
	// A batch is full at either limit. A larger message travels alone.
	maxBatchBytes    = 1 << 20
	maxBatchMessages = 10_000

	// publishesField is the number of PublishStreamRequest.publishes.
	publishesField = 1
)

// A batch is messages that are sent and answered together. It gathers them until it is first sent, which seals it.
// The publisher's mutex guards it until done is closed, and after that nothing changes.
type batch struct {
	conn *Conn
	born time.Time

	encoded   *[]byte // The publishes of a PublishStreamRequest.
	count     int     // Messages added, withdrawn ones included.
	weight    int     // Those, and the messages inside their atomic commits.
	size      int     // Bytes added, likewise.
	withdrawn map[int]bool

	sealed  mem.Buffer // Owns encoded, and shares it with gRPC by reference count.
	indexes []int      // Each sent message's index among those added, if any were withdrawn.
	first   uint64     // The first message's number in the sequence.
	sends   int

	done     chan struct{}
	err      error // Why the whole batch failed.
	refusals map[int]error
}

func newBatch(conn *Conn) *batch {
	return &batch{conn: conn, born: time.Now(), encoded: buffers.Get(0), done: make(chan struct{})}
}

func (b *batch) accepts(size, weight int) bool {
	return b.sealed == nil && b.weight+weight <= maxBatchMessages && b.size+size <= maxBatchBytes
}

// add encodes a request of which proto.Size has just been taken.
func (b *batch) add(r *api.PublishRequest, size int) error {
	encoded := protowire.AppendTag(*b.encoded, publishesField, protowire.BytesType)
	encoded = protowire.AppendVarint(encoded, uint64(size))
	encoded, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(encoded, r)
	if err != nil {
		return failf(ErrInvalid, "the message cannot be encoded: %v", err)
	}
	*b.encoded, b.size = encoded, len(encoded)
	b.count++
	b.weight += weigh(r)
	return nil
}

// weigh says how much a request counts towards the limits on messages.
func weigh(r *api.PublishRequest) int { return 1 + len(r.GetAtomic().GetPublishes()) }

// live counts the messages that are not withdrawn.
func (b *batch) live() int { return b.count - len(b.withdrawn) }

func (b *batch) seal(first uint64) {
	if len(b.withdrawn) > 0 {
		b.dropWithdrawn()
	}
	b.first, b.sealed = first, mem.NewBuffer(b.encoded, &buffers)
}

func (b *batch) dropWithdrawn() {
	rest, kept := *b.encoded, (*b.encoded)[:0]
	for index := range b.count {
		_, _, length := protowire.ConsumeField(rest)
		if !b.withdrawn[index] {
			kept, b.indexes = append(kept, rest[:length]...), append(b.indexes, index)
		}
		rest = rest[length:]
	}
	*b.encoded = kept
}

func (b *batch) noteRefusals(refusals []*api.Refusal) {
	if len(refusals) == 0 {
		return
	}
	b.refusals = make(map[int]error, len(refusals))
	for _, refusal := range refusals {
		index := int(refusal.GetIndex())
		if index < len(b.indexes) {
			index = b.indexes[index]
		}
		b.refusals[index] = errorFromAPI(refusal.GetError())
	}
}

// finish gives up the batch's buffer, and wakes those who wait for it.
func (b *batch) finish(err error) {
	if b.sealed != nil {
		b.sealed.Free()
	} else {
		buffers.Put(b.encoded)
	}
	b.encoded, b.sealed, b.err = nil, nil, err
	close(b.done)
}

// wait reports whether the batch finished before ctx ended. An answer that is at hand wins.
func (b *batch) wait(ctx context.Context) bool {
	select {
	case <-b.done:
		return true
	default:
	}
	select {
	case <-b.done:
		return true
	case <-ctx.Done():
		return false
	}
}

var errWithdrawn = nothingSent(context.Canceled)

func (b *batch) outcome(index int) error {
	if b.withdrawn[index] {
		return errWithdrawn
	}
	if b.err != nil {
		return b.err
	}
	return b.refusals[index]
}
