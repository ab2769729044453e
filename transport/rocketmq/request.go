package rocketmq

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// An asker is all of a request that its response needs.
type asker struct {
	code           requestCode
	opaque         int32
	binary, oneway bool
	fromGo         bool
}

func (a asker) isSend() bool {
	return a.code == sendMessage || a.code == sendMessageV2 || a.code == sendBatch
}

func (a asker) isPull() bool { return a.code == pullMessage || a.code == litePullMessage }

// A request shares memory with its frame, so whatever outlasts the frame is copied out of it.
type request struct {
	asker
	version    int32
	isResponse bool
	fields     []field
	body       []byte
	size       int
	err        error // The first fault that reading its fields has found.
}

type field struct{ name, value string }

// peek returns a field without copying it, or "" if it is missing.
func (r *request) peek(name string) string {
	for i := range r.fields {
		if r.fields[i].name == name {
			return r.fields[i].value
		}
	}
	return ""
}

func (r *request) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, fsm.Refuse(fsm.Invalid, format, args...))
}

// name returns a field that the request needs.
func (r *request) name(field string) string {
	text := r.peek(field)
	if text == "" || len(text) > message.MaxNameBytes {
		r.fail("the request's %s has %d bytes; give from 1 to %d", field, len(text), message.MaxNameBytes)
		return ""
	}
	return strings.Clone(text)
}

func (r *request) parse(field string, bits int, otherwise int64) int64 {
	text := r.peek(field)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil {
		r.fail("the request's %s is %.64q; give a whole number of %d bits", field, text, bits)
	}
	return n
}

// long returns zero for a field that is missing.
func (r *request) long(field string) int64 { return r.parse(field, 64, 0) }

func (r *request) integer(field string, otherwise int32) int32 {
	return int32(r.parse(field, 32, int64(otherwise)))
}

// natural returns a field that the request needs, and that cannot be negative.
func (r *request) natural(field string, bits int) uint64 {
	n := r.parse(field, bits, -1)
	if n < 0 {
		r.fail("the request's %s is missing or negative; give one from 0 up", field)
	}
	return uint64(max(n, 0))
}

func (r *request) queue() uint32 { return uint32(r.natural("queueId", 32)) }

func (r *request) groupName() fsm.GroupName {
	return fsm.GroupName{Stream: r.name("topic"), Group: r.name("consumerGroup")}
}

// maxJSONBodyBytes holds a heartbeat with thousands of subscriptions.
const maxJSONBodyBytes = 4 << 20

func decodeBody[T any](r *request) (body T, err error) {
	if len(r.body) > maxJSONBodyBytes {
		return body, fsm.Refuse(fsm.TooLarge, "the request's body has %d bytes and the limit is %d; divide the work among clients", len(r.body), maxJSONBodyBytes)
	}
	if err := json.Unmarshal(r.body, &body); err != nil {
		return body, fsm.Refuse(fsm.Invalid, "the request's body is not the JSON that its code calls for: %.200s", err.Error())
	}
	return body, nil
}
