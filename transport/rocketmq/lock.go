package rocketmq

import "github.com/ferrymq/ferry/fsm"

type messageQueue struct {
	Topic  string `json:"topic"`
	Broker string `json:"brokerName"`
	Queue  uint32 `json:"queueId"`
}

// lock also unlocks. The offsets go first, so that the next owner starts from them.
func (c *connection) lock(r *request) error {
	body, err := decodeBody[struct {
		Group  string         `json:"consumerGroup"`
		Client string         `json:"clientId"`
		Queues []messageQueue `json:"mqSet"`
	}](r)
	if err != nil {
		return err
	}
	cmd := &fsm.LockPartitions{Group: body.Group, Client: body.Client, Release: r.code == unlockQueues}
	for _, q := range body.Queues {
		cmd.Partitions = append(cmd.Partitions, fsm.StreamPartition{Stream: q.Topic, Partition: q.Queue})
	}
	c.flushOffsets()
	return c.submit(r, cmd, func(result fsm.Result) (response, error) {
		for _, refusal := range result.Refusals {
			if cmd.Release && fsm.CodeOf(refusal.Err) == fsm.Forbidden { // A lock's response says it by leaving the queue out.
				return response{}, refusal.Err
			}
		}
		if result.Err != nil || cmd.Release {
			return done(result)
		}
		granted, refusals := []messageQueue{}, result.Refusals
		for i, q := range body.Queues {
			if len(refusals) > 0 && refusals[0].Index == i {
				refusals = refusals[1:]
			} else {
				granted = append(granted, q)
			}
		}
		return jsonResponse("lockOKMQSet", granted)
	})
}
