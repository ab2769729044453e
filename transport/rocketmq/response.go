package rocketmq

import (
	"encoding/binary"
	"encoding/json"
	"strconv"
)

// A response is any but those to sends and pulls, which are written straight into frames.
type response struct {
	status status
	remark string
	fields []field
	body   []byte
}

func numberField[T ~int32 | ~int64 | ~uint32 | ~uint64](name string, n T) field {
	return field{name, strconv.FormatInt(int64(n), 10)}
}

func jsonResponse[T any](name string, value T) (response, error) {
	body, err := json.Marshal(map[string]T{name: value})
	return response{body: body}, err
}

// frames are written one after another: begin, the fields, endHeader, the body straight into buf, and end.
type frames struct {
	buf          []byte
	binary       bool
	start, first int // Where the frame in hand starts, and its fields.
}

func (f *frames) short(n int)     { f.buf = binary.BigEndian.AppendUint16(f.buf, uint16(n)) }
func (f *frames) long(n int32)    { f.buf = binary.BigEndian.AppendUint32(f.buf, uint32(n)) }
func (f *frames) huge(n uint64)   { f.buf = binary.BigEndian.AppendUint64(f.buf, n) }
func (f *frames) raw(text string) { f.buf = append(f.buf, text...) }

// setLength writes into the four bytes at mark how many follow them.
func (f *frames) setLength(mark int) {
	binary.BigEndian.PutUint32(f.buf[mark:], uint32(len(f.buf)-mark-4))
}

func (f *frames) beginResponse(to asker, status status, remark string) {
	f.begin(to.binary, int32(status), to.opaque, responseFlag, remark)
}

func (f *frames) begin(isBinary bool, code, opaque, flags int32, remark string) {
	f.binary, f.start = isBinary, len(f.buf)
	f.huge(0) // The two lengths.
	if isBinary {
		f.short(int(code))
		f.buf = append(f.buf, 0) // Java, which every client knows.
		f.short(serverVersion)
		f.long(opaque)
		f.long(flags)
		f.long(int32(len(remark)))
		f.raw(remark)
		f.long(0)
	} else {
		f.buf = strconv.AppendInt(append(f.buf, `{"code":`...), int64(code), 10)
		f.buf = strconv.AppendInt(append(f.buf, `,"flag":`...), int64(flags), 10)
		f.buf = strconv.AppendInt(append(f.buf, `,"language":"JAVA","opaque":`...), int64(opaque), 10)
		if f.buf = strconv.AppendInt(append(f.buf, `,"version":`...), serverVersion, 10); remark != "" {
			f.buf = appendJSON(append(f.buf, `,"remark":`...), remark)
		}
		f.raw(`,"extFields":{`)
	}
	f.first = len(f.buf)
}

func (f *frames) text(name, value string) {
	if f.binary {
		f.short(len(name))
		f.raw(name)
		f.long(int32(len(value)))
		f.raw(value)
		return
	}
	if len(f.buf) > f.first {
		f.raw(",")
	}
	f.buf = appendJSON(append(appendJSON(f.buf, name), ':'), value)
}

func (f *frames) number(name string, n uint64) {
	var digits [20]byte
	f.text(name, string(strconv.AppendUint(digits[:0], n, 10)))
}

func (f *frames) endHeader() {
	if f.binary {
		f.setLength(f.first - 4)
	} else {
		f.raw("}}")
	}
	if f.setLength(f.start + 4); f.binary {
		f.buf[f.start+4] = binaryEncoding
	}
}

func (f *frames) end() { f.setLength(f.start) }

func (f *frames) finish(fields []field, body []byte) {
	for _, field := range fields {
		f.text(field.name, field.value)
	}
	f.endHeader()
	f.buf = append(f.buf, body...)
	f.end()
}

func (f *frames) respond(to asker, r response) {
	if !to.oneway {
		f.beginResponse(to, r.status, r.remark)
		f.finish(r.fields, r.body)
	}
}

// request adds one of the server's own, which wants no response.
func (f *frames) request(code requestCode, body []byte, fields ...field) {
	f.begin(false, int32(code), 0, onewayFlag, "")
	f.finish(fields, body)
}
