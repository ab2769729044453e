package fsm

import "github.com/ferrymq/ferry/message"

// Effects are what one entry asks of the nodes. Each names a session, or something that one session made,
// and only a node with that session still open acts on it, so a replay does nothing.
// A node acts on the lists in the order below.
type Effects struct {
	Answers     []Answer
	Deliveries  []Delivery
	Reminders   []ConsumerID // Subscribers that are halfway to their timeout.
	Checks      []Check
	Notices     []Notice
	Stops       []ConsumerStop
	Disconnects []Disconnected
	DeletedKeys []string   // Access keys, whose connections every node should end.
	Streams     []StreamID // Those whose readers, on any node, should look again.
	Ended       []SessionID
	Usage       []Usage // Of the virtual hosts whose quota, or whose use of one, has changed. It is for every node.

	AccessChanged bool // Every reader should look again.

	DigestAsked uint64 // The entry's index, if every node should tell the digest of its state.
	Digests     []NodeDigest
}

func (e *Effects) reset() {
	clear(e.Answers)
	*e = Effects{Answers: e.Answers[:0], Deliveries: e.Deliveries[:0]}
}

// An Answer is the outcome of a command. A session's commands are answered once each, in order.
type Answer struct {
	Session SessionID
	Result
}

// A Result has Err, or the fields that its command's comment names.
type Result struct {
	Err        error
	Connection ConnectionID
	Consumer   ConsumerID
	Member     MemberID
	Stream     StreamID
	Count      uint64
	Flavor     Flavor // Of the queue, for Subscribe and Get.
	Unrouted   []int  // The messages of an Atomic that went to no queue.
	Parked     bool
	Created    bool
	Routine    bool // An administrative command changed nothing, or only what is temporary, so it is not logged.
	Queue      *QueueInfo
	Imported   *Imported
	Refusals   []Refusal
	Placed     []Placement
	Deliveries []Delivery
}

// A Delivery hands a message to a consumer.
type Delivery struct {
	Consumer     ConsumerID
	Tag          Tag
	Ref          message.Ref
	Redeliveries uint32
}

// A Check asks a watcher how a transaction ended.
type Check struct {
	Watcher     ConsumerID
	Transaction TransactionInfo
	Ref         message.Ref
}

// A Notice tells an enrolled connection that a Group should share out its partitions again, or else brings it a message.
type Notice struct {
	Connection ConnectionID
	Group      string
	Ref        message.Ref
}

// A ConsumerStop says that a consumer or watcher gets nothing more.
// Err is nil if it asked to stop and may still settle; otherwise it has ended,
// or if it has TimedOut, its node must end it.
type ConsumerStop struct {
	Consumer ConsumerID
	Err      error
}

// Disconnected says that a connection has ended.
type Disconnected struct {
	Connection ConnectionID
	Err        error
}
