package fsm

import (
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// ParkedInfo describes a message that fell due or was committed when no queue would receive it.
// It is kept until an operator retries or discards it.
type ParkedInfo struct {
	Ref   message.Ref
	Since Time
}

type parked struct {
	ParkedInfo
	vhost vhostID
}

func (p parked) before(other parked) bool {
	return p.vhost < other.vhost || p.vhost == other.vhost && p.Ref.Compare(other.Ref) < 0
}

func (p *parked) code(c *wire.Coder) {
	codeRef(c, &p.Ref)
	wire.Int(c, &p.Since)
	wire.Uint(c, &p.vhost)
}

func (s *State) park(v *vhost, ref message.Ref) {
	s.parked.ReplaceOrInsert(parked{ParkedInfo{ref, s.now}, v.id})
	v.parked++
}

// ListParked lists a page of a virtual host's parked messages, in the order published.
func (s *State) ListParked(caller Caller, after message.Ref) ([]ParkedInfo, error) {
	id, err := s.identify(caller, vhostAdministrators)
	if err != nil {
		return nil, err
	}
	var page []ParkedInfo
	after.Offset++
	s.parked.AscendRange(parked{ParkedInfo{Ref: after}, id.vhost.id}, parked{vhost: id.vhost.id + 1}, func(p parked) bool {
		page = append(page, p.ParkedInfo)
		return len(page) < PageSize
	})
	return page, nil
}

// ParkedRefs chooses parked messages for a command, which answers with the Count of those that it found.
type ParkedRefs struct{ Refs []message.Ref }

// Validate implements Command.
func (p *ParkedRefs) Validate() error { return checkCount("number of ids", len(p.Refs), PageSize) }

func (p *ParkedRefs) code(c *wire.Coder) { wire.List(c, &p.Refs, codeRef) }

func (p *ParkedRefs) unpark(c *call, then func(message.Ref)) {
	for _, ref := range p.Refs {
		if found, ok := c.parked.Delete(parked{ParkedInfo{Ref: ref}, c.vhost.id}); ok {
			c.vhost.parked--
			c.Count++
			then(found.Ref)
		}
	}
}

// RetryParked makes parked messages due now.
type RetryParked struct{ ParkedRefs }

func (cmd *RetryParked) apply(c *call) error {
	cmd.unpark(c, func(ref message.Ref) { c.delay(c.vhost, c.now, ref, false) })
	return nil
}

// DiscardParked discards parked messages.
type DiscardParked struct{ ParkedRefs }

func (cmd *DiscardParked) apply(c *call) error {
	cmd.unpark(c, func(message.Ref) { c.vhost.discarded[discardParked]++ })
	return nil
}
