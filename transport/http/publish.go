package http

import (
	"cmp"
	"encoding/base64"
	"io"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// maxPublishBytes holds the largest message in base64.
const maxPublishBytes = message.MaxBodyBytes / 2 * 3

type publishing struct {
	RoutingKey *string             `json:"routing_key"`
	Payload    *string             `json:"payload"`
	Encoding   string              `json:"payload_encoding"`
	Properties rabbitmq.Properties `json:"properties"`
}

func (p *publishing) message() (m message.Message, err error) {
	if p.RoutingKey == nil || p.Payload == nil {
		return m, fsm.Refuse(fsm.Invalid, "the message needs a routing_key and a payload; give both, even if they are empty")
	}
	if m, err = p.Properties.Message(); err != nil {
		return m, err
	}
	switch m.Key = *p.RoutingKey; p.Encoding {
	case "string", "":
		m.Body = []byte(*p.Payload)
	case "base64":
		if m.Body, err = base64.StdEncoding.DecodeString(*p.Payload); err != nil {
			return m, fsm.Refuse(fsm.Invalid, "the payload is not base64 (%v); correct it, or give the payload_encoding string", err)
		}
	default:
		return m, fsm.Refuse(fsm.Invalid, "the payload_encoding %.64q is unknown; use string or base64", p.Encoding)
	}
	return m, nil
}

// publish answers once the message is stored on a majority.
func (c *call) publish() error {
	kind, err := node.Find(c.ctx, c.session, func(state *fsm.State) (fsm.ExchangeKind, error) {
		return state.CheckPublish(c.caller, c.exchangeName())
	})
	if err != nil {
		return err
	}
	arrival, err := c.expect()
	if err != nil {
		return err
	}
	defer arrival.Close()
	cmd, err := c.readPublish(arrival, kind)
	if err != nil {
		return err
	}
	pending, err := c.session.SubmitArrival(c.ctx, c.caller, cmd, arrival)
	if err != nil {
		return err
	}
	result, err := pending.Wait(c.ctx)
	if err == nil && len(result.Refusals) > 0 {
		err = result.Refusals[0].Err
	}
	if err != nil && fsm.CodeOf(err) != fsm.Unroutable {
		return err
	}
	return c.send(struct {
		Routed bool `json:"routed"`
	}{err == nil})
}

// expect waits until the node has memory for a large body. It returns nil for a small one.
func (c *call) expect() (*node.Arrival, error) {
	size := c.r.ContentLength
	if size < 0 {
		size = maxPublishBytes
	}
	if size <= node.OwnBytes || size > maxPublishBytes {
		return nil, nil
	}
	control := http.NewResponseController(c.w)
	return c.session.Expect(c.ctx, c.caller, int(size), func() { _ = control.SetReadDeadline(time.Now()) })
}

// An arrivingBody tells its lease of each bit of progress.
type arrivingBody struct {
	io.Reader
	arrival *node.Arrival
}

func (b arrivingBody) Read(into []byte) (int, error) {
	if b.arrival != nil {
		b.arrival.AwaitClient()
		defer b.arrival.AwaitNode()
	}
	return b.Reader.Read(into)
}

func (c *call) readPublish(arrival *node.Arrival, kind fsm.ExchangeKind) (*fsm.Publish, error) {
	var given publishing
	if err := c.readFrom(arrivingBody{c.r.Body, arrival}, maxPublishBytes, &given); err != nil {
		return nil, err
	}
	m, err := given.message()
	if err != nil {
		return nil, err
	}
	m.Exchange = c.exchangeName()
	m.Inherit(message.TraceOf(c.r.Header.Values))
	schedule, err := rabbitmq.TakeInstructions(&m, kind)
	if err = cmp.Or(err, rabbitmq.CheckUserID(c.node, &m, c.caller.User), fsm.CheckMessage(&m)); err != nil {
		return nil, err
	}
	if err := m.CheckFrame(); err != nil {
		return nil, fsm.Refuse(fsm.TooLarge, "%v", err)
	}
	return &fsm.Publish{Publishings: []fsm.Publishing{{Carried: fsm.Carried{Message: m.Append(nil)}, Schedule: schedule}}}, nil
}
