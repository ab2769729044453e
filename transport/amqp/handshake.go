package amqp

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// What the server proposes is RabbitMQ's defaults.
const (
	maxChannels      = 2047
	maxFrameBytes    = 128 << 10
	heartbeatSeconds = 60
	// minFrameBytes is the specification's, which older clients ask for.
	minFrameBytes = 4096
	// handshakeFrameBytes and handshakeTimeout bound what a stranger can make the node hold.
	handshakeFrameBytes = 8192
	handshakeTimeout    = 10 * time.Second
)

// serverProperties name RabbitMQ, since clients choose their behaviour by the product. With a 3.x version,
// Celery asks for the channel-wide prefetch that its delayed tasks need.
func serverProperties(clusterName string) message.Table {
	capabilities := message.Value{Kind: message.KindTable}
	for name := range strings.FieldsSeq(`publisher_confirms exchange_exchange_bindings basic.nack consumer_cancel_notify connection.blocked
		consumer_priorities authentication_failure_close per_consumer_qos direct_reply_to`) {
		capabilities.Fields = append(capabilities.Fields, message.Field{Name: name, Value: message.Value{Kind: message.KindBool, Number: 1}})
	}
	return message.Table{
		{Name: "capabilities", Value: capabilities},
		rabbitmq.TextField("product", "RabbitMQ"), rabbitmq.TextField("version", rabbitmq.Version), rabbitmq.TextField("broker", "Ferry"),
		rabbitmq.TextField("cluster_name", clusterName), rabbitmq.TextField("platform", "Go"),
		rabbitmq.TextField("copyright", "The Ferry authors"),
		rabbitmq.TextField("information", "This is Ferry, which speaks RabbitMQ's dialect of AMQP 0-9-1"),
	}
}

var errWrongProtocol = errors.New("the client does not speak AMQP 0-9-1")

func (c *connection) handshake() error {
	header, err := c.in.take(len(protocolHeader))
	if err != nil {
		return err
	}
	if version09 := "AMQP\x01\x01\x00\x09"; !slices.Contains([]string{protocolHeader, version09}, string(header)) {
		c.write(func(e *encoder) { e.buf = append(e.buf, protocolHeader...) })
		return errWrongProtocol
	}
	if err := secure.Refusal(c.socket); err != nil { // Before the client sends its password.
		return fault(accessRefused, "%v", err)
	}
	mechanisms := "PLAIN AMQPLAIN ANONYMOUS"
	if node.HasCertificate(secure.State(c.socket)) {
		mechanisms += " EXTERNAL"
	}
	c.send(0, connectionStart, func(e *encoder) {
		e.short(9) // Version 0-9.
		e.table(serverProperties(c.node.ClusterName()))
		e.longString(mechanisms)
		e.longString("en_US")
	})
	if err := c.expect(connectionStartOK, c.logIn); err != nil {
		return err
	}
	c.send(0, connectionTune, func(e *encoder) {
		e.short(maxChannels)
		e.long(maxFrameBytes)
		e.short(heartbeatSeconds)
	})
	if err := c.expect(connectionTuneOK, c.tune); err != nil {
		return err
	}
	return c.expect(connectionOpen, c.open)
}

// expect handles the next method of the handshake, which must be the one given.
func (c *connection) expect(want method, handle func(*decoder) error) error {
	f, err := c.in.next()
	for err == nil && f.kind == heartbeatFrame {
		f, err = c.in.next()
	}
	if err != nil {
		return err
	}
	d := &decoder{rest: f.payload}
	switch c.current = method(d.long()); {
	case f.kind == methodFrame && f.channel == 0 && c.current == want:
		return handle(d)
	case f.kind == methodFrame && c.current == connectionClose:
		return errClosedByClient
	}
	return fault(commandInvalid, "expected method %d.%d; finish the handshake first", want.class(), want.id())
}

