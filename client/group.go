package client

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Group is a handle to a consumer group, which shares a stream's partitions among its members and remembers how far
// they have got. Its first member creates it.
type Group struct {
	conn         *Conn
	stream, name string
}

// GroupInfo is a group's progress.
type GroupInfo struct {
	Stream  string `json:"stream"`
	Name    string `json:"name"`
	Members int    `json:"members"`
	// Lag counts the messages that are kept and not committed, whether or not the selector would pick them.
	Lag      int      `json:"lag"`
	Selector Selector `json:"selector,omitzero"`
	// Partitions has each at the index of its number. Lists of groups leave it out.
	Partitions []GroupPartition `json:"partitions,omitempty"`
}

// GroupPartition is a group's progress in one partition.
type GroupPartition struct {
	Partition int `json:"partition"`
	// Offset is the one to handle next.
	Offset uint64 `json:"offset"`
	Lag    int    `json:"lag"`
	// Member is the number of its owner, or 0.
	Member uint64 `json:"member"`
}

// Group returns a handle to one of the stream's groups, without checking that it exists.
func (s Stream) Group(name string) Group { return Group{s.queue.conn, s.Name(), name} }

// Groups lists the stream's groups by name.
func (s Stream) Groups(ctx context.Context) ([]GroupInfo, error) {
	response, err := call(ctx, s.queue.conn, readOnly, (*link).ListGroups, &api.ListGroupsRequest{Stream: s.Name()})
	return lists.Map(response.GetGroups(), groupFromAPI), err
}

// Groups lists the groups of all the virtual host's streams, by stream and name.
func (c *Conn) Groups(ctx context.Context) ([]GroupInfo, error) { return c.Stream("").Groups(ctx) }

// Name returns the group's name.
func (g Group) Name() string { return g.name }

// Info describes the group. It counts every message and commit that was stored before the call.
func (g Group) Info(ctx context.Context) (GroupInfo, error) {
	response, err := call(ctx, g.conn, readOnly, (*link).GetGroup, &api.GetGroupRequest{Stream: g.stream, Group: g.name})
	return groupFromAPI(response.GetGroup()), err
}

// Rewind moves the group's offsets, back or forward, in the partitions given or else in all. Running members finish
// the messages in hand, and carry on from there.
func (g Group) Rewind(ctx context.Context, to Start, partitions ...int) error {
	start, badStart := to.toAPI()
	chosen, badPartitions := partitionsToAPI(partitions)
	if err := cmp.Or(badStart, badPartitions); err != nil {
		return err
	}
	// A repeat would undo what members had done since the first attempt, or with FromNext skip more.
	_, err := call(ctx, g.conn, unrepeatable, (*link).RewindGroup, &api.RewindGroupRequest{Stream: g.stream, Group: g.name, To: start, Partitions: chosen})
	return err
}

// Delete forgets the group's offsets, or fails with [ErrConflict] while it has members. Deleting a missing group succeeds.
func (g Group) Delete(ctx context.Context) error {
	_, err := call(ctx, g.conn, idempotent, (*link).DeleteGroup, &api.DeleteGroupRequest{Stream: g.stream, Group: g.name})
	return err
}

// Consume makes the caller a member of the group until ctx ends, and passes it the messages of its share of the
// partitions, each partition's one at a time and in order. A new group starts at the first message, or at the [Start]
// that its first member gives. All members must have the same [Selector].
//
// If handler returns an error, it gets the same message again after a pause that grows or that [RetryAfter] sets,
// while other partitions go on. An error made by [Reject] skips the message. Offsets are committed in the
// background, so messages handled just before a crash or a reconnect may come again.
//
// When ctx ends, no handler starts, and those that are running finish. It returns nil once all that they handled is
// committed, and [ErrOutcomeUnknown] if that cannot be confirmed. It returns early if the stream is deleted,
// the permission is lost or the Conn ends. No handler is running when it returns.
func (g Group) Consume(ctx context.Context, handler RecordHandler, opts ...GroupOption) error {
	settings := &readSettings{consumeSettings: consumeSettings{concurrency: 1}}
	for _, opt := range opts {
		opt.applyToGroup(settings)
	}
	if settings.concurrency < 1 {
		return failf(ErrInvalid, "the concurrency is %d; give 1 or more", settings.concurrency)
	}
	start, badStart := settings.start.toAPI()
	selector, badSelector := selectorToAPI(settings.selectors)
	join := &api.Join{Stream: g.stream, Group: g.name, Start: start, Selector: selector, HandoverTimeout: durationpb.New(settings.handover)}
	if err := cmp.Or(settings.check(handler), badStart, badSelector, checkRequest(join)); err != nil {
		return err
	}

	began := time.Now()
	var unconfirmed error // Set from the loss of a member that handled messages until the next one starts.
	for first, _ := g.conn.currentLink(); ; {
		l, err := g.conn.await(ctx)
		if ctx.Err() != nil {
			return unconfirmed
		} else if err != nil {
			return err
		}
		if l != first {
			settings.start.since(began, start)
		}
		m := newMember(ctx, g.conn, settings, handler)
		if err := m.run(l, join); err == nil || !l.lostTo(err) {
			return err
		}
		if m.handled {
			unconfirmed = failf(ErrOutcomeUnknown, "lost %s before it confirmed the last commits (%v); their messages may come again",
				l.address, context.Cause(l.ctx))
		} else if m.joined {
			unconfirmed = nil
		}
	}
}

func groupFromAPI(g *api.Group) GroupInfo {
	info := GroupInfo{
		Stream: g.GetStream(), Name: g.GetName(), Members: int(g.GetMembers()), Lag: int(g.GetLag()), Selector: selectorFromAPI(g.GetSelector()),
	}
	for i, p := range g.GetPartitions() {
		info.Partitions = append(info.Partitions, GroupPartition{i, p.GetOffset(), int(p.GetLag()), p.GetMember()})
	}
	return info
}
