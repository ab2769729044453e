package fsm

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// Settle says what becomes of deliveries. Tags that are settled already are ignored, so it can be repeated.
type Settle struct {
	Consumer   ConsumerID
	Ack        []Tag         // Forgotten.
	Requeue    []Tag         // Failed, and back in their places: at once, unless the queue has a RetryDelay.
	Reject     []Tag         // Given up.
	Release    []Tag         // Back in their places, unmarked: no application saw them.
	Retry      []Tag         // Failed, and back in their places after a wait.
	RetryAfter time.Duration // That wait. Zero for the queue's back-off.
	Credit     Tag           // Raises that of a subscriber that has one.
}

func (cmd *Settle) lists() [5]*[]Tag {
	return [...]*[]Tag{&cmd.Ack, &cmd.Requeue, &cmd.Reject, &cmd.Release, &cmd.Retry}
}

func (cmd *Settle) tagCount() (count int) {
	for _, tags := range cmd.lists() {
		count += len(*tags)
	}
	return count
}

// Validate implements Command.
func (cmd *Settle) Validate() error {
	return cmp.Or(checkCount("number of tags", cmd.tagCount(), MaxPrefetch), checkDuration("wait before the retry", cmd.RetryAfter, MaxDelay))
}

func (cmd *Settle) code(c *wire.Coder) {
	wire.Uint(c, &cmd.Consumer)
	for _, tags := range cmd.lists() {
		codeTags(c, tags)
	}
	wire.Int(c, &cmd.RetryAfter)
	wire.Uint(c, &cmd.Credit)
}

// maxTagRun keeps a run's length to one byte, and bounds what a few bytes decode to.
const maxTagRun = 127

// codeTags codes runs of consecutive tags, each as its length and its first, and then a zero.
// So the acknowledgements of a wide fan-out add little to the log.
func codeTags(c *wire.Coder, tags *[]Tag) {
	for done := 0; ; {
		var length uint8
		var first Tag
		for rest := (*tags)[done:]; int(length) < min(len(rest), maxTagRun) && rest[length] == rest[0]+Tag(length); {
			first, length = rest[0], length+1
		}
		if wire.Uint(c, &length); length == 0 {
			return
		}
		if wire.Uint(c, &first); c.Reading() {
			*tags = slices.Grow(*tags, int(length))
			for i := range Tag(length) {
				*tags = append(*tags, first+i)
			}
		}
		done += int(length)
	}
}

// Split returns settlements that do the same between them, and are each within the limit on tags.
func (cmd *Settle) Split() []*Settle {
	if cmd.tagCount() <= MaxPrefetch {
		return []*Settle{cmd}
	}
	var parts []*Settle
	for i, tags := range cmd.lists() {
		for some := range slices.Chunk(*tags, MaxPrefetch) {
			part := &Settle{Consumer: cmd.Consumer, RetryAfter: cmd.RetryAfter, Credit: cmd.Credit}
			*part.lists()[i], parts = some, append(parts, part)
		}
	}
	return parts
}

// firstTag returns the first of the command's tags that is bad, if there is one.
func (cmd *Settle) firstTag(bad func(Tag) bool) (Tag, bool) {
	for _, tags := range cmd.lists() {
		for _, tag := range *tags {
			if bad(tag) {
				return tag, true
			}
		}
	}
	return 0, false
}

func (cmd *Settle) apply(c *call) error {
	holder, err := c.useConsumer(cmd.Consumer)
	if err != nil {
		return err
	}
	if tag, found := cmd.firstTag(func(tag Tag) bool { return tag == 0 || tag > holder.held.lastTag }); found {
		return Refuse(Invalid, "consumer %d has had no delivery with tag %d; settle only tags that it has received", holder.id, tag)
	}
	c.settle(holder, cmd)
	return nil
}

func (s *State) settle(holder *consumer, cmd *Settle) {
	q, before := holder.queue, holder.held.len()
	take := func(tag Tag) (item, bool) {
		it, held := holder.held.take(tag)
		if held {
			s.countUnacked(q, -1)
		}
		if tag == holder.probation.tag {
			holder.probation = probation{}
		}
		return it, held
	}
	for _, tag := range cmd.Ack {
		if it, held := take(tag); held {
			q.waiting.finish(it.key)
			s.storeIn(q, -sizeOf(it.ref))
		}
	}
	if acks := before - holder.held.len(); acks > 0 {
		s.count(q, acknowledged, uint64(acks))
		q.moved = s.now
	}
	for _, tag := range cmd.Requeue {
		if it, held := take(tag); held {
			it.crashes = 0 // Its consumer survived it.
			s.fail(q, &it, q.requeueDelay(&it))
		}
	}
	for _, tag := range cmd.Retry {
		if it, held := take(tag); held {
			it.crashes = 0
			s.fail(q, &it, cmp.Or(cmd.RetryAfter, q.backOff(&it)))
		}
	}
	for _, tag := range cmd.Reject {
		if it, held := take(tag); held {
			it.redeliveries++ // It may be parked, and come back.
			q.waiting.finish(it.key)
			s.giveUp(q, it, message.Rejected)
			q.moved = s.now
		}
	}
	for _, tag := range cmd.Release {
		if it, held := take(tag); held {
			q.waiting.putBack(&it)
		}
	}
	if holder.credit != 0 {
		holder.credit = max(holder.credit, cmd.Credit)
	}
	s.charge(holder.share, holder.held.len()-before)
	q.turns.update(holder)
	s.touch(q)
	if !holder.subscribed && holder.held.len() == 0 {
		s.removeConsumer(holder, errUnsubscribed)
	}
}
