package rabbitmq

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// A Binding leads from an exchange to a queue, a stream or another exchange.
type Binding struct {
	Source          string `json:"source"`
	VHost           string `json:"vhost,omitempty"`
	Destination     string `json:"destination"`
	DestinationType string `json:"destination_type"`
	RoutingKey      string `json:"routing_key"`
	Arguments       Table  `json:"arguments"`
}

// The values of DestinationType.
const (
	ToQueue    = "queue"
	ToExchange = "exchange"
)

// Command returns the command that adds the binding.
func (b Binding) Command() (*fsm.Bind, error) {
	cmd := &fsm.Bind{Binding: fsm.Binding{Exchange: b.Source, Key: b.RoutingKey}}
	switch {
	case b.Source == "" || b.Destination == "" && b.DestinationType == ToExchange:
		return nil, ErrDefaultExchange
	case b.DestinationType == ToQueue:
		cmd.Queue = b.Destination
	case b.DestinationType == ToExchange:
		cmd.ToExchange = b.Destination
	default:
		return nil, fsm.Refuse(fsm.Invalid, "the destination_type %.64q is unknown; use queue or exchange", b.DestinationType)
	}
	given := NewArguments(message.Table(b.Arguments))
	cmd.Selector = given.Selector()
	cmd.Headers = slices.Clone(given.table).Without(SQLArgument).Without(TagsArgument)
	return cmd, given.err
}

// DescribeBinding is the reverse of Command.
func DescribeBinding(vhost string, b fsm.Binding) Binding {
	described := Binding{b.Exchange, vhost, b.Queue, ToQueue, b.Key, Table(slices.Clip(b.Headers))}
	if b.Queue == "" {
		described.Destination, described.DestinationType = b.ToExchange, ToExchange
	}
	if b.Selector.SQL != "" {
		described.Arguments = append(described.Arguments, TextField(SQLArgument, b.Selector.SQL))
	}
	if b.Selector.Tags != "" {
		described.Arguments = append(described.Arguments, TextField(TagsArgument, b.Selector.Tags))
	}
	return described
}

// PropertiesKey tells a binding from the others with its source and destination: its escaped key, and a hash of any arguments.
func (b Binding) PropertiesKey() string {
	key := strings.ReplaceAll(url.QueryEscape(b.RoutingKey), "~", "%7E")
	if len(b.Arguments) == 0 {
		return cmp.Or(key, "~")
	}
	sorted := slices.SortedStableFunc(slices.Values(b.Arguments), func(a, b message.Field) int { return cmp.Compare(a.Name, b.Name) })
	hash := sha256.Sum256(message.Table(sorted).Encode())
	return key + "~" + base64.RawURLEncoding.EncodeToString(hash[:9])
}
