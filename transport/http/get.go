package http

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

const (
	// A response has no more messages than this, and takes no more once it has these bytes.
	maxGetCount, maxGetBytes = 10_000, 16 << 20
	// getLease outlasts all but the slowest response. After it the messages are back in their queue.
	getLease = 2 * time.Minute
)

type getRequest struct {
	Count    json.Number `json:"count"`
	AckMode  string      `json:"ackmode"`
	Encoding string      `json:"encoding"`
	Truncate json.Number `json:"truncate"`
}

type gotMessage struct {
	PayloadBytes int                 `json:"payload_bytes"`
	Redelivered  bool                `json:"redelivered"`
	Exchange     string              `json:"exchange"`
	RoutingKey   string              `json:"routing_key"`
	MessageCount uint64              `json:"message_count"`
	Properties   rabbitmq.Properties `json:"properties"`
	Payload      string              `json:"payload"`
	Encoding     string              `json:"payload_encoding"`
}

// A haul is the messages for one response.
type haul struct {
	wanted, truncate int
	base64           bool

	flavor     fsm.Flavor
	deliveries []fsm.Delivery // Only those that are lent have a consumer.
	bytes      int
	left       uint64
}

func (h *haul) room() int {
	if h.bytes >= maxGetBytes {
		return 0
	}
	return min(h.wanted-len(h.deliveries), fsm.PageSize)
}

func (h *haul) add(d fsm.Delivery) {
	h.deliveries, h.bytes = append(h.deliveries, d), h.bytes+int(d.Ref.Size)
}

func (g getRequest) haul() (*haul, error) {
	count, countErr := strconv.Atoi(g.Count.String())
	truncate, truncateErr := strconv.Atoi(cmp.Or(g.Truncate.String(), strconv.Itoa(message.MaxBodyBytes)))
	switch {
	case countErr != nil || count < 0:
		return nil, fsm.Refuse(fsm.Invalid, "the count is missing or wrong; give how many messages to get")
	case truncateErr != nil || truncate < 0:
		return nil, fsm.Refuse(fsm.Invalid, "truncate is wrong; give how many bytes of each payload to show, or leave it out")
	case g.Encoding != "" && g.Encoding != "auto" && g.Encoding != "base64":
		return nil, fsm.Refuse(fsm.Invalid, "the encoding %.64q is unknown; use auto or base64", g.Encoding)
	}
	return &haul{wanted: min(count, maxGetCount), truncate: truncate, base64: g.Encoding == "base64"}, nil
}

// getMessages only looks, in the modes that would put the messages back. In the others it takes a message from its queue
// once the socket has it, and before the response is complete.
func (c *call) getMessages() error {
	var request getRequest
	if err := c.read(&request); err != nil {
		return err
	}
	h, err := request.haul()
	if err != nil {
		return err
	}
	switch request.AckMode {
	case "ack_requeue_true", "reject_requeue_true":
		if err := c.peek(h); err != nil {
			return err
		}
		return c.sendHaul(h, func() {})
	case "ack_requeue_false":
		return c.remove(h, func(cmd *fsm.Settle) *[]fsm.Tag { return &cmd.Ack })
	case "reject_requeue_false":
		return c.remove(h, func(cmd *fsm.Settle) *[]fsm.Tag { return &cmd.Reject })
	}
	return fsm.Refuse(fsm.Invalid, "the ackmode %.64q is unknown; use ack_requeue_true to look, ack_requeue_false to remove, "+
		"or reject_requeue_false to dead-letter", request.AckMode)
}

