package fsm

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/routing"
	"github.com/ferrymq/ferry/wire"
)

// reservedPrefix begins the names that only the broker gives.
const reservedPrefix = "amq."

// IsReservedExchange reports whether no client may declare an exchange of this name.
func IsReservedExchange(name string) bool { return strings.HasPrefix(name, reservedPrefix) }

// builtInExchanges are those that AMQP promises in every virtual host.
var builtInExchanges = map[string]routing.Type{
	"":            routing.Direct,
	"amq.direct":  routing.Direct,
	"amq.fanout":  routing.Fanout,
	"amq.topic":   routing.Topic,
	"amq.headers": routing.Headers,
	"amq.match":   routing.Headers,
}

// IsBuiltInExchange reports whether every virtual host has an exchange of this name.
func IsBuiltInExchange(name string) bool {
	_, builtIn := builtInExchanges[name]
	return builtIn
}

// An ExchangeKind must be the same in every declaration of an exchange.
type ExchangeKind struct {
	Type       routing.Type
	AutoDelete bool              // It goes when its last binding does.
	Internal   bool              // Only other exchanges can publish to it.
	Transient  bool              // It is kept like any other, but redeclarations must agree.
	Delaying   bool              // AMQP's x-delay header counts on it.
	HashOn     routing.HashInput // For routing.ConsistentHash.
	Native     bool              // It was declared by a client that has no word for Transient or Delaying.
}

func (k *ExchangeKind) code(c *wire.Coder) {
	record := c.Begin()
	wire.Uint(c, &k.Type)
	wire.Bool(c, &k.AutoDelete)
	wire.Bool(c, &k.Internal)
	wire.Bool(c, &k.Transient)
	wire.Bool(c, &k.Delaying)
	wire.String(c, &k.HashOn.Header)
	wire.Uint(c, &k.HashOn.Property)
	wire.Bool(c, &k.Native)
	c.End(record)
}

// differences lets a native declaration fit any durability, and a delaying exchange.
// A delaying one does not fit a native exchange, on which its messages would come early.
func (k *ExchangeKind) differences(asked ExchangeKind) []comparison {
	if asked.Native {
		asked.Delaying = k.Delaying
	}
	if asked.Native || k.Native {
		asked.Transient = k.Transient
	}
	return []comparison{
		compared("type", k.Type, asked.Type),
		compared("auto-delete", k.AutoDelete, asked.AutoDelete),
		compared("internal", k.Internal, asked.Internal),
		compared("durable", !k.Transient, !asked.Transient),
		compared("delaying", k.Delaying, asked.Delaying),
		compared("hash-header", strconv.Quote(k.HashOn.Header), strconv.Quote(asked.HashOn.Header)),
		compared("hash-property", k.HashOn.Property, asked.HashOn.Property),
	}
}

type exchange struct {
	ExchangeKind
	destination
	configuration
	name     string
	router   routing.Router[target]
	outbound tree[*binding]
}

func (x *exchange) before(other *exchange) bool { return x.name < other.name }

func (x *exchange) makeRouter() {
	if x.Type == routing.ConsistentHash {
		x.router = routing.NewHashed(x.HashOn, target.uniqueName)
	} else {
		x.router = routing.New[target](x.Type)
	}
}

func (v *vhost) addExchange(x *exchange) {
	if x.router == nil {
		x.makeRouter()
	}
	x.resolve(v, x.name, Exchanges)
	put(&v.exchanges, x.name, x)
	v.listedExchanges.add(x)
}

// useExchange finds an exchange on which the caller has a right.
func (id identity) useExchange(name string, right right) (*exchange, error) {
	if err := id.need(right, "exchange", name); err != nil {
		return nil, err
	}
	return id.vhost.findExchange(name)
}

// useEntrance finds an exchange to which the caller may publish.
func (id identity) useEntrance(name string) (*exchange, error) {
	x, err := id.useExchange(name, write)
	if err == nil && x.Internal {
		return nil, Refuse(Forbidden, "exchange %q is internal; publish to an exchange that is bound to it", x.name)
	}
	return x, err
}

// CheckPublish describes an exchange, or refuses as it would refuse the caller's messages.
func (s *State) CheckPublish(caller Caller, exchange string) (ExchangeKind, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return ExchangeKind{}, err
	}
	x, err := id.useEntrance(exchange)
	if err != nil {
		return ExchangeKind{}, err
	}
	return x.ExchangeKind, nil
}

func (v *vhost) findExchange(name string) (*exchange, error) {
	x := v.exchanges[name]
	if x == nil {
		return nil, Refuse(NotFound, "exchange %q does not exist in virtual host %q; declare it first", name, v.name)
	}
	return x, nil
}

func errReserved(what, name string) error {
	return Refuse(Forbidden, "the %s name %q begins with %q, which is kept for the broker's own; use another", what, name, reservedPrefix)
}

// DeclareExchange creates an exchange, or checks that the existing one has the same settings.
type DeclareExchange struct {
	Name string
	ExchangeKind
	Settings Settings
	Wording  Wording
}

