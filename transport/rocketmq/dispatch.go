package rocketmq

import "github.com/ferrymq/ferry/internal/secure"

// A handler answers its request, now or later, unless it returns an error.
type handler func(*connection, *request) error

func handlerFor(a asker) handler {
	switch {
	case a.isSend():
		return (*connection).send
	case a.isPull():
		return (*connection).pull
	}
	return rareHandlers[a.code]
}

var rareHandlers = map[requestCode]handler{
	getRoute: (*connection).route, getCluster: (*connection).cluster,
	createTopic: (*connection).createTopic, deleteTopic: (*connection).deleteTopic, deleteRoute: (*connection).deleteTopic,
	listTopics: (*connection).listTopics, updateBrokerConfig: (*connection).updateConfig,
	heartbeat: (*connection).heartbeat, unregisterClient: (*connection).unregister, listConsumers: (*connection).listConsumers,
	checkClientConfig: (*connection).checkFilter, lockQueues: (*connection).lock, unlockQueues: (*connection).lock,
	queryOffset: (*connection).queryOffset, updateOffset: (*connection).updateOffset, searchOffset: (*connection).describeQueue,
	getMaxOffset: (*connection).describeQueue, getMinOffset: (*connection).describeQueue, getEarliestTime: (*connection).describeQueue,
	sendBack: (*connection).sendBack, endTransaction: (*connection).endTransaction,
	sendReply: (*connection).reply, sendReplyV2: (*connection).reply,
	viewMessage: (*connection).viewMessage, queryMessage: (*connection).queryMessage,
}

func (c *connection) dispatch(r *request) error {
	if err := secure.Refusal(c.socket); err != nil {
		return err
	}
	handle := handlerFor(r.asker)
	if handle == nil {
		return refuse(unsupported, "Ferry does not support request code %d; its guide to RocketMQ lists the differences", r.code)
	}
	if r.code != getRoute { // Go's client signs none of those.
		if err := c.admit(r); err != nil {
			return err
		}
	}
	return handle(c, r)
}
