package amqptest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// ProtocolHeader opens an AMQP 0-9-1 connection.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// Frame types.
const (
	MethodFrame    = 1
	HeaderFrame    = 2
	BodyFrame      = 3
	HeartbeatFrame = 8
)

// Method is a class ID and a method ID, as they appear on the wire.
type Method uint32

// The methods that cases send or expect as raw frames.
const (
	ConnectionStart   Method = 10<<16 | 10
	ConnectionStartOk Method = 10<<16 | 11
	ConnectionTune    Method = 10<<16 | 30
	ConnectionTuneOk  Method = 10<<16 | 31
	ConnectionOpen    Method = 10<<16 | 40
	ConnectionOpenOk  Method = 10<<16 | 41
	ConnectionClose   Method = 10<<16 | 50
	ConnectionCloseOk Method = 10<<16 | 51
	ChannelOpen       Method = 20<<16 | 10
	ChannelOpenOk     Method = 20<<16 | 11
	ChannelClose      Method = 20<<16 | 40
	ChannelCloseOk    Method = 20<<16 | 41
	ExchangeDelete    Method = 40<<16 | 20
	QueueDeclare      Method = 50<<16 | 10
	BasicConsume      Method = 60<<16 | 20
	BasicConsumeOk    Method = 60<<16 | 21
	BasicPublish      Method = 60<<16 | 40
	BasicDeliver      Method = 60<<16 | 60
	BasicGet          Method = 60<<16 | 70
	BasicGetOk        Method = 60<<16 | 71
	BasicAck          Method = 60<<16 | 80
	BasicReject       Method = 60<<16 | 90
)

func (m Method) String() string { return fmt.Sprintf("method %d.%d", uint32(m>>16), uint16(m)) }

// Long is a long string, or the contents of a field table, for Encode.
type Long string

// NoArguments is an empty field table.
const NoArguments = Long("")

// Encode lays out fields: a string as a short string, a Long after its 32-bit length,
// and bytes and sized integers as they are.
func Encode(fields ...any) []byte {
	var out []byte
	for _, field := range fields {
		switch field := field.(type) {
		case string:
			out = append(append(out, byte(len(field))), field...)
		case Long:
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(field))), field...)
		default:
			var err error
			if out, err = binary.Append(out, binary.BigEndian, field); err != nil {
				panic(err)
			}
		}
	}
	return out
}

// Frame is one frame, without its size and end marker.
type Frame struct {
	Type    byte
	Channel uint16
	Payload []byte
}

// Bytes encodes the frame.
func (f Frame) Bytes() []byte { return Encode(f.Type, f.Channel, Long(f.Payload), byte(0xCE)) }

// RawFrame encodes a frame of any type.
func RawFrame(kind byte, channel uint16, payload []byte) []byte {
	return Frame{kind, channel, payload}.Bytes()
}

// Call encodes a method frame.
func Call(channel uint16, method Method, fields ...any) []byte {
	return RawFrame(MethodFrame, channel, append(Encode(method), Encode(fields...)...))
}

// PublishTo encodes the method frame of a publish straight to queue.
func PublishTo(channel uint16, queue string) []byte {
	return Call(channel, BasicPublish, uint16(0), "", queue, byte(0))
}

// Header encodes a content header without properties.
func Header(channel uint16, bodySize uint64) []byte {
	return RawFrame(HeaderFrame, channel, Encode(uint16(60), uint16(0), bodySize, uint16(0)))
}

// Body encodes a body frame.
func Body(channel uint16, body string) []byte { return RawFrame(BodyFrame, channel, []byte(body)) }

// PassiveDeclare encodes a passive queue.declare.
func PassiveDeclare(channel uint16, queue string) []byte {
	return Call(channel, QueueDeclare, uint16(0), queue, byte(1), NoArguments)
}

// Close encodes a channel.close, or on channel 0 a connection.close.
func Close(channel uint16) []byte {
	method := ChannelClose
	if channel == 0 {
		method = ConnectionClose
	}
	return Call(channel, method, uint16(200), "", uint32(0))
}

// Tuning is a client's answer to connection.tune. Zero limits take the broker's proposal.
type Tuning struct {
	ChannelMax       uint16
	FrameMax         uint32
	HeartbeatSeconds uint16
}

// Wire is a bare socket to the broker, for input that a client library will not send.
type Wire struct {
	scope  *scope
	socket net.Conn
}

// Socket connects to the broker and sends nothing.
func (s *scope) Socket() *Wire {
	s.t.Helper()
	socket, err := s.dial(s.url)
	s.OK(err)
	return &Wire{s, socket}
}

// Wire connects to the broker, completes the handshake and opens channel 1.
func (s *scope) Wire(tuning Tuning) *Wire {
	s.t.Helper()
	w := s.Socket()
	w.LogIn(s.URI().Password)
	w.Tune(tuning)
	w.Write(Call(0, ConnectionOpen, s.URI().Vhost, "", byte(0)))
	w.Expect(ConnectionOpenOk)
	w.OpenChannel(1)
	return w
}

