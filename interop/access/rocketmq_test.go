package access_test

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // The protocol fixes it.
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func rocketMQDoor(t *testing.T) door {
	const (
		queue  = "topic=$STREAM&queueId=0"
		offset = queue + "&consumerGroup=$CONSUMERS"
		pull   = offset + "&queueOffset=0&sysFlag=4&subscription=*"
		long   = queue + "&producerGroup=$PRODUCERS"
		short  = "a=$PRODUCERS&b=$STREAM&e=0"
		asker  = "REPLY_TO_CLIENT%01nobody%02CORRELATION_ID%017%02"
		locks  = `{"consumerGroup":"$CONSUMERS","clientId":"c","mqSet":[{"topic":"$STREAM","queueId":0}]}`
		// One message with no properties: its size, three unused words, its body's size, its body, and their size.
		batch = "\x00\x00\x00\x17" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x01" + "m" + "\x00\x00"
	)
	codes := requestCodes(constantsOf(t, "rocketmq", "requestCode"))
	on, neverTaken := codes.row, public("only the broker sends it").endsIn("does not support")
	return door{name: "RocketMQ", served: slices.Sorted(maps.Keys(codes)), vhost: "/", rows: []row{
		on("getRoute", public("Go's client never signs it; it gives addresses and a topic's number of queues"), "topic=$STREAM", ""),
		on("checkTransaction", neverTaken, "", ""),
		on("groupChanged", neverTaken, "", ""),
		on("pushReply", neverTaken, "", ""),

		on("getCluster", member, "", ""),
		on("listTopics", member, "", ""),
		on("updateBrokerConfig", member, "", "enablePropertyFilter=true"), // It changes nothing.
		on("checkClientConfig", member, "", `{"subscriptionData":{"subString":"*"}}`),
		on("createTopic", may(configure), "topic=$NEW", ""),
		on("deleteTopic", may(configure), "topic=$STREAM", ""),
		on("deleteRoute", may(configure), "topic=$STREAM", ""),

		on("sendMessage", may(write), long, "body"),
		on("sendMessage", may(write), long+"&sysFlag=4&properties=TRAN_MSG%01true%02", "a half-message"),
		on("sendMessageV2", may(write), short, "body"),
		on("sendMessageV2", may(configure, write), "a=$PRODUCERS&b=$NEW&e=0", "for a new topic"),
		on("sendBatch", may(write), short, batch),
		on("sendReply", may(write).endsIn("nobody"), long+"&properties="+asker, "body"),
		on("sendReplyV2", may(write).endsIn("nobody"), short+"&i="+asker, "body"),
		on("endTransaction", may(write, read), "commitLogOffset=$NUMBER&commitOrRollback=8", ""),
		on("sendBack", may(write, read), "offset=$LOCATOR&group=$CONSUMERS", ""),

		on("heartbeat", member, "", `{"clientID":"c","producerDataSet":[{"groupName":"$PRODUCERS"}]}`),
		on("heartbeat", may(read), "", `{"clientID":"c","consumerDataSet":[{"groupName":"$CONSUMERS","subscriptionDataSet":[{"topic":"$STREAM","subString":"*"}]}]}`),
		on("unregisterClient", member, "consumerGroup=$CONSUMERS", ""), // It concerns the caller's own connection.
		on("listConsumers", may(read).endsIn("consumers"), "consumerGroup=$CONSUMERS", ""),
		on("lockQueues", may(read).toSee("$STREAM"), "", locks),
		on("unlockQueues", may(read), "", locks),
		on("pullMessage", may(read), pull, ""),
		on("litePullMessage", may(read), pull, ""),
		on("queryOffset", may(read).refusedAs(unanswered), offset, ""), // Java would take a refusal for a group without an offset.
		on("updateOffset", may(read), offset+"&commitOffset=1", ""),
		on("searchOffset", may(read), queue+"&timestamp=1", ""),
		on("getMaxOffset", may(read), queue, ""),
		on("getMinOffset", may(read), queue, ""),
		on("getEarliestTime", may(read), queue, ""),
		on("viewMessage", may(read), "offset=$LOCATOR", ""),
		on("queryMessage", may(read), "topic=$STREAM&key=first&beginTimestamp=0&endTimestamp=9000000000000", ""),
	}}
}

