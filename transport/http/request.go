package http

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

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

// readFlag takes a bare name in the query for true. It refuses an unclear value, rather than delete without a condition.
func (c *call) readFlag(name string, into *bool) (err error) {
	values, given := c.r.URL.Query()[name]
	if !given {
		return nil
	}
	if *into, err = strconv.ParseBool(cmp.Or(values[0], "true")); err != nil {
		return fsm.Refuse(fsm.Invalid, "%s is %.64q; give true or false", name, values[0])
	}
	return nil
}
