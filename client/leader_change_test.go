package client_test

import (
	"context"
	"crypto/rand"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

// features each set something up, change the leader once, and check that it held.
var features = map[string]func(*scene){
	"message TTL":            messagesExpireWhereTheyStand,
	"queue expiry":           unusedQueuesExpire,
	"length limits":          lengthLimitsHold,
	"alternate exchange":     alternateExchangeTakesTheRest,
	"dead letters":           deadLettersWaitForAFullTarget,
	"priorities":             higherPrioritiesComeFirst,
	"de-duplication":         repeatedIDsAreDropped,
	"live changes":           liveChangesAndPoliciesHold,
	"pause":                  pausedQueueStaysPaused,
	"selectors":              selectorsPick,
	"retry":                  retriesWaitAndThenPark,
	"node loss is not a try": nodeLossDoesNotCount,
	"consumer priority":      higherConsumerIsServedFirst,
	"exclusive consumer":     exclusiveConsumerKeepsOthersOut,
	"single active consumer": oneConsumerIsActive,
	"extension":              longHandlerKeepsItsMessage,
	"lease":                  extendedLeaseHolds,
	"order keys":             keysKeepTheirOrder,
	"request and reply":      requestsAreAnswered,
	"atomic commit":          transformIsExactlyOnce,
	"half-message batch":     halfMessagesAppearTogether,
	"scheduled":              scheduledMessagesCanBeChanged,
	"peek":                   peekPagesAndChangesNothing,
	"redrive":                redriveMovesEachOnce,
}

// The features run at once, so that they share one cluster and one fault. Every client starts on the node that goes.
func TestFeaturesAcrossALeaderChange(t *testing.T) {
	t.Parallel()
	for fault, strike := range map[string]func(*proctest.Cluster, int){"killed": (*proctest.Cluster).Kill, "stopped": (*proctest.Cluster).Stop} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			cluster := proctest.StartCluster(t, 3)
			leader := cluster.Leader()
			admin := dial(t, cluster.NodeURL(leader)).Admin()
			var arrived, finished sync.WaitGroup
			struck := make(chan struct{})
			arrived.Add(len(features))
			for name, feature := range features {
				arrive := sync.OnceFunc(arrived.Done)
				finished.Go(func() {
					defer arrive()
					t.Run(name, func(t *testing.T) {
						vhost := rand.Text()
						ok(t, admin.CreateVHost(bounded(t), vhost))
						conn := dial(t, urlFor(cluster.NodeURL(leader), "guest:guest", vhost))
						feature(&scene{T: t, ctx: bounded(t), conn: conn, arrive: arrive, everyone: &arrived, struck: struck})
					})
				})
			}
			defer finished.Wait()
			defer close(struck)
			arrived.Wait()
			strike(cluster, leader)
		})
	}
}

// A scene is one feature's test, with a virtual host of its own.
type scene struct {
	*testing.T
	ctx  context.Context
	conn *client.Conn

	arrive   func()
	everyone *sync.WaitGroup
	struck   <-chan struct{}
}

// changeLeader returns once the leader has gone, and the client has moved to another node.
func (s *scene) changeLeader() {
	s.Helper()
	s.arrive()
	receive(s.T, s.struck)
	ok(s.T, errOf(s.conn.Queues(s.ctx)))
}

// changeLeaderDuring runs work just as the leader goes, and passes it a function that says whether it has gone.
func (s *scene) changeLeaderDuring(work func(gone func() bool)) {
	s.Helper()
	s.arrive()
	s.everyone.Wait()
	work(func() bool {
		select {
		case <-s.struck:
			return true
		default:
			return false
		}
	})
	s.changeLeader()
}

func (s *scene) declare(name string, opts ...client.QueueOption) client.Queue {
	s.Helper()
	return declare(s.T, s.conn, name, opts...)
}

func (s *scene) publish(q client.Queue, body string, opts ...client.PublishOption) {
	s.Helper()
	ok(s.T, q.Publish(s.ctx, []byte(body), opts...))
}

// holds checks the bodies that wait in a queue, once there are enough of them.
func (s *scene) holds(q client.Queue, want ...string) {
	s.Helper()
	eventually(s.T, q.Name()+" has its messages", func() bool { return info(s.T, q).Ready >= len(want) })
	equal(s.T, bodiesOf(peek(s.T, q)), want)
}

func (s *scene) awaitConsumers(q client.Queue, n int) {
	s.Helper()
	eventually(s.T, "the consumers have subscribed again", func() bool { return info(s.T, q).Consumers == n })
}

func peek(t *testing.T, q client.Queue, opts ...client.PeekOption) (messages []*client.Peeked) {
	t.Helper()
	for message, err := range q.Peek(bounded(t), opts...) {
		ok(t, err)
		messages = append(messages, message)
	}
	return messages
}

func bodiesOf(messages []*client.Peeked) (bodies []string) {
	for _, message := range messages {
		bodies = append(bodies, string(message.Body))
	}
	return bodies
}

func texts(bodies [][]byte) (all []string) {
	for _, body := range bodies {
		all = append(all, string(body))
	}
	return all
}
