package fsm

import (
	"cmp"
	"hash/crc32"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// StreamID tells a stream from any other that has had its name.
type StreamID uint64

// A stream is the part of a queue that keeps messages however often they are read.
type stream struct {
	partitions []partition
	bytes      uint64 // In the bodies that it keeps.
	spread     spread
	groups     map[string]*group

	oldest     oldestFirst // Built when retention first needs it.
	unbalanced []*group    // Those that tendStream has to balance.
	announced  int         // Where Effects.Streams has it, if that has it.
	keyBuffer  []byte
}

// A partition's items have their offsets as their places.
type partition struct {
	kept backlog
	next uint64
}

func (p *partition) first() uint64 { return p.next - p.kept.len }

// A spread deals messages without a key to the partitions, in runs that lie together in the log.
type spread struct {
	partition, length uint32
	entry             uint64
}

// chosen needs a message whose publisher chose a partition. A number that the stream lacks wraps around.
func (st *stream) chosen(e *message.Envelope) uint32 {
	return uint32(e.Partition-1) % uint32(len(st.partitions))
}

func (st *stream) partitionFor(e *message.Envelope, ref message.Ref) uint32 {
	count := uint32(len(st.partitions))
	if e.Partition != 0 {
		return st.chosen(e)
	}
	if e.OrderKey != "" {
		st.keyBuffer = append(st.keyBuffer[:0], e.OrderKey...)
		return crc32.ChecksumIEEE(st.keyBuffer) % count
	}
	run := &st.spread
	if run.length > 0 && (run.entry != ref.Index || run.length == maxSpreadRun) {
		run.partition, run.length = (run.partition+1)%count, 0
	}
	run.entry, run.length = ref.Index, run.length+1
	return run.partition
}

func (st *stream) append(it item, e *message.Envelope) {
	number := st.partitionFor(e, it.ref)
	p := &st.partitions[number]
	// Times must not go back within a partition, or a search by time would miss messages.
	p.kept.push(&item{place: p.next, ref: it.ref, bodySize: it.bodySize, arrived: max(it.arrived, p.kept.tail.arrived)})
	p.next++
	st.bytes += uint64(it.bodySize)
	if p.kept.len == 1 {
		st.oldest.add(number)
	}
}

// tendStream does what follows from a change to a stream, and returns when it must be called again, or zero.
func (s *State) tendStream(q *queue) Time {
	for _, g := range q.stream.unbalanced {
		s.balance(g)
	}
	q.stream.unbalanced = nil
	s.announceStream(q)
	return s.enforceRetention(q)
}

// announceStream has the stream's readers look at it again.
func (s *State) announceStream(q *queue) {
	st, all := q.stream, &s.effects.Streams
	if st.announced >= len(*all) || (*all)[st.announced] != StreamID(q.id) {
		st.announced, *all = len(*all), append(*all, StreamID(q.id))
	}
}

// endStream leaves it to readers and members to find out why, as they look at the stream again.
func (s *State) endStream(q *queue) (discarded uint64) {
	for _, g := range inOrder(q.stream.groups) {
		s.endGroup(g)
	}
	s.announceStream(q)
	delete(s.labelled, StreamID(q.id).label())
	return q.stream.len()
}

func (st *stream) len() (n uint64) {
	for i := range st.partitions {
		n += st.partitions[i].kept.len
	}
	return n
}

func (v *vhost) findStream(name string) (*queue, error) {
	switch q := v.queues[name]; {
	case q == nil:
		return nil, Refuse(NotFound, "stream %q does not exist in virtual host %q; declare it first", name, v.name)
	case q.stream == nil:
		return nil, errIsQueue(name)
	default:
		return q, nil
	}
}

// readStream finds a stream that the caller may read.
func (id identity) readStream(name string) (*queue, error) {
	if err := id.need(read, "stream", name); err != nil {
		return nil, err
	}
	return id.vhost.findStream(name)
}

// DeclareStream creates a stream, or checks that the existing one has the same partitions and settings. It answers with Queue.
type DeclareStream struct {
	Name       string
	Partitions uint32 // Zero for one.
	Settings   Settings
	Wording    Wording
}

// Validate implements Command.
func (cmd *DeclareStream) Validate() error {
	return cmp.Or(checkName("stream name", cmd.Name), cmd.checkPartitions(), cmd.Settings.validate(Streams), cmd.Wording.validate())
}

func (cmd *DeclareStream) checkPartitions() error {
	return checkCount("number of partitions", int(cmd.Partitions), MaxPartitions)
}

func (cmd *DeclareStream) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.Uint(c, &cmd.Partitions)
	cmd.Settings.code(c)
	wire.String(c, &cmd.Wording)
}

