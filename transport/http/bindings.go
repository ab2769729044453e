package http

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

type binding struct {
	rabbitmq.Binding
	PropertiesKey string `json:"properties_key"`
	stored        fsm.Binding
}

func describeBinding(info fsm.BindingInfo) binding {
	b := rabbitmq.DescribeBinding(info.VHost, info.Binding)
	return binding{b, b.PropertiesKey(), info.Binding}
}

// eachBinding visits those between the ends that the path names. RabbitMQ lists one from the default exchange to each queue.
func (c *call) eachBinding(search fsm.Search, visit func(binding) error) (matched, total int, err error) {
	survey, err := c.survey()
	if err != nil {
		return 0, 0, err
	}
	_, hasSource := c.names["exchange"]
	ends := fsm.BindingSearch{Search: search, Exchange: c.exchangeName(), Queue: c.names["queue"], ToExchange: c.names["destination"]}
	describe := func(info fsm.BindingInfo) error { return visit(describeBinding(info)) }
	if ends.Exchange == "" && (hasSource || ends.ToExchange == "") {
		if matched, total, err = survey.EachDefaultBinding(c.caller, ends, describe); err != nil || hasSource {
			return matched, total, err
		}
	}
	ends.Search = restOfPage(search, matched)
	moreMatched, moreTotal, err := survey.EachBinding(c.caller, ends, describe)
	return matched + moreMatched, total + moreTotal, err
}

// restOfPage returns what a search asks of a list that follows another, in which so many matched.
func restOfPage(search fsm.Search, matched int) fsm.Search {
	taken := max(matched-search.Offset, 0)
	search.Offset = max(search.Offset-matched, 0)
	if search.Limit > taken {
		search.Limit -= taken
	} else if search.Limit > 0 {
		search.Offset = math.MaxInt
	}
	return search
}

func (c *call) listBindings() error { return sendEach(c, c.eachBinding) }

// findBinding also takes a key that was escaped once where it should have been twice, as RabbitMQ does.
func (c *call) findBinding() (binding, error) {
	var found *binding
	key := c.names["key"]
	_, _, err := c.eachBinding(fsm.Search{}, func(b binding) error {
		if b.PropertiesKey == key || found == nil && b.RoutingKey == key && len(b.Arguments) == 0 {
			found = &b
		}
		return nil
	})
	if found == nil {
		return binding{}, cmp.Or(err, fsm.Refuse(fsm.NotFound, "no binding between those two has the properties_key %.300q; list them to find it", key))
	}
	return *found, err
}

func (c *call) getBinding() error {
	b, err := c.findBinding()
	if err != nil {
		return err
	}
	return c.send(b)
}

func (c *call) postBinding() error {
	var b rabbitmq.Binding
	if err := c.read(&b); err != nil {
		return err
	}
	if b.Source, b.Destination, b.DestinationType = c.exchangeName(), c.names["queue"], rabbitmq.ToQueue; b.Destination == "" {
		b.Destination, b.DestinationType = c.names["destination"], rabbitmq.ToExchange
	}
	cmd, err := b.Command()
	if err == nil {
		_, err = c.do(cmd)
	}
	if err != nil {
		return err
	}
	key := rabbitmq.DescribeBinding(c.caller.VHost, cmd.Binding).PropertiesKey()
	c.w.Header().Set("Location", escapeSegment(b.Destination)+"/"+escapeSegment(key))
	return c.answer(http.StatusCreated)
}

// escapeSegment gives text that reads the same as a path or as a query, since tools unescape a Location either way.
func escapeSegment(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func (c *call) deleteBinding() error {
	b, err := c.findBinding()
	if err == nil && b.Source == "" {
		return rabbitmq.ErrDefaultExchange
	}
	return c.change(&fsm.Unbind{Binding: b.stored}, err)
}
