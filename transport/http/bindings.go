package http

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

type binding struct {
	rabbitmq.Binding
	PropertiesKey string `json:"properties_key"`
}

func describeBinding(info fsm.BindingInfo) binding {
	b := rabbitmq.DescribeBinding(info.VHost, info.Binding)
	return binding{b, b.PropertiesKey()}
}

// findBindings returns those between the ends that the path names. RabbitMQ lists one from the default exchange to each queue.
func (c *call) findBindings(search fsm.Search) (found fsm.Listing[fsm.BindingInfo], err error) {
	survey, err := c.survey()
	if err != nil {
		return found, err
	}
	_, hasSource := c.names["exchange"]
	whole := fsm.Search{AllVHosts: search.AllVHosts, Text: search.Text, Pattern: search.Pattern}
	ends := fsm.BindingSearch{Search: whole, Exchange: c.exchangeName(), Queue: c.names["queue"], ToExchange: c.names["destination"]}
	if ends.Exchange == "" && (hasSource || ends.ToExchange == "") {
		if found, err = survey.DefaultBindings(c.caller, ends); err != nil {
			return found, err
		}
	}
	declared := fsm.Listing[fsm.BindingInfo]{}
	if ends.Exchange != "" || !hasSource {
		declared, err = survey.Bindings(c.caller, ends)
	}
	found.Items = append(found.Items, declared.Items...)
	return fsm.Listing[fsm.BindingInfo]{Items: pageOf(found.Items, search), Matched: len(found.Items), Total: found.Total + declared.Total}, err
}

func (c *call) listBindings() error { return sendFound(c, c.findBindings, describeBinding) }

// findBinding also takes a key that was escaped once where it should have been twice, as RabbitMQ does.
func (c *call) findBinding() (fsm.BindingInfo, error) {
	between, err := c.findBindings(fsm.Search{})
	key := c.names["key"]
	for _, matches := range []func(binding) bool{
		func(b binding) bool { return b.PropertiesKey == key },
		func(b binding) bool { return b.RoutingKey == key && len(b.Arguments) == 0 },
	} {
		for _, info := range between.Items {
			if matches(describeBinding(info)) {
				return info, err
			}
		}
	}
	return fsm.BindingInfo{}, cmp.Or(err, fsm.Refuse(fsm.NotFound, "no binding between those two has the properties_key %.300q; list them to find it", key))
}

func (c *call) getBinding() error {
	info, err := c.findBinding()
	if err != nil {
		return err
	}
	return c.send(describeBinding(info))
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
	info, err := c.findBinding()
	if err == nil && info.Exchange == "" {
		return rabbitmq.ErrDefaultExchange
	}
	return c.change(&fsm.Unbind{Binding: info.Binding}, err)
}
