package metrics

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// others is the name under which the queues or groups without series of their own are summed. Nothing can be called it.
const others = ""

// cluster adds the series that come from the replicated state, and so are the same on every node.
func (out scrape) cluster(n *node.Node, limit int) {
	vitals, _ := n.Survey(context.Background()).Vitals(limit) // Only its context could stop it.
	out.vhosts(vitals.VHosts)
	out.queues(vitals.VHosts, vitals.Queues)
	out.groups(vitals.Groups, limit)
}

func (out scrape) totals(prefix string, labels ...string) func(fsm.Totals, ...string) {
	published := out.counter(prefix+"_published_total", "Messages that have entered, once for each queue or stream.", labels...)
	delivered := out.counter(prefix+"_delivered_total", "Deliveries, with redeliveries.", labels...)
	redelivered := out.counter(prefix+"_redelivered_total", "Deliveries of messages that had been delivered before.", labels...)
	acknowledged := out.counter(prefix+"_acknowledged_total", "Messages acknowledged, or passed by a group's offset.", labels...)
	return func(t fsm.Totals, labels ...string) {
		published(float64(t.Published), labels...)
		delivered(float64(t.Delivered), labels...)
		redelivered(float64(t.Redelivered), labels...)
		acknowledged(float64(t.Acknowledged), labels...)
	}
}

func (out scrape) vhosts(all []fsm.Summary) {
	totals := out.totals("vhost", "vhost")
	objects := out.gauge("vhost_objects", "Queues, streams, exchanges, bindings and consumers.", "vhost", "kind")
	messages := out.gauge("vhost_messages", "Stored messages.", "vhost", "state")
	stored := out.gauge("vhost_stored_bytes", "The bytes that count towards a quota.", "vhost")
	oldest := out.gauge("vhost_oldest_message_seconds", "The age of the oldest message in any queue.", "vhost")
	stuck := out.gauge("vhost_stuck_queues", "Queues and streams that are stuck.", "vhost", "reason")
	discarded := out.counter("vhost_discarded_total", "Messages that have left without being acknowledged.", "vhost", "reason")
	for _, v := range all {
		totals(v.Totals, v.VHost)
		for kind, count := range map[string]uint64{
			"queue": v.Queues, "stream": v.Streams, "exchange": v.Exchanges, "binding": v.Bindings, "consumer": v.Consumers,
		} {
			objects(float64(count), v.VHost, kind)
		}
		for state, count := range map[string]uint64{
			"ready": v.Ready, "retrying": v.Retrying, "unacked": v.Unacked, "kept": v.Kept,
			"delayed": v.Delayed, "undecided": v.Undecided, "parked": v.Parked, "dead_letter": v.DeadLetters,
		} {
			messages(float64(count), v.VHost, state)
		}
		stored(float64(v.Stored), v.VHost)
		oldest(v.Oldest.Seconds(), v.VHost)
		for reason := fsm.NotStuck + 1; reason < fsm.StuckReasons; reason++ {
			stuck(float64(v.Stuck[reason]), v.VHost, reason.String())
		}
		for reason, count := range v.Discarded {
			discarded(float64(count), v.VHost, reason)
		}
	}
}

func (out scrape) queues(vhosts []fsm.Summary, watched []fsm.Reading) {
	totals := out.totals("queue", "vhost", "queue")
	messages := out.gauge("queue_messages", "Messages in a queue or a stream.", "vhost", "queue", "state")
	consumers := out.gauge("queue_consumers", "Its consumers, or the members of its groups.", "vhost", "queue")
	oldest := out.gauge("queue_oldest_message_seconds", "The age of its oldest message.", "vhost", "queue")
	stuck := out.gauge("queue_stuck", "1, and only while it is stuck.", "vhost", "queue", "reason")
	depths := func(sum *fsm.Summary, name string) {
		if sum.Queues > 0 {
			messages(float64(sum.Ready), sum.VHost, name, "ready")
			messages(float64(sum.Retrying), sum.VHost, name, "retrying")
			messages(float64(sum.Unacked), sum.VHost, name, "unacked")
		}
		if sum.Streams > 0 {
			messages(float64(sum.Kept), sum.VHost, name, "kept")
		}
		if sum.Queues+sum.Streams > 0 {
			consumers(float64(sum.Consumers), sum.VHost, name)
		}
	}
	shown := map[string]*fsm.Summary{}
	for _, v := range vhosts {
		shown[v.VHost] = &fsm.Summary{}
	}
	for _, q := range watched {
		own := fsm.Summary{VHost: q.VHost}
		own.Count(&q)
		shown[q.VHost].Count(&q)
		depths(&own, q.Name)
		totals(q.Totals, q.VHost, q.Name)
		if oldest(q.Oldest.Seconds(), q.VHost, q.Name); q.Stuck != fsm.NotStuck {
			stuck(1, q.VHost, q.Name, q.Stuck.String())
		}
	}
	for _, v := range vhosts {
		less := shown[v.VHost]
		depths(&fsm.Summary{
			VHost: v.VHost, Queues: v.Queues - less.Queues, Streams: v.Streams - less.Streams, Consumers: v.Consumers - less.Consumers,
			Ready: v.Ready - less.Ready, Retrying: v.Retrying - less.Retrying, Unacked: v.Unacked - less.Unacked, Kept: v.Kept - less.Kept,
		}, others)
	}
}

func (out scrape) groups(furthestFirst []fsm.GroupInfo, limit int) {
	lag := out.gauge("group_lag", "Messages that a stream keeps and a group has not committed.", "vhost", "stream", "group")
	members := out.gauge("group_members", "A group's members.", "vhost", "stream", "group")
	shown := slices.Clone(furthestFirst[:min(limit, len(furthestFirst))])
	rest := map[string]int{} // Where each virtual host's sum is.
	for _, g := range furthestFirst[len(shown):] {
		if _, has := rest[g.VHost]; !has {
			rest[g.VHost], shown = len(shown), append(shown, fsm.GroupInfo{VHost: g.VHost, GroupName: fsm.GroupName{Stream: others, Group: others}})
		}
		shown[rest[g.VHost]].Lag += g.Lag
		shown[rest[g.VHost]].Members += g.Members
	}
	for _, g := range shown {
		lag(float64(g.Lag), g.VHost, g.Stream, g.Group)
		members(float64(g.Members), g.VHost, g.Stream, g.Group)
	}
}
