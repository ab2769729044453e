package access_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func amqpDoor(t *testing.T) door {
	const (
		ticket, firstTag, unset, set = uint16(0), uint64(1), byte(0), byte(1)
		durable, none                = byte(2), amqptest.NoArguments
	)
	methods := amqpMethods(constantsOf(t, "amqp", "method"))
	on := methods.row
	get, publish := method("basicGet", ticket, "$QUEUE", unset), method("basicPublish", ticket, "$EXCHANGE", "$KEY", unset)
	qos, selectTx := method("basicQos", uint32(0), uint16(1), unset), method("txSelect")
	rows := []row{
		// Every row goes through the handshake, and opens and closes a channel. So these add nothing to it.
		on(member, implied("connectionTuneOK", uint16(0), uint32(0), uint16(0))),
		on(member, implied("connectionOpen", "$VHOST", "", unset)),
		on(member, implied("channelOpen", "")),
		on(member, implied("channelClose", uint16(200), "", uint32(0))),
		on(public("it is the login"), implied("connectionStartOK", none, "PLAIN", amqptest.Long("\x00guest\x00guest"), "en_US")),
		on(public("anyone may leave"), method("connectionClose", uint16(200), "", uint32(0))),

		// These concern the caller's own connection, which only a member can open.
		on(member, method("connectionUpdateSecret", amqptest.Long("another"), "reason")),
		on(member, method("connectionBlocked", "reason")),
		on(member, method("connectionUnblocked")),
		on(member, method("channelFlow", set)),
		on(member, method("accessRequest", "/data", unset)),
		on(member, qos),
		on(member, method("basicCancel", "tag", unset)),
		on(member, method("basicCancelOK", "tag")),
		on(member, method("confirmSelect", unset)),
		on(member, selectTx),
		on(member, selectTx, method("txRollback")),

		on(may(configure), method("exchangeDeclare", ticket, "$NEW", "direct", durable, none)),
		on(member, method("exchangeDeclare", ticket, "$EXCHANGE", "topic", set, none)), // Passive.
		on(may(configure), method("exchangeDelete", ticket, "$EXCHANGE", unset)),
		on(may(write, read), method("exchangeBind", ticket, "$DESTINATION", "$EXCHANGE", "$NEW", unset, none)),
		on(may(write, read), method("exchangeUnbind", ticket, "$DESTINATION", "$EXCHANGE", "$KEY", unset, none)),
		on(may(configure), method("queueDeclare", ticket, "$NEW", durable, none)),
		on(member, method("queueDeclare", ticket, "$QUEUE", set, none)), // Passive.
		on(may(write, read), method("queueBind", ticket, "$QUEUE", "$EXCHANGE", "$NEW", unset, none)),
		on(may(write, read), method("queueUnbind", ticket, "$QUEUE", "$EXCHANGE", "$KEY", none)),
		on(may(read), method("queuePurge", ticket, "$QUEUE", unset)),
		on(may(configure), method("queueDelete", ticket, "$QUEUE", unset)),
		on(may(write), publish),
		on(may(write), method("basicPublish", ticket, "", "$QUEUE", unset)),
		on(may(write), selectTx, publish, method("txCommit")),
		on(may(write).tagged(administrator), selectTx, method("basicPublish", ticket, "amq.ferry.move", "$QUEUE", unset), method("txCommit")),
		on(may(read), method("basicConsume", ticket, "$QUEUE", "tag", unset, none)),
		on(may(read), qos, method("basicConsume", ticket, "$STREAM", "tag", unset, none)),
		on(may(read), get),

		// These take a delivery on the same channel.
		on(may(read), get, method("basicAck", firstTag, unset)),
		on(may(read), get, method("basicNack", firstTag, unset)),
		on(may(read), get, method("basicReject", firstTag, unset)),
		on(may(read), get, method("basicRecover", set)),
		on(may(read), get, method("basicRecoverAsync", set)),
	}
	// The rest are the broker's to send, or answer what it has not sent. Once the door takes one, it needs a row above.
	for name := range strings.FieldsSeq(`connectionStart connectionTune connectionOpenOK connectionCloseOK connectionUpdateSecretOK
		channelOpenOK channelFlowOK channelCloseOK accessRequestOK exchangeDeclareOK exchangeDeleteOK exchangeBindOK exchangeUnbindOK
		queueDeclareOK queueBindOK queuePurgeOK queueDeleteOK queueUnbindOK basicQosOK basicConsumeOK basicReturn basicDeliver
		basicGetOK basicGetEmpty basicRecoverOK confirmSelectOK txSelectOK txCommitOK txRollbackOK`) {
		rows = append(rows, on(member.endsIn("channel"), method(name)))
	}
	return door{name: "AMQP", served: slices.Sorted(maps.Keys(methods)), rows: rows}
}

