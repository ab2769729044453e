package main

import (
	"os"
	"unicode/utf8"

	"github.com/ferrymq/ferry/client"
)

// messageWriter returns a function that puts one message on standard output, unbuffered, so that it is written
// before it is acknowledged. On failure, that function says whether part of the message got out.
func (c *cli) messageWriter() func(*client.Message) (begun bool, err error) {
	return lineWriter(c, func(message *client.Message) []byte { return message.Body }, newMessageJSON)
}

// lineWriter is messageWriter for anything that has a body and a form in JSON.
func lineWriter[M, JSON any](c *cli, body func(M) []byte, asJSON func(M) JSON) func(M) (begun bool, err error) {
	terminal := isTerminal(os.Stdout)
	var line []byte
	return func(message M) (begun bool, err error) {
		switch {
		case c.json:
			if line, err = jsonLine(asJSON(message)); err != nil {
				return false, err
			}
		case terminal:
			line = append([]byte(printable(string(body(message)))), '\n')
		default:
			line = append(append(line[:0], body(message)...), '\n')
		}
		n, err := os.Stdout.Write(line)
		return n > 0, err
	}
}

// messageJSON has either body, or body_base64 for what is not UTF-8. Its Body hides the message's own.
type messageJSON struct {
	Body       *string `json:"body,omitempty"`
	BodyBase64 []byte  `json:"body_base64,omitempty"`
	*client.Message
}

func newMessageJSON(message *client.Message) messageJSON {
	if utf8.Valid(message.Body) {
		return messageJSON{Body: new(string(message.Body)), Message: message}
	}
	return messageJSON{BodyBase64: message.Body, Message: message}
}
