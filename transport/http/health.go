package http

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/node"
)

type health struct {
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`

	Alarms    []node.Alarm    `json:"alarms,omitempty"`
	Port      uint16          `json:"port,omitempty"`
	Ports     []uint16        `json:"ports,omitempty"`
	Protocols []string        `json:"protocols,omitempty"`
	Missing   json.RawMessage `json:"missing,omitempty"` // A port's number, or a protocol's name.
}

func (c *call) sendHealth(h health, problem error) error {
	if h.Status = "ok"; problem == nil {
		return c.respond(http.StatusOK, h)
	}
	h.Status, h.Reason = "failed", problem.Error()
	return c.respond(http.StatusServiceUnavailable, h)
}

func (c *call) checkReady() error { return c.sendHealth(health{}, c.node.Ready()) }

func (c *call) checkRoom() error { return c.sendHealth(health{}, c.node.CheckRoom()) }

// checkServing is what a load balancer asks before it sends another client.
func (c *call) checkServing() error {
	return c.sendHealth(health{}, cmp.Or(c.node.Ready(), c.node.CheckRoom()))
}

func (c *call) checkAlarms() error { return c.sendAlarms(c.node.Alarms()) }

func (c *call) checkLocalAlarms() error {
	return c.sendAlarms(slices.DeleteFunc(c.node.Alarms(), func(a node.Alarm) bool { return a.Node != c.Name }))
}

func (c *call) sendAlarms(alarms []node.Alarm) error {
	if len(alarms) > 0 {
		return c.sendHealth(health{Alarms: alarms}, errors.New(alarms[0].String()))
	}
	return c.sendHealth(health{}, nil)
}

func (c *call) checkQuorum() error { return c.sendHealth(health{}, c.node.CheckDispensable(c.ctx)) }

var errNoListener = errors.New("No active listener") //nolint:staticcheck // RabbitMQ's words, which probes match.

func (c *call) checkPort() error {
	port, err := strconv.ParseUint(c.names["port"], 10, 16)
	if err != nil {
		return fsm.Refuse(fsm.Invalid, "%.64q is not a port; give its number", c.names["port"])
	}
	ports := lists.Map(c.Listeners, func(l Listener) uint16 { return l.Address.Port() })
	if !slices.Contains(ports, uint16(port)) {
		return c.sendHealth(health{Ports: ports, Missing: strconv.AppendUint(nil, port, 10)}, errNoListener)
	}
	return c.sendHealth(health{Port: uint16(port)}, nil)
}

var protocolAliases = map[string]string{
	"amqp091": "amqp", "amqp0.9.1": "amqp", "amqp0-9-1": "amqp", "amqps": "amqp/ssl", "amqp091/ssl": "amqp/ssl", "amqp/tls": "amqp/ssl", "management": "http",
}

func (c *call) checkProtocols() error {
	h := health{Protocols: lists.Map(c.Listeners, func(l Listener) string { return l.Protocol })}
	for protocol := range strings.SplitSeq(strings.ToLower(c.names["protocols"]), ",") {
		if !slices.Contains(h.Protocols, protocol) && !slices.Contains(h.Protocols, protocolAliases[protocol]) {
			h.Missing, _ = json.Marshal(protocol) // Every string has a JSON form.
			return c.sendHealth(h, errNoListener)
		}
	}
	return c.sendHealth(h, nil)
}

var daysIn = map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}

func (c *call) checkCertificate() error {
	within, err := strconv.ParseUint(c.names["within"], 10, 16)
	unit, known := daysIn[c.names["unit"]]
	if err != nil || !known {
		return fsm.Refuse(fsm.Invalid, "the period is unclear; give a number and days, weeks, months or years, as in certificate-expiration/4/weeks")
	}
	if at, has := c.CertificateExpiry(); has && at.Before(outside.Now().AddDate(0, 0, int(within)*unit)) {
		return c.sendHealth(health{}, fmt.Errorf("this node's certificate ends at %s; replace its files", at.UTC().Format(time.RFC3339)))
	}
	return c.sendHealth(health{}, nil)
}

// checkAliveness has an entry committed and applied, as a publish would, and fails while publishers are held.
func (c *call) checkAliveness() (err error) {
	if c.session, err = c.node.Session(); err == nil {
		_, err = c.findVHosts()
	}
	if code := fsm.CodeOf(err); code == fsm.NotFound || code == fsm.Forbidden {
		return err
	}
	if held := c.node.Held(c.caller); err == nil && held != "" {
		err = errors.New(held)
	}
	return c.sendHealth(health{}, err)
}