// Validate implements Command.
func (cmd *DeclareExchange) Validate() error {
	if !cmd.Type.Valid() {
		return Refuse(Invalid, "the exchange type is unknown; use direct, fanout, topic, headers or consistent-hash")
	}
	if err := cmd.HashOn.Check(cmd.Type); err != nil {
		return Refuse(Invalid, "%v", err)
	}
	return cmp.Or(checkName("exchange name", cmd.Name), cmd.Settings.validate(Exchanges), cmd.Wording.validate())
}

func (cmd *DeclareExchange) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	cmd.ExchangeKind.code(c)
	cmd.Settings.code(c)
	wire.String(c, &cmd.Wording)
}

func (cmd *DeclareExchange) configuration() configuration {
	return configuration{declared: cmd.Settings, wording: cmd.Wording.shared()}
}

func (x *exchange) checkDeclaredAs(cmd *DeclareExchange) error {
	return checkSame("exchange", x.name, append(x.ExchangeKind.differences(cmd.ExchangeKind), x.configuration.differences(cmd.Settings)...)...)
}

// newExchange returns one that can take bindings, and is yet to be added.
func (cmd *DeclareExchange) newExchange() (*exchange, error) {
	if IsReservedExchange(cmd.Name) {
		return nil, errReserved("exchange", cmd.Name)
	}
	x := &exchange{name: cmd.Name, ExchangeKind: cmd.ExchangeKind, configuration: cmd.configuration()}
	x.makeRouter()
	return x, nil
}

func (cmd *DeclareExchange) apply(c *call) error {
	if err := cmp.Or(c.need(configure, "exchange", cmd.Name), c.mayDivert(cmd.Name, Exchanges, cmd.Settings, cmd.configuration())); err != nil {
		return err
	}
	if x := c.vhost.exchanges[cmd.Name]; x != nil {
		return x.checkDeclaredAs(cmd)
	}
	x, err := cmd.newExchange()
	if err == nil {
		c.vhost.addExchange(x)
	}
	return err
}

// DeleteExchange removes an exchange and its bindings.
type DeleteExchange struct {
	Name     string
	IfUnused bool
}

// Validate implements Command.
func (cmd *DeleteExchange) Validate() error { return checkName("exchange name", cmd.Name) }

func (cmd *DeleteExchange) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.Bool(c, &cmd.IfUnused)
}

func (cmd *DeleteExchange) apply(c *call) error {
	x, err := c.useExchange(cmd.Name, configure)
	if c.Routine = err != nil || x.AutoDelete || x.Transient; err != nil {
		return unlessMissing(err)
	}
	if IsBuiltInExchange(x.name) {
		return Refuse(Forbidden, "exchange %q is built in and cannot be deleted; remove its bindings instead", x.name)
	}
	if cmd.IfUnused && x.outbound.len() > 0 {
		return Refuse(Conflict, "exchange %q has %d bindings; remove them first, or delete it unconditionally", x.name, x.outbound.len())
	}
	c.vhost.deleteExchange(x)
	c.retryDeadLetters(c.vhost)
	return nil
}

// unlessMissing lets a removal succeed when there is nothing to remove, so that it can be repeated.
func unlessMissing(err error) error {
	if CodeOf(err) == NotFound {
		return nil
	}
	return err
}

func (v *vhost) deleteExchange(x *exchange) {
	if v.exchanges[x.name] != x {
		return // Removing its bindings has led back to it.
	}
	delete(v.exchanges, x.name)
	v.listedExchanges.remove(x)
	for b, found := x.outbound.first(); found; b, found = x.outbound.first() {
		v.removeBinding(b)
	}
	v.removeInbound(&x.destination)
}

// ExchangeInfo describes an exchange.
type ExchangeInfo struct {
	VHost, Name string
	ExchangeKind
	Configuration Configuration
	Bindings      uint64 // Those that lead from it.
}

func (v *vhost) exchangeInfo(x *exchange) ExchangeInfo {
	return ExchangeInfo{v.name, x.name, x.ExchangeKind, x.describe(), uint64(x.outbound.len())}
}

// KindOfExchange describes one exchange.
func (s *State) KindOfExchange(caller Caller, name string) (ExchangeKind, error) {
	id, err := s.identify(caller, vhostObservers)
	if err != nil {
		return ExchangeKind{}, err
	}
	x, err := id.vhost.findExchange(name)
	if err != nil {
		return ExchangeKind{}, err
	}
	return x.ExchangeKind, nil
}

// DescribeExchange describes one exchange, to anyone who may list it.
func (s *State) DescribeExchange(caller Caller, name string) (ExchangeInfo, error) {
	id, err := s.identify(caller, vhostObservers)
	if err != nil {
		return ExchangeInfo{}, err
	}
	x, err := id.vhost.findExchange(name)
	if err != nil {
		return ExchangeInfo{}, err
	}
	return id.vhost.exchangeInfo(x), nil
}

func (a *archive) exchanges(v *vhost) {
	codeAll(a, inOrder(v.exchanges), func(x *exchange) {
		wire.String(a.Coder, &x.name)
		x.ExchangeKind.code(a.Coder)
		x.configuration.code(a.Coder)
		a.bindings(v, x)
		x.wording.code(a.Coder)
	}, v.addExchange)
}
