package fsm

import "math"

// A Locator names a message of a stream in 63 bits, on every node alike: its stream's label, its partition,
// and the low half of its offset.
type Locator uint64

// A label is the low bits of a stream's id, which no two streams share at one time.
type label uint32

const (
	labelBits     = 20
	partitionBits = 10
	offsetBits    = 32

	unplaced Locator = 1 << (labelBits + partitionBits + offsetBits)
)

func (id StreamID) label() label { return label(id % (1 << labelBits)) }

// Locator names the stream's message at a position.
func (id StreamID) Locator(at Position) Locator {
	return (Locator(id.label())<<partitionBits|Locator(at.Partition))<<offsetBits | Locator(uint32(at.Offset))
}

// Unplaced makes a locator that finds no message from the low 62 bits of a number.
func Unplaced(number uint64) Locator { return unplaced | Locator(number)%unplaced }

var errTooManyStreams = Refuse(TooLarge, "the cluster has %d streams, which is the limit; delete those that are not in use", maxStreams)

// newStreamID passes over the ids whose labels are taken.
func (s *State) newStreamID() (uint64, error) {
	if len(s.labelled) >= maxStreams {
		return 0, errTooManyStreams
	}
	for {
		if id := s.newID(); s.labelled[StreamID(id).label()] == nil {
			return id, nil
		}
	}
}

// A Located is a message that a Locator has found.
type Located struct {
	Stream    string
	Partition uint32
	Record
}

// Locate finds a message that its stream still keeps, and that the caller may read.
func (s *State) Locate(caller Caller, l Locator) (Located, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return Located{}, err
	}
	q, number := s.labelled[label(l>>(partitionBits+offsetBits))], uint32(l>>offsetBits)%(1<<partitionBits)
	if l < unplaced && q != nil && q.vhost == id.vhost && q.checkPartition(number) == nil {
		if err := id.need(read, "stream", q.name); err != nil {
			return Located{}, err
		}
		first := q.stream.partitions[number].first()
		offset := first + (uint64(l)-first)&math.MaxUint32
		for record := range (StreamView{q}).Records(Position{number, offset}) {
			return Located{q.name, number, record}, nil
		}
	}
	return Located{}, Refuse(NotFound, "no stream keeps a message with that id; it may be delayed, undecided or past its retention")
}