func (c *call) peek(h *haul) error {
	shelf := fsm.Shelf{Queue: c.names["queue"]}
	kind, err := query(c, func(state *fsm.State, caller fsm.Caller) (fsm.QueueKind, error) {
		return state.KindOfQueue(caller, shelf.Queue)
	})
	h.flavor = kind.Flavor
	for after, more := uint64(0), true; more && err == nil; more = more && h.room() > 0 {
		var page fsm.Page
		page, err = node.Glance(c.session, func(state *fsm.State) (fsm.Page, error) { return state.Peek(c.caller, shelf, after, max(h.room(), 1)) })
		for _, m := range page.Messages[:min(len(page.Messages), h.room())] {
			h.add(fsm.Delivery{Ref: m.Ref, Redeliveries: m.Redeliveries})
			after = m.Position
		}
		more, h.left = len(page.Messages) > 0, page.Total-min(page.Total, uint64(len(h.deliveries)))
	}
	return err
}

// remove waits for each command whatever the client does, or what was lent would stay so until its lease ran out.
func (c *call) remove(h *haul, outcome func(*fsm.Settle) *[]fsm.Tag) error {
	ctx := context.WithoutCancel(c.ctx)
	settle := func(as func(*fsm.Settle) *[]fsm.Tag) {
		for rest := h.deliveries; len(rest) > 0; {
			cmd := &fsm.Settle{Consumer: rest[0].Consumer}
			for ; len(rest) > 0 && rest[0].Consumer == cmd.Consumer; rest = rest[1:] {
				*as(cmd) = append(*as(cmd), rest[0].Tag)
			}
			_, _ = c.session.Do(ctx, c.caller, cmd) // Failing that, they return when the lease ends.
		}
		h.deliveries = nil
	}
	defer settle(func(cmd *fsm.Settle) *[]fsm.Tag { return &cmd.Release })
	for h.room() > 0 {
		result, err := c.session.Do(ctx, c.caller, &fsm.Get{Queue: c.names["queue"], Limit: uint32(h.room()), Lease: getLease})
		if err != nil {
			return err
		}
		for _, d := range result.Deliveries {
			h.add(d)
		}
		if h.flavor, h.left = result.Flavor, result.Count; len(result.Deliveries) == 0 || h.left == 0 {
			break
		}
	}
	return c.sendHaul(h, func() { settle(outcome) })
}

// sendHaul calls sent once the socket has taken every message.
func (c *call) sendHaul(h *haul, sent func()) error {
	control := http.NewResponseController(c.w)
	lease, err := c.node.Memory().Departing.Take(c.ctx, h.bytes, func() { _ = control.SetWriteDeadline(time.Now()) })
	if err != nil {
		return err
	}
	defer lease.Release()
	var messages []message.Message
	refs := lists.Map(h.deliveries, func(d fsm.Delivery) message.Ref { return d.Ref })
	if err := c.node.ReadAll(refs, func(_ int, m *message.Message) { messages = append(messages, *m) }); err != nil {
		return err
	}
	list := c.beginList(listQuery{})
	c.progress = lease.AwaitClient
	for i := range messages {
		if err := list.add(h.describe(i, &messages[i])); err != nil {
			return err
		}
	}
	if err := cmp.Or(list.out.Flush(), control.Flush(), c.r.Context().Err()); err != nil {
		return err
	}
	c.progress = nil
	lease.Release()
	sent()
	return list.end(0, 0)
}

func (h *haul) describe(i int, m *message.Message) gotMessage {
	d, body := h.deliveries[i], m.Body[:min(len(m.Body), h.truncate)]
	rabbitmq.ShowDelivery(m, h.flavor, d.Redeliveries)
	got := gotMessage{
		PayloadBytes: len(m.Body), Redelivered: d.Redeliveries > 0, Exchange: m.Exchange, RoutingKey: m.Key,
		MessageCount: h.left + uint64(len(h.deliveries)-1-i), Properties: rabbitmq.PropertiesOf(m),
	}
	if h.base64 || !utf8.Valid(body) {
		got.Payload, got.Encoding = base64.StdEncoding.EncodeToString(body), "base64"
	} else {
		got.Payload, got.Encoding = string(body), "string"
	}
	return got
}
