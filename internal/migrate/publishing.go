package migrate

import (
	"errors"
	"maps"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// publishingOf notes in two headers where a delivery came from, unless a rescue has done so.
func publishingOf(d amqp.Delivery) amqp.Publishing {
	headers := make(amqp.Table, len(d.Headers)+2)
	maps.Copy(headers, d.Headers)
	_, hasExchange := headers[rabbitmq.MovedExchangeHeader].(string)
	if _, hasKey := headers[rabbitmq.MovedKeyHeader].(string); !hasExchange || !hasKey || d.Exchange != "" {
		headers[rabbitmq.MovedExchangeHeader], headers[rabbitmq.MovedKeyHeader] = d.Exchange, d.RoutingKey
	}
	return amqp.Publishing{
		Headers: headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
}

var errOverFrame = errors.New("its headers are too large for an AMQP frame; consume that message from RabbitMQ")

// checkFrame refuses a message for which the broker would end the connection, and so leave other queues' commits in doubt.
func (ch *channel) checkFrame(p amqp.Publishing) error {
	const frame, contentHeader, numbers = 8, 14, 10
	size := frame + contentHeader + numbers + encodedSize(p.Headers)
	for _, text := range [...]string{p.ContentType, p.ContentEncoding, p.CorrelationId, p.ReplyTo, p.Expiration, p.MessageId, p.Type, p.UserId, p.AppId} {
		if text != "" {
			size += 1 + len(text)
		}
	}
	if ch.frameBytes > 0 && size > ch.frameBytes {
		return errOverFrame
	}
	return nil
}

// encodedSize is that of a table's value, without the byte for its type.
func encodedSize(value any) int {
	size := 4
	switch value := value.(type) {
	case nil:
		return 0
	case bool, int8, uint8:
		return 1
	case int16, uint16:
		return 2
	case int64, float64, time.Time:
		return 8
	case amqp.Decimal:
		return 5
	case string:
		size += len(value)
	case []byte:
		size += len(value)
	case []any:
		for _, item := range value {
			size += 1 + encodedSize(item)
		}
	case amqp.Table:
		for name, item := range value {
			size += 1 + len(name) + 1 + encodedSize(item)
		}
	}
	return size
}
