package rabbitmq

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// An Exchange is a declaration of one.
type Exchange struct {
	Name       string `json:"name"`
	VHost      string `json:"vhost,omitempty"`
	Type       string `json:"type"`
	Durable    Flag   `json:"durable"`
	AutoDelete Flag   `json:"auto_delete"`
	Internal   Flag   `json:"internal"`
	Arguments  Table  `json:"arguments"`
}

// ExchangeTypes lists the values of an Exchange's Type, each at the place of its routing.Type, and then the delay plugin's.
var ExchangeTypes = []string{"direct", "fanout", "topic", "headers", "x-consistent-hash", delayedType}

const (
	delayedType          = "x-delayed-message"
	delayedTypeArgument  = "x-delayed-type"
	hashHeaderArgument   = "hash-header"
	hashPropertyArgument = "hash-property"
)

var hashProperties = []string{"message_id", "correlation_id", "timestamp"}

// ErrDefaultExchange refuses to declare, delete or bind the exchange "".
var ErrDefaultExchange = fsm.Refuse(fsm.Forbidden, "operation not permitted on the default exchange; name another")

// Command returns the command that declares the exchange.
func (x Exchange) Command() (*fsm.DeclareExchange, error) {
	if x.Name == "" {
		return nil, ErrDefaultExchange
	}
	given := NewArguments(message.Table(x.Arguments))
	cmd := &fsm.DeclareExchange{Name: x.Name, Wording: fsm.NewWording(given.table), ExchangeKind: fsm.ExchangeKind{
		AutoDelete: bool(x.AutoDelete), Internal: bool(x.Internal), Transient: !bool(x.Durable), Delaying: x.Type == delayedType,
	}}
	if cmd.Delaying {
		x.Type, _ = given.text(delayedTypeArgument)
	}
	if cmd.Type = routing.Type(slices.Index(ExchangeTypes, x.Type)); !cmd.Type.Valid() && cmd.Delaying {
		given.Refuse(delayedTypeArgument, "give the type by which the exchange routes, such as direct")
	} else if !cmd.Type.Valid() {
		return nil, fsm.Refuse(fsm.Invalid, "unknown exchange type %.64q; use one of %s", x.Type, strings.Join(ExchangeTypes, ", "))
	}
	cmd.Settings = readAlternate(given, fsm.Settings{})
	if cmd.Type == routing.ConsistentHash {
		cmd.HashOn.Header, _ = given.text(hashHeaderArgument)
		if i, found := given.choice(hashPropertyArgument, hashProperties...); found {
			cmd.HashOn.Property = routing.MessageID + routing.Property(i)
		}
	}
	return cmd, given.err
}

// DescribeExchange returns the declaration that an exchange was made with.
func DescribeExchange(info fsm.ExchangeInfo) Exchange {
	x := Exchange{
		Name: info.Name, VHost: info.VHost, Type: ExchangeTypes[info.Type],
		Durable: Flag(!info.Transient), AutoDelete: Flag(info.AutoDelete), Internal: Flag(info.Internal),
	}
	arguments, worded := info.Configuration.Wording.Table()
	if !worded {
		arguments = tableOf(info.Configuration.Declared, "")
		if info.Delaying {
			arguments = append(arguments, TextField(delayedTypeArgument, x.Type))
		}
		if info.HashOn.Header != "" {
			arguments = append(arguments, TextField(hashHeaderArgument, info.HashOn.Header))
		}
		if info.HashOn.Property >= routing.MessageID {
			arguments = append(arguments, TextField(hashPropertyArgument, hashProperties[info.HashOn.Property-routing.MessageID]))
		}
	}
	if x.Arguments = Table(arguments); info.Delaying {
		x.Type = delayedType
	}
	return x
}

// CheckDeletion refuses the names of the exchanges that RabbitMQ never deletes.
func CheckDeletion(exchange string) error {
	if exchange == "" {
		return ErrDefaultExchange
	}
	if strings.HasPrefix(exchange, "amq.") {
		return fsm.Refuse(fsm.Forbidden, "exchange %q has a reserved name and cannot be deleted; remove its bindings instead", exchange)
	}
	return nil
}
