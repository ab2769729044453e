package fsm

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
	"github.com/ferrymq/ferry/wire"
)

// TopicPermissions narrow a user's Permissions on one topic exchange. Write is a regular expression on the keys of
// messages, and Read on those of bindings. In both, {username} and {vhost} stand for those names.
type TopicPermissions struct {
	VHost, Exchange string
	Write, Read     string
}

func (p *TopicPermissions) code(c *wire.Coder) {
	wire.String(c, &p.VHost)
	wire.String(c, &p.Exchange)
	wire.String(c, &p.Write)
	wire.String(c, &p.Read)
}

// expand quotes the names, so that a user called ".*" gains nothing by it.
func (p *TopicPermissions) expand(pattern, user string) string {
	return strings.NewReplacer("{username}", regexp.QuoteMeta(user), "{vhost}", regexp.QuoteMeta(p.VHost)).Replace(pattern)
}

type exchangeName struct{ vhost, name string }

// A topicGrant is TopicPermissions, compiled.
type topicGrant struct {
	TopicPermissions
	compiled patterns
}

func (u *user) setTopicGrant(p TopicPermissions) {
	compiled := compilePatterns([...]string{write: p.expand(p.Write, u.name), read: p.expand(p.Read, u.name)})
	put(&u.topics, exchangeName{p.VHost, p.Exchange}, &topicGrant{p, compiled})
}

// topicGrant returns nil unless the user's keys are restricted on an exchange, which need not exist yet.
func (u *user) topicGrant(v *vhost, exchange string) *topicGrant {
	g := u.topics[exchangeName{v.name, exchange}]
	if g == nil || v.exchanges[exchange] != nil && v.exchanges[exchange].Type != routing.Topic {
		return nil
	}
	return g
}

func (g *topicGrant) need(u *user, right right, key string) error {
	if g == nil || g.compiled.match(right, key) {
		return nil
	}
	return Refuse(Forbidden, "%s access to topic %q in exchange %q in virtual host %q refused for user %q; "+
		"an administrator can give it with `ferry user grant-topic`", rightNames[right], key, g.Exchange, g.VHost, u.name)
}

// needKeys checks all of a message's keys, those of CC and BCC too.
func (g *topicGrant) needKeys(u *user, right right, e *message.Envelope) error {
	err := g.need(u, right, e.Key)
	for key := range e.Copies.Keys() {
		if err == nil {
			err = g.need(u, right, key)
		}
	}
	return err
}

var matchAll = []string{".*", "^.*", ".*$", "^.*$"}

// mayFeed refuses to lead messages into an exchange whatever their keys, unless the caller could publish any key there.
func (id identity) mayFeed(exchange string) error {
	if g := id.user.topicGrant(id.vhost, exchange); g != nil && !slices.Contains(matchAll, g.Write) {
		return Refuse(Forbidden, "user %q may publish only some keys to exchange %q, and this would lead messages with any key there; "+
			"have a user without that restriction set it up", id.user.name, exchange)
	}
	return nil
}

// mayFeedBy is mayFeed for the exchanges that a resolved configuration sends messages on to.
func (id identity) mayFeedBy(after *configuration) (err error) {
	if exchange, set := after.rules.text(AlternateExchange); set {
		err = id.mayFeed(exchange)
	}
	exchange, set := after.rules.text(DeadLetterExchange)
	if key, fixed := after.rules.text(DeadLetterKey); set && fixed {
		return cmp.Or(err, id.user.topicGrant(id.vhost, exchange).need(id.user, write, key))
	} else if set {
		return cmp.Or(err, id.mayFeed(exchange))
	}
	return err
}

// GrantTopic replaces a user's topic permissions on one exchange.
type GrantTopic struct {
	User string
	TopicPermissions
}

// Validate implements Command.
func (cmd *GrantTopic) Validate() error {
	if err := cmp.Or(checkName("user name", cmd.User), checkName("virtual host name", cmd.VHost), checkName("exchange name", cmd.Exchange),
		checkPattern("write pattern", cmd.Write), checkPattern("read pattern", cmd.Read)); err != nil {
		return err
	}
	return cmp.Or(checkPattern("write pattern with its names filled in", cmd.expand(cmd.Write, cmd.User)),
		checkPattern("read pattern with its names filled in", cmd.expand(cmd.Read, cmd.User)))
}

func (cmd *GrantTopic) code(c *wire.Coder) {
	wire.String(c, &cmd.User)
	cmd.TopicPermissions.code(c)
}

func (cmd *GrantTopic) apply(c *call) error {
	u, err := c.findUserAndVHost(cmd.User, cmd.VHost)
	if err == nil {
		u.setTopicGrant(cmd.TopicPermissions)
		c.usersFixed = true
	}
	return err
}

// ClearTopic removes a user's topic permissions on an exchange, or with none named, on all of a virtual host's.
// That lifts their restriction.
type ClearTopic struct{ User, VHost, Exchange string }

// Validate implements Command.
func (cmd *ClearTopic) Validate() error {
	return cmp.Or(checkName("user name", cmd.User), checkName("virtual host name", cmd.VHost), checkLength("exchange name", cmd.Exchange, message.MaxNameBytes))
}

func (cmd *ClearTopic) code(c *wire.Coder) {
	wire.String(c, &cmd.User)
	wire.String(c, &cmd.VHost)
	wire.String(c, &cmd.Exchange)
}

func (cmd *ClearTopic) apply(c *call) error {
	u, err := c.findUserAndVHost(cmd.User, cmd.VHost)
	if err == nil {
		u.dropTopicGrants(cmd.VHost, cmd.Exchange)
	}
	return err
}

func (u *user) dropTopicGrants(vhost, exchange string) {
	for name := range u.topics {
		if name.vhost == vhost && (exchange == "" || name.name == exchange) {
			delete(u.topics, name)
		}
	}
}

func (u *user) topicPermissions() (list []TopicPermissions) {
	for _, g := range u.topics {
		list = append(list, g.TopicPermissions)
	}
	slices.SortFunc(list, func(a, b TopicPermissions) int {
		return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Exchange, b.Exchange))
	})
	return list
}
