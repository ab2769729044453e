package rocketmq_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // The protocol fixes it.
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

// This file is a client that shares no code with the door, and can say what no real one would. The real ones are in interop.

const patience = time.Minute

type fields map[string]string

type frame struct {
	Code     int    `json:"code"`
	Language string `json:"language"`
	Opaque   int    `json:"opaque"`
	Flag     int    `json:"flag"`
	Remark   string `json:"remark,omitempty"`
	Fields   fields `json:"extFields"`
	body     []byte
}

func (f frame) String() string {
	return fmt.Sprintf("code %d %q %v %.200q", f.Code, f.Remark, f.Fields, f.body)
}

func (f frame) encode() []byte {
	header, _ := json.Marshal(f)
	return slices.Concat(long(4+len(header)+len(f.body)), long(len(header)), header, f.body)
}

func long(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

type peer struct {
	t           *testing.T
	socket      net.Conn
	language    string
	key, secret string
	requests    chan frame // The server's. It is closed with the connection.

	mu      sync.Mutex
	waiting []chan frame // By opaque.
}

func connect(t *testing.T, address string) *peer {
	t.Helper()
	return speak(t, must(net.Dial("tcp", address))(t))
}

func speak(t *testing.T, socket net.Conn) *peer {
	p := &peer{t: t, socket: socket, language: "JAVA", requests: make(chan frame, 1000)}
	t.Cleanup(func() { _ = p.socket.Close() })
	go p.readAll()
	return p
}

func (p *peer) readAll() {
	defer close(p.requests)
	for {
		var lengths [2]uint32
		if binary.Read(p.socket, binary.BigEndian, &lengths) != nil {
			return
		}
		var f frame
		rest := make([]byte, lengths[0]-4)
		if _, err := io.ReadFull(p.socket, rest); err != nil || json.Unmarshal(rest[:lengths[1]], &f) != nil {
			return
		}
		if f.body = rest[lengths[1]:]; f.Flag&1 == 0 {
			p.requests <- f
			continue
		}
		p.mu.Lock()
		p.waiting[f.Opaque] <- f
		p.mu.Unlock()
	}
}

func (p *peer) start(f frame) <-chan frame {
	p.t.Helper()
	answer := make(chan frame, 1)
	p.mu.Lock()
	f.Language, f.Opaque, p.waiting = p.language, len(p.waiting), append(p.waiting, answer)
	p.mu.Unlock()
	if p.key != "" {
		f.Fields = with(f.Fields, "AccessKey", p.key)
		mac := hmac.New(sha1.New, []byte(p.secret))
		for _, name := range slices.Sorted(maps.Keys(f.Fields)) {
			mac.Write([]byte(f.Fields[name]))
		}
		mac.Write(f.body)
		f.Fields["Signature"] = base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	must(p.socket.Write(f.encode()))(p.t)
	return answer
}

func with(f fields, pairs ...string) fields {
	more := fields{}
	maps.Copy(more, f)
	for pair := range slices.Chunk(pairs, 2) {
		more[pair[0]] = pair[1]
	}
	return more
}

func (p *peer) await(status int, answer <-chan frame) frame {
	p.t.Helper()
	select {
	case f := <-answer:
		if f.Code != status {
			p.t.Fatalf("got %v, want code %d", f, status)
		}
		return f
	case <-time.After(patience):
		p.t.Fatalf("no frame came, want code %d", status)
		return frame{}
	}
}

func (p *peer) expect(status int, f frame) frame {
	p.t.Helper()
	return p.await(status, p.start(f))
}

// told waits for one of the server's requests.
func (p *peer) told(code int) frame {
	p.t.Helper()
	for timeout := time.After(patience); ; {
		select {
		case f, open := <-p.requests:
			if f.Code == code {
				return f
			} else if !open {
				p.t.Fatalf("the connection was closed before request %d", code)
			}
		case <-timeout:
			p.t.Fatalf("request %d did not come", code)
		}
	}
}

// awaitClose counts on a closed channel giving frames with no code.
func (p *peer) awaitClose() { p.told(0) }

func request(code int, pairs ...string) frame { return frame{Code: code, Fields: with(nil, pairs...)} }

func (f frame) with(pairs ...string) frame {
	f.Fields = with(f.Fields, pairs...)
	return f
}

func (f frame) carrying(body string) frame {
	f.body = []byte(body)
	return f
}

func (f frame) oneway() frame {
	f.Flag = 2
	return f
}

func properties(pairs ...string) (text string) {
	for pair := range slices.Chunk(pairs, 2) {
		text += pair[0] + "\x01" + pair[1] + "\x02"
	}
	return text
}

// send is for queue 0 of four.
func send(topic, body string, pairs ...string) frame {
	return request(310, "a", "producers", "b", topic, "d", "4", "e", "0", "f", "0", "g", "1234", "h", "0", "i", properties(pairs...)).carrying(body)
}

func member(body string, pairs ...string) string {
	text := properties(pairs...)
	return string(slices.Concat(long(22+len(body)+len(text)), long(0), long(0), long(7), long(len(body)), []byte(body), long(len(text))[2:], []byte(text)))
}

// batch, beat and offset are about the topic "orders".
func batch(members ...string) frame {
	f := send("orders", strings.Join(members, ""))
	f.Code = 320
	return f
}

// pull is for queue 0, brings its own subscription, and waits.
func pull(topic string, offset int) frame {
	return request(11, "consumerGroup", "consumers", "topic", topic, "queueId", "0", "queueOffset", fmt.Sprint(offset), "maxMsgNums", "32",
		"sysFlag", "6", "suspendTimeoutMillis", "50000", "subscription", "*")
}

// beat enrols a push consumer with a subscription of a type, version 1.
func beat(id, group, kind, expression string) frame {
	return request(34).carrying(fmt.Sprintf(`{"clientID":%q,"consumerDataSet":[{"groupName":%q,"subscriptionDataSet":[
		{"topic":"orders","expressionType":%q,"subString":%q,"subVersion":1},{"topic":%q,"subString":"*"}]}]}`, id, group, kind, expression, "%RETRY%"+group))
}

func offset(code int, group string) frame {
	return request(code, "consumerGroup", group, "topic", "orders", "queueId", "0")
}

// locator returns the commit-log offset in a send's response.
func (f frame) locator() string {
	n, _ := strconv.ParseUint(f.Fields["msgId"][16:32], 16, 64)
	return fmt.Sprint(n)
}

type record struct {
	fixed struct {
		Size, Magic, CRC, Queue, Flag uint32
		Offset, Locator               uint64
		SysFlag                       uint32
		Born, BornHost                uint64
		Stored, StoreHost             uint64
		Retries                       uint32
		Half                          uint64
		BodySize                      uint32
	}
	body, topic string
	properties  fields
}

func (f frame) records(t *testing.T) (all []record) {
	t.Helper()
	for rest := bytes.NewBuffer(f.body); rest.Len() > 0; {
		r, before := record{properties: fields{}}, rest.Len()
		check(t, binary.Read(rest, binary.BigEndian, &r.fixed))
		r.body = string(rest.Next(int(r.fixed.BodySize)))
		r.topic = string(rest.Next(int(rest.Next(1)[0])))
		for _, pair := range strings.FieldsFunc(string(rest.Next(int(int16(binary.BigEndian.Uint16(rest.Next(2)))))), func(r rune) bool { return r == 2 }) {
			name, value, _ := strings.Cut(pair, "\x01")
			r.properties[name] = value
		}
		if r.fixed.Magic != 0xDAA320A7 || int(r.fixed.Size) != before-rest.Len() || r.fixed.CRC != crc32.ChecksumIEEE([]byte(r.body))<<1>>1 {
			t.Fatalf("a record is malformed: %+v", r.fixed)
		}
		all = append(all, r)
	}
	return all
}

func (f frame) bodies(t *testing.T) string {
	t.Helper()
	var bodies []string
	for _, r := range f.records(t) {
		bodies = append(bodies, r.body)
	}
	return strings.Join(bodies, " ")
}

func dial(t *testing.T, url string) *client.Conn {
	t.Helper()
	conn := must(client.Dial(context.Background(), url))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