func (cmd *DeclareStream) queue() *queue {
	return &queue{
		name: cmd.Name, configuration: configuration{declared: cmd.Settings, wording: cmd.Wording.shared()},
		stream: &stream{partitions: make([]partition, max(cmd.Partitions, 1))},
	}
}

func (cmd *DeclareStream) apply(c *call) error {
	if err := cmd.checkPartitions(); err != nil {
		return err
	}
	return c.declareQueue(cmd.queue())
}

// StreamInfo describes a stream.
type StreamInfo struct {
	Name            string
	Partitions      []PartitionInfo
	Messages, Bytes uint64
	Groups          uint32
	Configuration   Configuration
}

// PartitionInfo says that a partition keeps the offsets from First to just before Next.
type PartitionInfo struct{ First, Next uint64 }

func (q *queue) streamInfo() StreamInfo {
	st := q.stream
	info := StreamInfo{Name: q.name, Messages: st.len(), Bytes: st.bytes, Groups: uint32(len(st.groups)), Configuration: q.describe()}
	for i := range st.partitions {
		info.Partitions = append(info.Partitions, PartitionInfo{st.partitions[i].first(), st.partitions[i].next})
	}
	return info
}

func (s *State) lookUpStream(caller Caller, name string) (*queue, error) {
	id, err := s.identify(caller, vhostObservers)
	if err = cmp.Or(err, checkName("stream name", name)); err != nil {
		return nil, err
	}
	return id.vhost.findStream(name)
}

func (s *State) allStreams(caller Caller) (streams []*queue, err error) {
	id, err := s.identify(caller, vhostObservers)
	if err != nil {
		return nil, err
	}
	return slices.Collect(id.vhost.streams.all()), nil
}

// DescribeStream describes one stream.
func (s *State) DescribeStream(caller Caller, name string) (StreamInfo, error) {
	q, err := s.lookUpStream(caller, name)
	if err != nil {
		return StreamInfo{}, err
	}
	return q.streamInfo(), nil
}

// ListStreams lists a virtual host's streams by name.
func (s *State) ListStreams(caller Caller) (list []StreamInfo, err error) {
	streams, err := s.allStreams(caller)
	for _, q := range streams {
		list = append(list, q.streamInfo())
	}
	return list, err
}

func (a *archive) stream(q *queue) {
	if a.Reading() {
		q.stream = &stream{}
	}
	st := q.stream
	wire.Uint(a.Coder, &st.bytes)
	wire.Uint(a.Coder, &st.spread.partition)
	wire.Uint(a.Coder, &st.spread.length)
	wire.Uint(a.Coder, &st.spread.entry)
	wire.List(a.Coder, &st.partitions, func(c *wire.Coder, p *partition) {
		record := c.Begin()
		wire.Uint(c, &p.next)
		c.End(record)
	})
	a.partitions(st.partitions)
	if int(st.spread.partition) >= len(st.partitions) {
		a.Fail()
	}
	a.groups(q)
}

// partitions is archive.backlog for backlogs that lie mixed in the log. It visits their messages oldest first, since
// the collector holds neighbours as one span, and would otherwise have to hold and sort every reference.
func (a *archive) partitions(all []partition) {
	if !a.Reading() {
		all = sharePartitions(all)
	}
	a.parts = append(a.parts, part{func(a *archive) {
		for i := range all {
			all[i].kept.code(a)
		}
	}, func(visit func(message.Ref)) {
		var oldest oldestFirst
		for oldest.build(sharePartitions(all)); oldest.Len() > 1; {
			visit(oldest.take().ref)
		}
		for _, last := range oldest.numbers {
			oldest.partitions[last].kept.visitRefs(visit)
		}
	}})
}

func sharePartitions(all []partition) []partition {
	shared := slices.Clone(all)
	for i := range shared {
		shared[i].kept = *shared[i].kept.share()
	}
	return shared
}
