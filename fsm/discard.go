package fsm

// A discardReason is why a message left without being acknowledged. The numbers are stored.
type discardReason uint8

const (
	discardUnroutable discardReason = iota
	discardRejected
	discardPurged
	discardQueueDeleted
	discardRolledBack
	discardParked
	discardExpired
	discardOverflowed
	discardCycle
	discardDuplicate
	discardCancelled
	discardRetention
	discardReasons
)

var discardReasonNames = [discardReasons]string{
	"unroutable", "rejected", "purged", "queue_deleted", "rolled_back", "parked",
	"expired", "maxlen", "cycle", "duplicate", "cancelled", "retention",
}

func (v *vhost) discardedByName() map[string]uint64 {
	discarded := map[string]uint64{}
	for reason, count := range v.discarded {
		discarded[discardReasonNames[reason]] = count
	}
	return discarded
}
