package client

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Summary adds up one virtual host, or several.
type Summary struct {
	// VHost is empty for the sum.
	VHost     string `json:"vhost,omitempty"`
	Queues    int    `json:"queues"`
	Streams   int    `json:"streams"`
	Exchanges int    `json:"exchanges"`
	Bindings  int    `json:"bindings"`
	// Consumers includes the members of groups.
	Consumers int `json:"consumers"`
	// Ready, Retrying and Unacked count the messages in queues, and Kept those in streams.
	Ready       int   `json:"ready"`
	Retrying    int   `json:"retrying"`
	Unacked     int   `json:"unacked"`
	Kept        int   `json:"kept"`
	Delayed     int   `json:"delayed"`
	Undecided   int   `json:"undecided"`
	Parked      int   `json:"parked"`
	DeadLetters int   `json:"dead_letters"`
	StoredBytes int64 `json:"stored_bytes"`
	// Oldest is the age of the oldest message in a queue.
	Oldest time.Duration `json:"oldest_ns"`
	// Stuck counts the queues and streams that are.
	Stuck  map[StuckReason]int `json:"stuck"`
	Totals Totals              `json:"totals"`
	Rates  Rates               `json:"rates"`
	// Discarded counts messages, by reason.
	Discarded map[string]uint64 `json:"discarded"`
}

// An Overview is what the user may know of the cluster, at a glance.
type Overview struct {
	Summary
	// Connections and Channels count those that the user may list.
	Connections int       `json:"connections"`
	Channels    int       `json:"channels"`
	VHosts      []Summary `json:"vhosts"`
	History     []Sample  `json:"history,omitempty"`
}

// A Sample is the whole cluster at the start of one second. Its counts leave out streams.
type Sample struct {
	Time    time.Time `json:"time"`
	Rates   Rates     `json:"rates"`
	Ready   int       `json:"ready"`
	Unacked int       `json:"unacked"`
}

// An OverviewScope says what an [Overview] covers. The zero value is the Conn's virtual host, now.
type OverviewScope struct {
	// AllVHosts asks for all that the user may see.
	AllVHosts bool
	// History asks for samples of up to five minutes. It takes AllVHosts, and a user who may see every one.
	History time.Duration
}

// Overview adds up queues, streams and their messages.
func (c *Conn) Overview(ctx context.Context, scope OverviewScope) (Overview, error) {
	response, err := call(ctx, c, readOnly, (*link).GetOverview, &api.GetOverviewRequest{
		AllVhosts: scope.AllVHosts, HistorySeconds: uint32(min(max(scope.History, 0), time.Hour) / time.Second),
	})
	return Overview{
		Summary: summaryFromAPI(response.GetSummary()), Connections: int(response.GetConnections()), Channels: int(response.GetChannels()),
		VHosts: lists.Map(response.GetVhosts(), summaryFromAPI),
		History: lists.Map(response.GetHistory(), func(s *api.Sample) Sample {
			return Sample{s.GetTime().AsTime(), ratesFromAPI(s.GetRates()), int(s.GetReady()), int(s.GetUnacked())}
		}),
	}, err
}

func summaryFromAPI(s *api.Summary) Summary {
	stuck := map[StuckReason]int{}
	for reason, count := range s.GetStuck() {
		stuck[StuckReason(reason)] = int(count)
	}
	return Summary{
		VHost: s.GetVhost(), Queues: int(s.GetQueues()), Streams: int(s.GetStreams()), Exchanges: int(s.GetExchanges()),
		Bindings: int(s.GetBindings()), Consumers: int(s.GetConsumers()),
		Ready: int(s.GetReady()), Retrying: int(s.GetRetrying()), Unacked: int(s.GetUnacked()), Kept: int(s.GetKept()),
		Delayed: int(s.GetDelayed()), Undecided: int(s.GetUndecided()), Parked: int(s.GetParked()), DeadLetters: int(s.GetDeadLetters()),
		StoredBytes: s.GetStoredBytes(), Oldest: s.GetOldest().AsDuration(), Stuck: stuck,
		Totals: totalsFromAPI(s.GetTotals()), Rates: ratesFromAPI(s.GetRates()), Discarded: discardedFromAPI(s.GetDiscarded()),
	}
}
