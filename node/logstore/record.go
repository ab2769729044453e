package logstore

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/message"
)

const (
	magic             = "FERRYLOG"
	formatVersion     = 1
	fileHeaderBytes   = 24
	recordHeaderBytes = 49

	// fragmentType stands in place of Raft's type in a record that holds only part of an entry.
	fragmentType raft.LogType = 0xff
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// appendChecksum appends the checksum of buf[from:].
func appendChecksum(buf []byte, from int) []byte { return le.AppendUint32(buf, checksum(buf[from:])) }

// endsInChecksum reports whether data is as appendChecksum left it.
func endsInChecksum(data []byte) bool {
	end := len(data) - crc32.Size
	return end >= 0 && le.Uint32(data[end:]) == checksum(data[:end])
}

// A salt is drawn at random for each use of a file, and repeated in its records.
// Neither what a recycled file held before nor a message's body can then pass for a record.
type salt uint64

func fileHeader(s salt) []byte {
	header := le.AppendUint32([]byte(magic), formatVersion)
	return appendChecksum(le.AppendUint64(header, uint64(s)), 0)
}

func parseFileHeader(path string, header []byte) (salt, error) {
	if len(header) < fileHeaderBytes || string(header[:len(magic)]) != magic || !endsInChecksum(header[:fileHeaderBytes]) {
		return 0, damaged(path, "the file's header is unreadable")
	}
	if version := le.Uint32(header[8:]); version > formatVersion {
		return 0, fmt.Errorf("%s has format version %d, and this Ferry reads up to version %d; run the newer Ferry that wrote it",
			path, version, formatVersion)
	}
	return salt(le.Uint64(header[12:])), nil
}

// A record is the header in front of an entry's data, or of a fragment of it.
type record struct {
	message.Ref // Which bytes of which entry follow.
	term        uint64
	kind        raft.LogType
	write       int64 // Where in the file the write that held this record began.
	checksum    uint32
}

func appendRecord(buf []byte, s salt, r record, data []byte) []byte {
	return append(appendHeader(buf, s, r, data), data...)
}

// appendHeader fills in the size and the checksum of the data that is to follow.
func appendHeader(buf []byte, s salt, r record, data []byte) []byte {
	start := len(buf)
	buf = le.AppendUint64(buf, uint64(s))
	buf = le.AppendUint64(buf, uint64(r.write))
	buf = le.AppendUint64(buf, r.Index)
	buf = le.AppendUint64(buf, r.term)
	buf = le.AppendUint32(buf, r.Offset)
	buf = le.AppendUint32(buf, uint32(len(data)))
	buf = append(buf, byte(r.kind))
	buf = le.AppendUint32(buf, checksum(data))
	return appendChecksum(buf, start)
}

// appendEndMark appends a record of no entry. It shows that all before its position was written in full.
func appendEndMark(buf []byte, s salt, position int64) []byte {
	return appendRecord(buf, s, record{write: position}, nil)
}

// parseRecord reads the header at the start of buf, and reports whether there is one.
func parseRecord(buf []byte, s salt) (record, bool) {
	if len(buf) < recordHeaderBytes || salt(le.Uint64(buf)) != s || !endsInChecksum(buf[:recordHeaderBytes]) {
		return record{}, false
	}
	return record{
		write:    int64(le.Uint64(buf[8:])),
		Ref:      message.Ref{Index: le.Uint64(buf[16:]), Offset: le.Uint32(buf[32:]), Size: le.Uint32(buf[36:])},
		term:     le.Uint64(buf[24:]),
		kind:     raft.LogType(buf[40]),
		checksum: le.Uint32(buf[41:]),
	}, true
}

// end returns the offset in its entry at which ref ends.
func end(ref message.Ref) uint64 { return uint64(ref.Offset) + uint64(ref.Size) }

// covers reports whether all of inner lies in outer.
func covers(outer, inner message.Ref) bool {
	return outer.Index == inner.Index && outer.Offset <= inner.Offset && end(inner) <= end(outer)
}

// follows reports whether next lies wholly after previous.
func follows(previous, next message.Ref) bool {
	return next.Index > previous.Index || next.Index == previous.Index && uint64(next.Offset) >= end(previous)
}
