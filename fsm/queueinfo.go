package fsm

// QueueInfo describes a queue.
type QueueInfo struct {
	Name string
	Lifetime
	Dialect       Dialect
	Configuration Configuration
	Paused        bool

	Ready, Retrying, Unacked uint64
	Parked, DeadLetters      uint64
	Bytes                    uint64 // In the bodies of the ready and retrying messages.
	Consumers                uint32
}

func (s *State) queueInfo(q *queue) QueueInfo {
	info := QueueInfo{
		Name: q.name, Lifetime: q.Lifetime, Dialect: q.dialect, Configuration: q.describe(), Paused: q.paused,
		Ready: q.waiting.ready(), Retrying: q.waiting.retrying, Unacked: q.unacked,
		Parked: q.parked(), Bytes: q.waiting.bytes, Consumers: q.subscribers,
	}
	if q.stream != nil {
		info.Ready = q.stream.len()
	}
	if d := s.deadLetters[q.id]; d != nil {
		info.DeadLetters = d.backlog.len
	}
	return info
}

// DescribeQueue describes one queue.
func (s *State) DescribeQueue(caller Caller, name string) (QueueInfo, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return QueueInfo{}, err
	}
	if err := checkName("queue name", name); err != nil {
		return QueueInfo{}, err
	}
	q, err := id.vhost.findQueue(name)
	if err != nil {
		return QueueInfo{}, err
	}
	if q.stream != nil {
		return QueueInfo{}, errIsStream(name)
	}
	return s.queueInfo(q), nil
}

// ListQueues lists a virtual host's queues by name.
func (s *State) ListQueues(caller Caller) ([]QueueInfo, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return nil, err
	}
	var list []QueueInfo
	for _, q := range inOrder(id.vhost.queues) {
		if q.stream == nil && !isInbox(q.name) {
			list = append(list, s.queueInfo(q))
		}
	}
	return list, nil
}

// A QueueKind says what a name stands for.
type QueueKind struct {
	Flavor Flavor
	Stream bool
	id     uint64
}

// Predates reports whether the queue was there when a consumer began, and so is not a later one of the same name.
func (k QueueKind) Predates(consumer ConsumerID) bool { return k.id < uint64(consumer) }

// KindOfQueue describes one queue or stream.
func (s *State) KindOfQueue(caller Caller, name string) (QueueKind, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return QueueKind{}, err
	}
	q, err := id.vhost.findQueue(name)
	if err != nil {
		return QueueKind{}, err
	}
	return QueueKind{q.dialect.Flavor, q.stream != nil, q.id}, nil
}
