package fsm

import (
	"container/list"

	"github.com/ferrymq/ferry/wire"
)

// A watcher is a live producer that can be asked how its group's transactions ended.
type watcher struct {
	id         ConsumerID
	vhost      *vhost
	group      string
	connection *connection
	turn       *list.Element // Its place in its group.
}

// Watch makes the caller's connection a watcher of a group, and answers with its id as Consumer.
type Watch struct{ Group string }

// Validate implements Command.
func (cmd *Watch) Validate() error { return checkName("producer group", cmd.Group) }

func (cmd *Watch) code(c *wire.Coder) { wire.String(c, &cmd.Group) }

func (cmd *Watch) apply(c *call) error {
	if err := c.needLocalConnection(); err != nil {
		return err
	}
	if c.vhost.watchers[cmd.Group] == nil {
		for _, t := range c.vhost.transactions {
			if t.group == cmd.Group && t.nextCheck == 0 {
				c.scheduleCheck(t, c.latest)
			}
		}
	}
	c.Consumer = ConsumerID(c.newID())
	c.addWatcher(c.vhost, &watcher{id: c.Consumer, group: cmd.Group, connection: c.connection})
	return nil
}

func (s *State) addWatcher(v *vhost, w *watcher) {
	w.vhost, s.watchers[w.id] = v, w
	put(&w.connection.watchers, w.id, w)
	if v.watchers[w.group] == nil {
		put(&v.watchers, w.group, list.New())
	}
	w.turn = v.watchers[w.group].PushBack(w)
}

// Unwatch ends a watcher.
type Unwatch struct {
	alwaysValid
	Watcher ConsumerID
}

func (cmd *Unwatch) code(c *wire.Coder) { wire.Uint(c, &cmd.Watcher) }

func (cmd *Unwatch) apply(c *call) error {
	if w := c.watchers[cmd.Watcher]; w != nil {
		c.endWatcher(w, errUnsubscribed)
	}
	return nil
}

func (s *State) endWatcher(w *watcher, reason error) {
	group := w.vhost.watchers[w.group]
	if group.Remove(w.turn); group.Len() == 0 {
		delete(w.vhost.watchers, w.group)
	}
	delete(s.watchers, w.id)
	delete(w.connection.watchers, w.id)
	s.effects.Stops = append(s.effects.Stops, ConsumerStop{w.id, reason})
}

// scheduleCheck moves a transaction's timer. Zero removes it.
func (s *State) scheduleCheck(t *transaction, at Time) { s.setTimer(&t.nextCheck, at, t.number, t) }

// fire asks the group's next watcher about the transaction. The check does not count until it is answered.
func (t *transaction) fire(s *State) {
	group := t.vhost.watchers[t.group]
	if group == nil {
		s.scheduleCheck(t, 0)
		return
	}
	s.scheduleCheck(t, s.latest.add(max(t.gap, minUnansweredGap)))
	for turn := group.Front(); turn != nil; turn = turn.Next() {
		if w := turn.Value.(*watcher); w.connection.user.mayDecide(t) {
			group.MoveToBack(turn)
			t.asked = true
			s.effects.Checks = append(s.effects.Checks, Check{w.id, t.info(), t.halves[0].ref})
			return
		}
	}
}

// Postpone answers a check with "not known yet". That counts the check, and doubles the gap to the next.
type Postpone struct{ ID string }

// Validate implements Command.
func (cmd *Postpone) Validate() error { return checkName("transaction id", cmd.ID) }

func (cmd *Postpone) code(c *wire.Coder) { wire.String(c, &cmd.ID) }

func (cmd *Postpone) apply(c *call) error {
	t, err := c.useTransaction(cmd.ID)
	if t != nil && t.asked {
		t.asked = false
		t.checks++
		t.gap = max(t.gap, min(2*t.gap, maxCheckGap))
		c.scheduleCheck(t, c.latest.add(t.gap))
	}
	return err
}

func (a *archive) watchers(v *vhost) {
	var ordered []*watcher
	for _, group := range inOrder(v.watchers) {
		for turn := group.Front(); turn != nil; turn = turn.Next() {
			ordered = append(ordered, turn.Value.(*watcher))
		}
	}
	codeAll(a, ordered, func(w *watcher) {
		wire.Uint(a.Coder, &w.id)
		wire.String(a.Coder, &w.group)
		a.linkConnection(&w.connection)
	}, func(w *watcher) { a.state.addWatcher(v, w) })
}
