package rocketmq

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math"
	"net/netip"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

const (
	recordMagic = 0xDAA320A7
	// compressedNothing stands for an empty body, which Java reads as null. Version 4.8 then drops all of that pull's messages.
	compressedNothing = "\x78\x9c\x03\x00\x00\x00\x00\x01"
	// maxBodyBytes is the most that a record can have and still fit in a frame.
	maxBodyBytes = maxFrameBytes - 64<<10
)

// A record is a message as RocketMQ stores it, which is how its clients read one.
type record struct {
	topic   string
	queue   uint32
	locator fsm.Locator // Its "commit-log offset".
	node.Record
	undecided bool
}

func streamRecord(topic string, id fsm.StreamID, queue uint32, stored node.Record) record {
	return record{topic: topic, queue: queue, locator: id.Locator(fsm.Position{Partition: queue, Offset: stored.Offset}), Record: stored}
}

// check refuses a record that no client could read. Only another protocol can have stored one.
func (r *record) check() error {
	if len(r.Message) > maxBodyBytes {
		if size := r.Message.Envelope().BodySize; size > maxBodyBytes {
			return refuse(systemError, "the message at offset %d of queue %d of %q has %d bytes, and RocketMQ's clients can read %d; "+
				"read it with `ferry stream read`, and move the group past it with `ferry group rewind`", r.Offset, r.queue, r.topic, size, maxBodyBytes)
		}
	}
	return checkTopic(r.topic)
}

// record writes one that has been checked.
func (f *frames) record(r *record, storeHost netip.AddrPort, properties ...field) {
	e := r.Message.Envelope()
	born, body, start := readBirth(e.Properties.Birth()), r.Message.Body(&e), len(f.buf)
	if !born.host.IsValid() {
		born.host = storeHost
	}
	sysFlag := r.sysFlag(&born, storeHost)
	if len(body) == 0 {
		body, sysFlag = bytesOf(compressedNothing), sysFlag|compressedFlag
	}
	f.long(0)
	f.buf = binary.BigEndian.AppendUint32(f.buf, recordMagic)
	f.long(int32(crc32.ChecksumIEEE(body) & math.MaxInt32))
	f.long(int32(r.queue))
	f.long(born.flag)
	f.huge(r.Offset)
	f.huge(uint64(r.locator))
	f.long(sysFlag)
	f.huge(uint64(cmp.Or(born.time, int64(r.Time))))
	f.buf = appendHost(f.buf, born.host)
	f.huge(uint64(r.Time))
	f.buf = appendHost(f.buf, storeHost)
	f.long(born.retries)
	f.huge(0) // The half-message's offset.
	f.long(int32(len(body)))
	f.buf = append(append(f.buf, body...), byte(len(r.topic)))
	f.raw(r.topic)
	f.short(0)
	mark := len(f.buf)
	f.properties(&e, properties...)
	binary.BigEndian.PutUint16(f.buf[mark-2:], uint16(len(f.buf)-mark))
	binary.BigEndian.PutUint32(f.buf[start:], uint32(len(f.buf)-start))
}

func (r *record) sysFlag(born *birth, storeHost netip.AddrPort) (flags int32) {
	if r.undecided {
		flags = preparedFlag
	} else if born.half {
		flags = committedFlag
	}
	if born.host.Addr().Is6() {
		flags |= bornHostV6Flag
	}
	if storeHost.Addr().Is6() {
		flags |= storeHostV6Flag
	}
	return flags
}

func appendHost(buf []byte, host netip.AddrPort) []byte {
	buf, _ = host.Addr().WithZone("").AppendBinary(buf) // It cannot fail.
	return binary.BigEndian.AppendUint32(buf, uint32(host.Port()))
}

// appendOffsetID writes the id by which a client asks that host for a message.
func appendOffsetID(buf []byte, host netip.AddrPort, locator fsm.Locator) []byte {
	var storage [28]byte
	for _, b := range binary.BigEndian.AppendUint64(appendHost(storage[:0], host), uint64(locator)) {
		buf = append(buf, hexDigits[b>>4], hexDigits[b&15])
	}
	return buf
}