// amqpMethods are the door's, by the names of its constants.
type amqpMethods map[string]uint32

// An amqpCall has its fields as amqptest.Encode takes them.
type amqpCall struct {
	name    string
	fields  []any
	implied bool // A caller who logs in sends it anyway.
}

func method(name string, fields ...any) amqpCall  { return amqpCall{name, fields, false} }
func implied(name string, fields ...any) amqpCall { return amqpCall{name, fields, true} }

func (methods amqpMethods) encode(s *scene, call amqpCall) []byte {
	fields, channel := slices.Clone(call.fields), uint16(1)
	for i, field := range fields {
		if text, is := field.(string); is {
			fields[i] = s.expand(text)
		}
	}
	if strings.HasPrefix(call.name, "connection") {
		channel = 0
	}
	frames := amqptest.Call(channel, amqptest.Method(methods[call.name]), fields...)
	if call.name == "basicPublish" {
		frames = append(frames, amqptest.Header(channel, 0)...)
	}
	return frames
}

// row is for the last of the calls. A caller without a login sends that alone, in place of the login.
func (methods amqpMethods) row(needs need, calls ...amqpCall) row {
	last := calls[len(calls)-1]
	return row{last.name, needs, func(s *scene) func(trial) outcome {
		alone, use := methods.encode(s, last), []amqpStep{{amqptest.Call(1, amqptest.ChannelOpen, ""), amqptest.ChannelOpenOk}}
		var frames []byte
		for _, call := range calls {
			if !call.implied {
				frames = append(frames, methods.encode(s, call)...)
			}
			if call.name == "basicGet" {
				use, frames = append(use, amqpStep{frames, amqptest.BasicGetOk}), nil
			}
		}
		use = append(use, amqpStep{append(frames, amqptest.Close(1)...), amqptest.ChannelCloseOk})
		return func(try trial) outcome {
			greeting := amqpStep{[]byte(amqptest.ProtocolHeader), amqptest.ConnectionStart}
			if try.password == "" {
				return s.talkAMQP([]amqpStep{greeting, {alone, amqptest.ConnectionTune}})
			}
			login := amqptest.Long("\x00" + s.provide("CALLER") + "\x00" + try.password)
			open := amqptest.Call(0, amqptest.ConnectionOpen, s.provide("VHOST"), "", byte(0))
			return s.talkAMQP(append([]amqpStep{
				greeting,
				{amqptest.Call(0, amqptest.ConnectionStartOk, amqptest.NoArguments, "PLAIN", login, "en_US"), amqptest.ConnectionTune},
				{append(amqptest.Call(0, amqptest.ConnectionTuneOk, amqptest.Tuning{}), open...), amqptest.ConnectionOpenOk},
			}, use...))
		}
	}}
}

// An amqpStep is frames to send, and the method that says that all have been taken.
type amqpStep struct {
	frames []byte
	until  amqptest.Method
}

// A closing is a reply code, and whether the login had passed by then.
type closing struct {
	code     uint16
	loggedIn bool
}

var amqpVerdicts = map[closing]verdict{{403, false}: unauthenticated, {503, false}: unauthenticated, {403, true}: forbidden, {530, true}: forbidden}

func (s *scene) talkAMQP(steps []amqpStep) outcome {
	socket := s.dial(s.AMQPAddress(0))
	defer func() { _ = socket.Close() }()
	loggedIn := false
	for _, step := range steps {
		_, err := socket.Write(step.frames)
		check(s.t, err)
		for got := amqptest.Method(0); got != step.until; {
			var arguments []byte
			switch got, arguments = s.readMethod(socket); got {
			case amqptest.ConnectionTune:
				loggedIn = true
			case amqptest.ConnectionCloseOk:
				return outcome{verdict: allowed}
			case amqptest.ConnectionClose, amqptest.ChannelClose:
				code := binary.BigEndian.Uint16(arguments)
				return outcome{verdictOf(amqpVerdicts, closing{code, loggedIn}), fmt.Sprintf("%d %s", code, arguments[3:len(arguments)-4])}
			}
		}
	}
	return outcome{verdict: allowed}
}

func (s *scene) readMethod(socket io.Reader) (_ amqptest.Method, arguments []byte) {
	for {
		var head struct {
			Type    byte
			Channel uint16
			Size    uint32
		}
		check(s.t, binary.Read(socket, binary.BigEndian, &head))
		rest := make([]byte, head.Size+1)
		_, err := io.ReadFull(socket, rest)
		if check(s.t, err); head.Type == amqptest.MethodFrame {
			return amqptest.Method(binary.BigEndian.Uint32(rest)), rest[4:head.Size]
		}
	}
}