// LogIn runs the handshake up to connection.start-ok. The only capability that it
// announces is authentication_failure_close.
func (w *Wire) LogIn(password string) {
	w.scope.t.Helper()
	w.Write([]byte(ProtocolHeader))
	w.Expect(ConnectionStart)
	capabilities := Long(Encode("authentication_failure_close", byte('t'), true))
	properties := Long(Encode("capabilities", byte('F'), capabilities))
	w.Write(Call(0, ConnectionStartOk, properties, "PLAIN", Long("\x00"+w.scope.URI().Username+"\x00"+password), "en_US"))
}

// Tune answers connection.tune.
func (w *Wire) Tune(tuning Tuning) {
	w.scope.t.Helper()
	var proposal Tuning
	w.scope.OK(Err(binary.Decode(w.Expect(ConnectionTune), binary.BigEndian, &proposal)))
	if tuning.ChannelMax == 0 {
		tuning.ChannelMax = proposal.ChannelMax
	}
	if tuning.FrameMax == 0 {
		tuning.FrameMax = proposal.FrameMax
	}
	w.Write(Call(0, ConnectionTuneOk, tuning))
}

// OpenChannel opens a channel.
func (w *Wire) OpenChannel(channel uint16) {
	w.scope.t.Helper()
	w.Write(Call(channel, ChannelOpen, ""))
	w.Expect(ChannelOpenOk)
}

// Write sends the parts in a single write.
func (w *Wire) Write(parts ...[]byte) {
	w.scope.t.Helper()
	w.scope.OK(w.socket.SetWriteDeadline(time.Now().Add(Patience)))
	w.scope.OK(Err(w.socket.Write(slices.Concat(parts...))))
}

// ReadBytes returns the next count bytes.
func (w *Wire) ReadBytes(count int) []byte {
	w.scope.t.Helper()
	data := make([]byte, count)
	w.scope.OK(w.socket.SetReadDeadline(time.Now().Add(Patience)))
	if _, err := io.ReadFull(w.socket, data); err != nil {
		w.scope.t.Fatalf("reading from the broker: %v", err)
	}
	return data
}

// Read returns the next frame.
func (w *Wire) Read() Frame {
	w.scope.t.Helper()
	head := w.ReadBytes(7)
	size := int(binary.BigEndian.Uint32(head[3:]))
	if size > 64<<20 {
		w.scope.t.Fatalf("% x does not look like the start of a frame", head)
	}
	rest := w.ReadBytes(size + 1)
	w.scope.Equal("frame end", rest[size], byte(0xCE))
	return Frame{head[0], binary.BigEndian.Uint16(head[1:]), rest[:size]}
}

// Expect checks that the next frame, heartbeats aside, is method, and returns its arguments.
func (w *Wire) Expect(method Method) []byte {
	w.scope.t.Helper()
	frame := w.Read()
	for frame.Type == HeartbeatFrame {
		frame = w.Read()
	}
	if frame.Type != MethodFrame || len(frame.Payload) < 4 {
		w.scope.t.Fatalf("got frame of type %d %.100q, want %v", frame.Type, frame.Payload, method)
	}
	if got := Method(binary.BigEndian.Uint32(frame.Payload)); got != method {
		w.scope.t.Fatalf("got %v %.200q, want %v", got, frame.Payload[4:], method)
	}
	return frame.Payload[4:]
}

// SkipTo reads frames until one is method.
func (w *Wire) SkipTo(method Method) {
	w.scope.t.Helper()
	for {
		if frame := w.Read(); frame.Type == MethodFrame && Method(binary.BigEndian.Uint32(frame.Payload)) == method {
			return
		}
	}
}

// ExpectClose expects ConnectionClose or ChannelClose with one of codes,
// and returns the method that the broker blames.
func (w *Wire) ExpectClose(method Method, codes ...int) Method {
	w.scope.t.Helper()
	args := w.Expect(method)
	if len(args) < 7 {
		w.scope.t.Fatalf("%v is cut short: %q", method, args)
	}
	if code := int(binary.BigEndian.Uint16(args)); !slices.Contains(codes, code) {
		w.scope.t.Fatalf("closed with %d %q, want one of %v", code, args[3:len(args)-4], codes)
	}
	return Method(binary.BigEndian.Uint32(args[len(args)-4:]))
}

// ExpectHangUp waits for the broker to close the socket and returns what it sent until then.
func (w *Wire) ExpectHangUp() []byte {
	w.scope.t.Helper()
	w.scope.OK(w.socket.SetReadDeadline(time.Now().Add(hangUpLimit)))
	data, err := io.ReadAll(w.socket)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		w.scope.t.Fatalf("the socket was still open after %v", hangUpLimit)
	}
	return data
}

// ExpectSilence checks that the broker sends nothing for a while. It may hang up.
func (w *Wire) ExpectSilence() {
	w.scope.t.Helper()
	w.scope.OK(w.socket.SetReadDeadline(time.Now().Add(Quiet)))
	if data, _ := io.ReadAll(w.socket); len(data) > 0 {
		w.scope.t.Fatalf("the broker went on to send %.100q", data)
	}
}
