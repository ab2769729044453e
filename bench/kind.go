package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/load"
)

// A kind is the sort of queue and message that a workload uses. The zero one is a plain queue with bare messages.
// Only one of its headers, priorities, delay and filter is set.
type kind struct {
	headers    map[string]string
	priorities int
	delay      time.Duration
	stream     bool
	filtered   bool // The stream's reader wants a tenth of it.
}

func manyHeaders(count, bytesEach int) map[string]string {
	headers := map[string]string{}
	for i := range count {
		headers[fmt.Sprint("header-", i)] = strings.Repeat("x", bytesEach)
	}
	return headers
}

// priority is that of a publisher's message, by its number.
func (k kind) priority(number int) uint8 { return uint8(number % max(k.priorities, 1)) }

// Each message of a filtered stream has a label, in the header that RabbitMQ filters by.
// The wanted ones come in runs, since RabbitMQ can skip only whole chunks.
const (
	labelHeader      = "x-stream-filter-value"
	wanted, unwanted = "wanted", "unwanted"
	onlyWanted       = `"` + labelHeader + `" = '` + wanted + `'`
	wantedRun        = 50
)

// label is that of a publisher's message, by its number.
func label(number int) string {
	if number/wantedRun%10 == 9 {
		return wanted
	}
	return unwanted
}

// diluted publishes a filtered stream's unwanted messages, so that the workload sees and counts only the wanted ones.
type diluted struct{ load.Broker }

func (d diluted) Publisher(ctx context.Context, layout load.Layout, number int) (load.Publisher, error) {
	publisher, err := d.Broker.Publisher(ctx, layout, number)
	return &dilutedPublisher{Publisher: publisher}, err
}

type dilutedPublisher struct {
	load.Publisher
	sent int
}

func (p *dilutedPublisher) Publish(ctx context.Context, queue string, body []byte) (load.Confirmation, error) {
	var all confirmations
	for last := unwanted; last != wanted; p.sent++ {
		confirmation, err := p.Publisher.Publish(ctx, queue, body)
		if err != nil {
			return nil, err
		}
		all, last = append(all, confirmation), label(p.sent)
	}
	return all, nil
}

type confirmations []load.Confirmation

func (all confirmations) Wait(ctx context.Context) (err error) {
	for i := 0; i < len(all) && err == nil; i++ {
		err = all[i].Wait(ctx)
	}
	return err
}
