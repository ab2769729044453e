package rocketmq

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// sendBack stores a copy of a message that a consumer has failed to handle, among its group's retries or dead letters.
func (c *connection) sendBack(r *request) error {
	locator := fsm.Locator(r.natural("offset", 64))
	failure := fsm.Failure{Group: r.name("group"), MaxRetries: r.integer("maxReconsumeTimes", defaultMaxRetries), Level: r.long("delayLevel")}
	if r.err != nil {
		return r.err
	}
	failed, err := c.locate(locator)
	if err != nil {
		return err
	}
	m, err := failed.Message.Decode()
	if err != nil {
		return err
	}
	born := readBirth(m.Birth)
	failure.Retries = born.retries
	next, delay := failure.Next()
	if _, err := c.useTopic(next, 1); err != nil {
		return err
	}
	// These go first, so that they are the last to be left out of properties that do not all fit.
	for _, note := range []field{
		{originProperty, string(appendOffsetID(nil, c.storeHost, locator))}, {retryTopicProperty, failed.topic}, {uniqueKeyProperty, m.ID},
	} {
		if note.value != "" && property(m.Headers, note.name) == "" {
			m.Headers = slices.Insert(m.Headers, 0, textHeader(note.name, note.value))
		}
	}
	born.retries++
	m.Exchange, m.Key, m.Birth = "", next, string(born.append(nil))
	m.Handling = message.Handling{OrderKey: m.OrderKey, Partition: 1} // With its id, it could be taken for a duplicate.
	return c.addSend(r.asker, 0, func(b *batch) error {
		b.add(&m, fsm.Schedule{Delay: delay})
		return nil
	})
}
