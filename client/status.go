package client

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/api"
)

// A Flow has a figure for each step of a message's way, which counts once for each queue or stream that it enters.
// A stream's messages count as delivered and acknowledged when a group commits its offset past them.
type Flow[N uint64 | float64] struct {
	Published N `json:"published"`
	// Delivered includes Redelivered.
	Delivered    N `json:"delivered"`
	Redelivered  N `json:"redelivered"`
	Acknowledged N `json:"acknowledged"`
}

type (
	// Totals count from the making of a queue or a virtual host.
	Totals = Flow[uint64]
	// Rates are messages a second, over the last three whole seconds.
	Rates = Flow[float64]
)

func totalsFromAPI(t *api.Totals) Totals {
	return Totals{t.GetPublished(), t.GetDelivered(), t.GetRedelivered(), t.GetAcknowledged()}
}

func ratesFromAPI(r *api.Rates) Rates {
	return Rates{r.GetPublished(), r.GetDelivered(), r.GetRedelivered(), r.GetAcknowledged()}
}

// A StuckReason is why a queue or a stream does not drain. The manual's page on monitoring says when each holds.
type StuckReason string

// The reasons.
const (
	StuckFull         StuckReason = "full"
	StuckPaused       StuckReason = "paused"
	StuckDeadLetters  StuckReason = "dead_letters_blocked"
	StuckNoConsumers  StuckReason = "no_consumers"
	StuckPrefetchFull StuckReason = "prefetch_full"
	StuckRetrying     StuckReason = "retrying"
	StuckOrderKey     StuckReason = "order_key"
	StuckGrowing      StuckReason = "growing"
	StuckParked       StuckReason = "parked"
	StuckIdleGroup    StuckReason = "idle_group"
)

// Stuck is a reason for programs, and the same in words for people.
type Stuck struct {
	Reason StuckReason `json:"reason"`
	Words  string      `json:"words"`
}

// QueueStatus is a queue or a stream, and how it is doing. A stream's messages are all ready, and its consumers are
// the members of its groups.
type QueueStatus struct {
	QueueInfo
	VHost      string `json:"vhost"`
	Stream     bool   `json:"stream,omitempty"`
	Partitions int    `json:"partitions,omitempty"`
	Groups     int    `json:"groups,omitempty"`
	Totals     Totals `json:"totals"`
	Rates      Rates  `json:"rates"`
	// Oldest is the age of the oldest message, whether it waits or is unacknowledged.
	Oldest time.Duration `json:"oldest_ns"`
	// Stuck is zero unless it is.
	Stuck Stuck `json:"stuck,omitzero"`
}

// Status is [Queue.Info] with the queue's rates, the age of its oldest message, and why it is stuck.
func (q Queue) Status(ctx context.Context) (QueueStatus, error) {
	response, err := call(ctx, q.conn, readOnly, (*link).GetQueueStatus, &api.GetQueueStatusRequest{Name: q.name})
	return statusFromAPI(response.GetStatus()), err
}

// Status gives the stream's rates, the age of its oldest message, and any group that lags with no members.
func (s Stream) Status(ctx context.Context) (QueueStatus, error) { return s.queue.Status(ctx) }

func statusFromAPI(s *api.QueueStatus) QueueStatus {
	return QueueStatus{
		QueueInfo:  queueFromAPI(s.GetQueue()),
		VHost:      s.GetVhost(),
		Stream:     s.GetStream(),
		Partitions: int(s.GetPartitions()),
		Groups:     int(s.GetGroups()),
		Totals:     totalsFromAPI(s.GetTotals()),
		Rates:      ratesFromAPI(s.GetRates()),
		Oldest:     s.GetOldest().AsDuration(),
		Stuck:      Stuck{StuckReason(s.GetStuck().GetReason()), s.GetStuck().GetWords()},
	}
}
