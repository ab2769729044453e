package fsm

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/wire"
)

// A UserTag is any text. These five have RabbitMQ's meanings.
type UserTag string

// Administrator includes the other three, and each includes Management.
const (
	Administrator UserTag = "administrator" // Manages users, virtual hosts and the cluster.
	Monitoring    UserTag = "monitoring"    // Sees every virtual host, connection and node, but no message.
	Policymaker   UserTag = "policymaker"   // Manages the policies of their own virtual hosts.
	Management    UserTag = "management"    // May use the HTTP API and the console.
)

// Impersonator lets a user publish with anyone's user id. It includes no other tag, and none includes it.
const Impersonator UserTag = "impersonator"

// UserTags are kept in the order given.
type UserTags []UserTag

// Grants reports whether one of the tags is the one wanted, or includes it.
func (tags UserTags) Grants(wanted UserTag) bool {
	return slices.ContainsFunc(tags, func(tag UserTag) bool {
		return tag == wanted || tag == Administrator && wanted != Impersonator || wanted == Management && (tag == Monitoring || tag == Policymaker)
	})
}

func checkTags[T ~string](tags []T) error {
	err := checkCount("number of tags", len(tags), maxTags)
	for _, tag := range tags {
		err = cmp.Or(err, checkName("tag", string(tag)))
	}
	return err
}

// code spends one bit of the count on a leading Administrator, which is all that most tagged users have.
func (tags *UserTags) code(c *wire.Coder) {
	if c.Reading() {
		var head uint32
		if wire.Uint(c, &head); head%2 == 1 {
			*tags = UserTags{Administrator}
		}
		for ; head > 1 && c.More(); head -= 2 {
			*tags = append(*tags, "")
			wire.String(c, &(*tags)[len(*tags)-1])
		}
		return
	}
	rest, head := *tags, uint32(2*len(*tags))
	if len(rest) > 0 && rest[0] == Administrator {
		rest, head = rest[1:], head-1
	}
	wire.Uint(c, &head)
	for i := range rest {
		wire.String(c, &rest[i])
	}
}

func (u *user) is(tag UserTag) bool { return u.tags.Grants(tag) }

func (id identity) needTag(tag UserTag) error {
	switch {
	case id.user.is(tag):
		return nil
	case tag == Administrator:
		return Refuse(Forbidden, "user %q is not an administrator; log in as one", id.user.name)
	}
	return Refuse(Forbidden, "user %q lacks the tag %s; an administrator can give it with `ferry user tags`", id.user.name, tag)
}

// CheckTag refuses a caller who has no tag that grants the one given.
func (s *State) CheckTag(caller Caller, tag UserTag) error {
	id, err := s.identify(caller, users)
	if err != nil {
		return err
	}
	return id.needTag(tag)
}