// requestCodes are the door's, by the names of its constants.
type requestCodes map[string]uint32

// row takes the request's fields as a URL's query.
func (codes requestCodes) row(name string, needs need, fields, body string) row {
	return row{name, needs, func(s *scene) func(trial) outcome {
		request := s.newRemoting(codes[name], fields, body)
		return func(try trial) outcome {
			// The door answers all that it will before it hangs up on a client that has no more to say.
			response, answered := s.askRocketMQ(s.provide("CALLER"), try.password, request, needs.refusal == unanswered && try.want != allowed)
			text := response.Remark + string(response.body)
			switch {
			case !answered:
				return outcome{verdict: unanswered}
			case response.Code == 0:
				return outcome{allowed, text}
			case response.Code != noPermission:
				return outcome{failed, fmt.Sprint(response.Code, " ", text)}
			case strings.Contains(text, "access key"): // The protocol has one code for both.
				return outcome{unauthenticated, text}
			}
			return outcome{forbidden, text}
		}
	}}
}

const noPermission = 16

// A remoting is a request or a response.
type remoting struct {
	Code     uint32            `json:"code"`
	Language string            `json:"language"`
	Flag     int               `json:"flag"`
	Remark   string            `json:"remark,omitempty"`
	Fields   map[string]string `json:"extFields"`
	body     []byte
}

func (s *scene) newRemoting(code uint32, query, body string) remoting {
	fields, err := url.ParseQuery(s.expand(query))
	check(s.t, err)
	r := remoting{Code: code, Language: "JAVA", Fields: map[string]string{}, body: []byte(s.expand(body))}
	for name := range fields {
		r.Fields[name] = fields.Get(name)
	}
	return r
}

func (r remoting) sign(key, secret string) {
	r.Fields["AccessKey"] = key
	mac := hmac.New(sha1.New, []byte(secret))
	for _, name := range slices.Sorted(maps.Keys(r.Fields)) {
		mac.Write([]byte(r.Fields[name]))
	}
	mac.Write(r.body)
	r.Fields["Signature"] = base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (s *scene) askRocketMQ(key, secret string, request remoting, thenLeave bool) (response remoting, answered bool) {
	if secret != "" {
		request.sign(key, secret)
	}
	header, err := json.Marshal(request)
	check(s.t, err)
	socket := s.dial(s.RocketMQAddress(0))
	defer func() { _ = socket.Close() }()
	lengths := [2]uint32{uint32(4 + len(header) + len(request.body)), uint32(len(header))}
	check(s.t, binary.Write(socket, binary.BigEndian, lengths))
	_, err = socket.Write(append(header, request.body...))
	if check(s.t, err); thenLeave {
		check(s.t, socket.CloseWrite())
	}
	for response.Flag&1 == 0 { // The broker sends requests too.
		err := binary.Read(socket, binary.BigEndian, &lengths)
		if thenLeave && err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return response, false
		}
		check(s.t, err)
		rest := make([]byte, lengths[0]-4)
		_, err = io.ReadFull(socket, rest)
		check(s.t, errors.Join(err, json.Unmarshal(rest[:lengths[1]], &response)))
		response.body = rest[lengths[1]:]
	}
	return response, true
}

// locator sends a message to $STREAM, and returns its commit-log offset.
func (s *scene) locator() string {
	const sendMessageV2 = 310
	response, _ := s.askRocketMQ("guest", password, s.newRemoting(sendMessageV2, "a=$PRODUCERS&b=$STREAM&e=0", "body"), false)
	if response.Code != 0 {
		s.t.Fatal(response.Remark)
	}
	locator, err := strconv.ParseUint(response.Fields["msgId"][16:32], 16, 64)
	check(s.t, err)
	return fmt.Sprint(locator)
}
