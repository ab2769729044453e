package fsm

import (
	"reflect"

	"github.com/ferrymq/ferry/wire"
)

// A Command is one request to the state machine.
type Command interface {
	// Validate refuses a malformed or oversized command. It runs before the log, never on replay,
	// so limits can change between versions. Even so, no command may make apply panic.
	Validate() error
	code(*wire.Coder)
	// apply changes the state and fills in the call's Result, or returns a refusal and changes nothing.
	apply(*call) error
}

// A Caller is whom a front door acts for. The zero Caller is the node itself.
type Caller struct {
	User       string
	VHost      string
	Connection ConnectionID // Zero if the call stands alone.
}

func (caller *Caller) code(c *wire.Coder) {
	wire.View(c, &caller.User)
	wire.View(c, &caller.VHost)
	wire.Uint(c, &caller.Connection)
}

// A call is one command being applied.
type call struct {
	*State
	Result
	entry   Entry
	session *session
	caller  Caller
	identity
}

func (c *call) identify(audience audience) (err error) {
	c.identity, err = c.State.identify(c.caller, audience)
	return err
}

// kind is a command's stored number: its place in kinds.
type kind uint8

type kindInfo struct {
	make     func() Command
	audience audience
	since    Version // The version that brought it. Zero for the first.
}

func command[T any, P interface {
	*T
	Command
}](audience audience) kindInfo {
	return kindInfo{make: func() Command { return P(new(T)) }, audience: audience}
}

// kinds lists every command with who may send it. Add only at the end, and set since on what a new version brings.
var kinds = []kindInfo{
	command[Barrier](nodes),
	command[Announce](nodes),
	command[Initialize](nodes),
	command[EndSession](nodes),
	command[Release](nodes),
	command[Disconnect](nodes),
	command[Unsubscribe](nodes),
	command[Unwatch](nodes),

	command[Connect](users),
	command[UpdateUser](users),

	command[CreateVHost](administrators),
	command[DeleteVHost](administrators),
	command[CreateUser](administrators),
	command[DeleteUser](administrators),
	command[Grant](administrators),
	command[Revoke](administrators),
	command[RetryParked](vhostAdministrators),
	command[DiscardParked](vhostAdministrators),

	command[DeclareExchange](vhostUsers),
	command[DeleteExchange](vhostUsers),
	command[DeclareQueue](vhostUsers),
	command[PurgeQueue](vhostUsers),
	command[DeleteQueue](vhostUsers),
	command[Bind](vhostUsers),
	command[Unbind](vhostUsers),
	command[Publish](vhostUsers),
	command[Subscribe](vhostUsers),
	command[StopConsumer](vhostUsers),
	command[Get](vhostUsers),
	command[Settle](vhostUsers),
	command[Prepare](vhostUsers),
	command[Decide](vhostUsers),
	command[Postpone](vhostUsers),
	command[Watch](vhostUsers),

	command[ForwardDeadLetters](nodes),
	command[SetPolicy](policymakers),
	command[DeletePolicy](policymakers),
	command[UpdateQueue](vhostUsers),
	command[PauseQueue](vhostUsers),
	command[Extend](vhostUsers),
	command[Redrive](vhostUsers),
	command[Reschedule](vhostUsers),

	command[DeclareStream](vhostUsers),
	command[JoinGroup](vhostUsers),
	command[LeaveGroup](nodes),
	command[CommitOffsets](vhostUsers),
	command[RewindGroup](vhostUsers),
	command[DeleteGroup](vhostUsers),
	command[Reminded](nodes),
	command[CheckQueue](vhostUsers),
	command[LimitShare](users),
	command[SetAlarm](nodes),
	command[CreateAccessKey](administrators),
	command[DeleteAccessKey](administrators),
	command[SetQuota](administrators),
	command[SetStanding](nodes),
	command[ForgetNode](nodes),
	command[Finalize](nodes),
	command[AskDigests](administrators),
	command[TellDigest](nodes),
	command[DeclareTopic](vhostUsers),
	command[Append](vhostUsers),
	command[Enrol](vhostUsers),
	command[Tell](vhostUsers),
	command[StoreOffsets](vhostUsers),
	command[StartGroup](vhostUsers),
	command[LockPartitions](vhostUsers),
	command[LimitUnacked](nodes),
	command[ParkLost](nodes),
	command[CloseConnections](users),
	command[PutUser](administrators),
	command[PutVHost](administrators),
	command[GrantTopic](administrators),
	command[ClearTopic](administrators),
	command[SetLimit](administrators),
	command[CountChannels](users),
	command[SendAway](nodes),
	command[SetClusterName](administrators),
	command[Import](administrators),
	command[Preload](nodes),
	command[MoveIn](vhostAdministrators),
}

var kindsByType = func() map[reflect.Type]kind {
	byType := map[reflect.Type]kind{}
	for i, info := range kinds {
		byType[reflect.TypeOf(info.make())] = kind(i)
	}
	return byType
}()

func kindOf(cmd Command) kind {
	kind, listed := kindsByType[reflect.TypeOf(cmd)]
	if !listed {
		panic("fsm: command is not listed in kinds: " + reflect.TypeOf(cmd).String())
	}
	return kind
}

// alwaysValid is embedded in commands that have nothing to validate.
type alwaysValid struct{}

func (alwaysValid) Validate() error { return nil }

// Barrier changes nothing. Once it is answered, the node's state has all that was confirmed before it was sent.
type Barrier struct{ alwaysValid }

func (*Barrier) code(*wire.Coder)  {}
func (*Barrier) apply(*call) error { return nil }
