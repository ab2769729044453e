package rocketmq

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/ferrymq/ferry/fsm"
)

// Producers compress large bodies unasked. They are stored plain, so that every protocol's consumers can read them.

// An inflater keeps its decoders and its buffer from one body to the next.
type inflater struct {
	source bytes.Reader
	plain  bytes.Buffer
	zlib   io.ReadCloser
	zstd   *zstd.Decoder
	lz4    *lz4.Reader
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

// ownPlainBytes is how far a body is inflated before that needs a lease.
const ownPlainBytes = 4 * readBuffer

// inflate lends use the plain form of a request's body. It calls borrow before it goes on with a large one.
func inflate(r *request, sysFlag int32, borrow func() error, use func(body []byte) error) error {
	if sysFlag&compressedFlag == 0 {
		return use(r.body)
	}
	in := inflaters.Get().(*inflater)
	defer inflaters.Put(in)
	defer in.forget()
	in.plain.Reset()
	decoder, err := in.open(r.body, sysFlag&codecMask)
	if err != nil && r.fromGo { // It marks a large reply as compressed, and sends it plain.
		return use(r.body)
	}
	if err == nil {
		_, err = in.plain.ReadFrom(io.LimitReader(decoder, ownPlainBytes))
	}
	if err == nil && in.plain.Len() == ownPlainBytes {
		if err := borrow(); err != nil {
			return err
		}
		_, err = in.plain.ReadFrom(io.LimitReader(decoder, maxBodyBytes+1-ownPlainBytes))
	}
	switch {
	case in.plain.Len() > maxBodyBytes:
		return fsm.Refuse(fsm.TooLarge, "the body inflates to over %d bytes, which is the limit; store it elsewhere and send a link", maxBodyBytes)
	case err != nil:
		return fsm.Refuse(fsm.Invalid, "the body is marked as compressed and does not inflate (%v); check the client's compression", err)
	}
	return use(in.plain.Bytes())
}

func (in *inflater) forget() {
	if in.source.Reset(nil); in.plain.Len() >= ownPlainBytes {
		in.plain = bytes.Buffer{}
	}
}

func (in *inflater) open(body []byte, codec int32) (_ io.Reader, err error) {
	in.source.Reset(body)
	switch codec {
	case 0, zlibCodec:
		if in.zlib != nil {
			return in.zlib, in.zlib.(zlib.Resetter).Reset(&in.source, nil)
		}
		in.zlib, err = zlib.NewReader(&in.source)
		return in.zlib, err
	case lz4Codec:
		if in.lz4 == nil {
			in.lz4 = lz4.NewReader(nil)
		}
		in.lz4.Reset(&in.source)
		return in.lz4, nil
	case zstdCodec:
		if in.zstd != nil {
			return in.zstd, in.zstd.Reset(&in.source)
		}
		in.zstd, err = zstd.NewReader(&in.source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*maxFrameBytes))
		return in.zstd, err
	}
	return nil, errors.New("its codec is none of zlib, LZ4 and zstd")
}
