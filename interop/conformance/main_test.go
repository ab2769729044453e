// Package conformance checks that a broker treats AMQP 0-9-1 clients as RabbitMQ 4.2.5 does.
package conformance

import (
	"testing"

	"github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestMain(m *testing.M) { amqptest.Main(m) }
