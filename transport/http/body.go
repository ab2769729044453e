package http

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// read decodes the request's JSON, whatever its Content-Type. An empty body counts as {}.
func (c *call) read(into any) error { return c.readFrom(c.r.Body, maxBodyBytes, into) }

func (c *call) readFrom(body io.Reader, limit int64, into any) error {
	data, err := c.readBytes(body, limit)
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	return rabbitmq.Decode(data, into)
}

var errBodyCutShort = fsm.Refuse(fsm.Invalid, "the body did not all arrive in time; send it again")

func (c *call) readBytes(body io.Reader, limit int64) ([]byte, error) {
	tooLarge := &failure{http.StatusRequestEntityTooLarge, "bad_request", fmt.Sprintf("the body is over the limit of %d bytes; send less", limit)}
	if c.r.ContentLength > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(http.MaxBytesReader(c.w, io.NopCloser(body), limit))
	if _, is := errors.AsType[*http.MaxBytesError](err); is {
		return nil, tooLarge
	} else if err != nil {
		return nil, errBodyCutShort
	}
	return data, nil
}

func (c *call) answer(status int) error {
	c.begun = true
	c.w.WriteHeader(status)
	return nil
}

func (c *call) respond(status int, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/json")
	_ = c.answer(status)
	_, err = c.Write(append(data, '\n'))
	return err
}

// send answers with an object, or with the columns of it that were asked for.
func (c *call) send(object any) error {
	data, err := c.columns().encode(object)
	if err != nil {
		return err
	}
	return c.respond(http.StatusOK, data)
}

// writeStep is how much of a response a client must take within patience.
const writeStep = 64 << 10

// Write lets a response take as long as its client keeps reading.
func (c *call) Write(data []byte) (written int, err error) {
	for c.begun = true; written < len(data) && err == nil; {
		_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(patience)) // The write fails too.
		if c.progress != nil {
			c.progress()
		}
		var n int
		n, err = c.w.Write(data[written:min(written+writeStep, len(data))])
		written += n
	}
	return written, err
}
