package amqp

import (
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// This file takes the messages that `ferry migrate` moves in. Only an administrator's commit succeeds, so they may keep any user id.

var errMixedMove = fault(preconditionFailed, "%s takes transactions that publish for one queue and do nothing else; see `ferry migrate`", rabbitmq.MovingExchange)

func (ch *channel) stageMoved(m *message.Message) error {
	tx := ch.transaction
	if tx == nil || m.Key == "" || tx.messages != nil && tx.into != m.Key {
		return errMixedMove
	}
	if tx.into == "" {
		tx.into = strings.Clone(m.Key)
	}
	if err := rabbitmq.TakeMoved(m); err != nil {
		return err
	}
	return ch.stagePublish(m, fsm.Schedule{})
}

func (ch *channel) commitMoved(tx transaction) error {
	if len(tx.settlements) > 0 {
		return errMixedMove
	}
	if err := ch.flush(); err != nil {
		return err
	}
	cmd := &fsm.MoveIn{Queue: tx.into, Messages: make([]fsm.Carried, len(tx.messages.publishings))}
	for i := range cmd.Messages {
		cmd.Messages[i] = tx.messages.publishings[i].Carried
	}
	return ch.submitMessages(tx.messages, cmd, func(result fsm.Result) {
		if result.Err != nil {
			ch.fail(result.Err, txCommit)
		} else {
			ch.sendMethod(txCommitOK, nil)
		}
	})
}