func (c *connection) logIn(d *decoder) error {
	properties, mechanism, response := d.table(), d.shortString(), d.longString()
	if d.err != nil {
		return d.err
	}
	capabilities, _ := properties.Get("capabilities")
	has := func(name string) bool {
		v, _ := capabilities.Fields.Get(name)
		return v.Number != 0
	}
	c.wantsCancels, c.wantsBlocks = has("consumer_cancel_notify"), has("connection.blocked")
	c.describe(properties, mechanism)
	c.logger = c.logger.With("name", c.client.Name)

	user, err := c.identify(mechanism, response)
	if c.loginRefused = fsm.CodeOf(err) == fsm.Unauthenticated; c.loginRefused {
		return fault(accessRefused, "%v", err)
	}
	if c.caller.User = user; err != nil {
		return err
	}
	return c.node.Welcome(c.socket)
}

func (c *connection) identify(mechanism, response string) (user string, err error) {
	if mechanism == "EXTERNAL" { // As in RabbitMQ, the response does not count.
		if user, err = c.node.LoginByCertificate(c.ctx, secure.State(c.socket)); err != nil {
			c.node.WarnOfLogin(c.logger, "cause", err.Error())
		}
		return user, err
	}
	user, password, err := credentials(mechanism, response)
	if err != nil {
		return "", err
	}
	from, _ := c.socket.RemoteAddr().(*net.TCPAddr)
	return user, c.node.Login(c.ctx, user, password, from.AddrPort().Addr())
}

func credentials(mechanism, response string) (user, password string, err error) {
	switch mechanism {
	case "PLAIN":
		if parts := strings.SplitN(response, "\x00", 3); len(parts) == 3 {
			return parts[1], parts[2], nil
		}
	case "AMQPLAIN":
		var d decoder
		table := d.fields([]byte(response), true, 1)
		login, hasLogin := table.Get("LOGIN")
		if secret, hasSecret := table.Get("PASSWORD"); hasLogin && hasSecret {
			return login.Text, secret.Text, nil
		}
	case "ANONYMOUS":
		return "guest", "guest", nil
	default:
		return "", "", fault(commandInvalid, "the login mechanism %.32q is unknown; use PLAIN, AMQPLAIN or EXTERNAL", mechanism)
	}
	return "", "", fault(syntaxError, "the %s response is malformed; give a user name and a password", mechanism)
}

func (c *connection) tune(d *decoder) error {
	channels, frameBytes, heartbeat := cmp.Or(d.short(), maxChannels), cmp.Or(d.long(), maxFrameBytes), d.short()
	switch {
	case d.err != nil:
		return d.err
	case channels > maxChannels:
		return fault(notAllowed, "channel_max is %d; ask for at most %d", channels, maxChannels)
	case frameBytes < minFrameBytes || frameBytes > maxFrameBytes:
		return fault(notAllowed, "frame_max is %d; ask for %d to %d", frameBytes, minFrameBytes, maxFrameBytes)
	}
	c.channelMax, c.frameMax, c.heartbeat = channels, int(frameBytes), time.Duration(heartbeat)*time.Second
	c.client.Tuning.ChannelMax, c.client.Tuning.FrameMax, c.client.Tuning.HeartbeatSeconds = c.channelMax, frameBytes, heartbeat
	c.in.maxPayload = c.frameMax // As in RabbitMQ, a client need not count the frame's own bytes.
	return nil
}

func (c *connection) open(d *decoder) (err error) {
	if c.caller.VHost = d.shortString(); d.err != nil {
		return d.err
	}
	if c.handle, err = c.session.Connect(c.caller, &fsm.Connect{VHost: c.caller.VHost}, c.client); err != nil {
		if c.handle = nil; slices.Contains([]fsm.Code{fsm.Forbidden, fsm.TooLarge}, fsm.CodeOf(err)) {
			return fault(notAllowed, "%v", err)
		}
		return err
	}
	c.caller.Connection = c.handle.ID
	c.send(0, connectionOpenOK, func(e *encoder) { e.shortString("") })
	return nil
}
