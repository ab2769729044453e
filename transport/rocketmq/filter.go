package rocketmq

import (
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/routing"
)

const (
	// A pull can overtake the heartbeat with its subscription, and a client that is refused pauses for seconds.
	subscriptionWait = 2 * time.Second
	subscriptionPoll = 10 * time.Millisecond
	// maxCompiledBytes bounds the text of the filters that a connection keeps compiled.
	maxCompiledBytes = 1 << 20
)

type subscription struct {
	Topic      string `json:"topic"`
	Expression string `json:"subString"`
	Type       string `json:"expressionType"`
	Version    int64  `json:"subVersion"`
}

func (s *subscription) selector() routing.Selector {
	switch {
	case s.Type != "" && s.Type != "TAG":
		return routing.Selector{SQL: s.Expression}
	case s.Expression == "*":
		return routing.Selector{}
	case !strings.Contains(strings.ReplaceAll(s.Expression, "||", ""), "|"):
		return routing.Selector{Tags: s.Expression}
	}
	// To RocketMQ a lone bar is part of a tag, which Ferry's tag lists cannot say.
	tags := strings.Split(strings.ReplaceAll(s.Expression, "'", "''"), "||")
	for i := range tags {
		tags[i] = strings.TrimSpace(tags[i])
	}
	return routing.Selector{SQL: "TAGS IN ('" + strings.Join(tags, "', '") + "')"}
}

// filters are what a connection's pulls pick their messages by.
type filters struct {
	mu            sync.Mutex
	subscriptions map[fsm.GroupName]fsm.Subscription // From its last heartbeat.
	compiled      map[routing.Selector]*routing.Filter
	compiledBytes int
}

func (f *filters) subscribe(groups []fsm.Enrolment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscriptions = map[fsm.GroupName]fsm.Subscription{}
	for _, e := range groups {
		for _, sub := range e.Subscriptions {
			f.subscriptions[fsm.GroupName{Stream: sub.Stream, Group: e.Group}] = sub
		}
	}
}

func (f *filters) subscription(name fsm.GroupName) (fsm.Subscription, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	sub, found := f.subscriptions[name]
	return sub, found
}

func (f *filters) compile(selector routing.Selector) (*routing.Filter, error) {
	if selector == (routing.Selector{}) {
		return nil, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if filter, found := f.compiled[selector]; found {
		return filter, nil
	}
	filter, err := selector.Compile()
	if err != nil {
		return nil, refuse(badSubscription, "%v", err)
	}
	size := len(selector.Tags) + len(selector.SQL)
	if f.compiledBytes += size; f.compiled == nil || f.compiledBytes > maxCompiledBytes {
		f.compiled, f.compiledBytes = map[routing.Selector]*routing.Filter{}, size
	}
	f.compiled[selector] = filter
	return filter, nil
}

// filterFor takes the pull's own subscription, or else the one from its client's heartbeat, which may have gone only to
// other nodes. Guessing would skip messages, so with none the pull is refused.
func (c *connection) filterFor(p *pull) (*routing.Filter, error) {
	if p.own != nil && !p.fromGo {
		return c.filters.compile(p.own.selector())
	}
	name := fsm.GroupName{Stream: p.Stream, Group: p.group}
	for deadline := time.Now().Add(subscriptionWait); ; time.Sleep(subscriptionPoll) {
		known, found := c.filters.subscription(name)
		var err error
		if !found || int64(known.Version) < p.version {
			known.Selector, err = node.Glance(c.session, func(state *fsm.State) (routing.Selector, error) {
				return state.Selector(c.caller, name, uint64(p.version))
			})
		}
		switch {
		case p.own != nil && known.Selector.SQL == p.own.Expression: // Go's push consumer calls its SQL a tag list.
			return c.filters.compile(routing.Selector{SQL: p.own.Expression})
		case p.own != nil:
			return c.filters.compile(p.own.selector())
		case err == nil:
			return c.filters.compile(known.Selector)
		case fsm.CodeOf(err) != fsm.NotFound:
			return nil, err
		case time.Now().Before(deadline) && c.ctx.Err() == nil:
		case found:
			return nil, refuse(staleSubscription, "the consumer's subscription is newer than its last heartbeat; it goes on after the next")
		default:
			return nil, refuse(unknownSubscription, "%v", err)
		}
	}
}

func (c *connection) checkFilter(r *request) error {
	body, err := decodeBody[struct {
		Subscription subscription `json:"subscriptionData"`
	}](r)
	if err == nil {
		_, err = c.filters.compile(body.Subscription.selector())
	}
	if err != nil {
		return err
	}
	return c.answer(r, response{})
}
