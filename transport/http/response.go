package http

import (
	"encoding/json"
	"net/http"
	"time"
)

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
