package access_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

const (
	patience = time.Minute
	// password is every user's but guest's, and the secret of every access key. A key's id is its user's name.
	password = "open-sesame"
)

// A site is the node that all rows share.
type site struct {
	*proctest.Cluster
	grpc   *grpc.ClientConn
	scenes atomic.Int32
}

func openSite(t *testing.T) *site {
	c := proctest.StartCluster(t, 1, func(c *server.Config) { c.RocketMQUnsignedFrom = nil })
	conn, err := grpc.NewClient(c.GRPCAddress(0), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	site := &site{Cluster: c, grpc: conn}
	s := site.newScene(t, "/")
	s.arrange("Admin/CreateVHost", `{"name":"elsewhere"}`)
	s.arrange("Admin/CreateAccessKey", `{"key":{"id":"guest","user":"guest"},"secret":"`+password+`"}`)
	return site
}

// A scene is one row's caller, virtual host and fixtures. Guest makes each when it is first named.
type scene struct {
	*site
	t        *testing.T
	number   int32
	fixtures map[string]string
}

func (site *site) newScene(t *testing.T, vhost string) *scene {
	s := &scene{site, t, 1000 + site.scenes.Add(1), map[string]string{}}
	if vhost != "" {
		s.fixtures["VHOST"] = vhost
	}
	return s
}

func (s *scene) expand(text string) string { return os.Expand(text, s.provide) }

// provide returns a fixture's name or value. Any word in capitals that it does not know is a name that nothing has yet.
func (s *scene) provide(fixture string) string {
	if fixture == "LEASE" {
		return s.lease()
	}
	if _, made := s.fixtures[fixture]; !made {
		s.fixtures[fixture] = fmt.Sprint(strings.ToLower(fixture), s.number)
		if value := s.make(fixture); value != "" {
			s.fixtures[fixture] = value
		}
	}
	return s.fixtures[fixture]
}

// make returns the fixture's value, if that is not the name that it was given.
func (s *scene) make(fixture string) string {
	switch fixture {
	case "VHOST":
		s.arrange("Admin/CreateVHost", `{"name":"$VHOST"}`)
		s.arrange("Admin/SetLimit", `{"vhost":"$VHOST","limit":"max-queues","value":100}`)
	case "CALLER":
		s.addUser("$CALLER", "elsewhere")
	case "USER":
		s.addUser("$USER", "$VHOST")
		s.arrange("Admin/GrantTopic", `{"user":"$USER","permissions":{"vhost":"$VHOST","exchange":"$EXCHANGE"}}`)
	case "QUEUE":
		s.arrange("Broker/DeclareQueue", `{"name":"$QUEUE"}`)
		s.arrange("Broker/Publish", `{"queue":"$QUEUE","message":{}}`)
	case "STREAM":
		s.arrange("Streams/DeclareStream", `{"name":"$STREAM","partitions":1}`)
		s.arrange("Broker/Publish", `{"queue":"$STREAM","message":{"id":"first"}}`)
	case "GROUP":
		const group = `{"stream":"$STREAM","group":"$GROUP"}`
		s.arrange("Streams/JoinGroup", `{"join":`+group+`}`)
		proctest.Await(s.t, "its member to leave", func() bool { return !strings.Contains(s.arrange("Streams/GetGroup", group), `"members"`) })
	case "EXCHANGE", "DESTINATION":
		s.arrange("Broker/DeclareExchange", `{"name":"$`+fixture+`","type":"EXCHANGE_TYPE_TOPIC"}`)
	case "KEY": // Of bindings from the exchange to the queue, and to the destination.
		s.arrange("Broker/Bind", `{"binding":{"exchange":"$EXCHANGE","queue":"$QUEUE","key":"$KEY"}}`)
		s.arrange("Broker/Bind", `{"binding":{"exchange":"$EXCHANGE","to_exchange":"$DESTINATION","key":"$KEY"}}`)
	case "POLICY":
		for _, operator := range []string{"false", "true"} {
			s.arrange("Admin/SetPolicy", `{"policy":{"name":"$POLICY","pattern":"^$POLICY","apply_to":"POLICY_SCOPE_QUEUES","settings":{"message_ttl":"60s"},"operator":`+operator+`}}`)
		}
	case "SCHEDULED":
		s.arrange("Broker/Publish", `{"queue":"$QUEUE","message":{"id":"$SCHEDULED"},"delay":"3600s"}`)
	case "HALF": // A transaction's id, as the RocketMQ door makes them from $NUMBER.
		id := fmt.Sprintf("rocketmq-%X", s.number)
		s.arrange("Broker/Prepare", `{"id":"`+id+`","group":"$PRODUCERS","publishes":[{"queue":"$STREAM","message":{}}]}`)
		return id
	case "NUMBER":
		s.provide("HALF")
		return fmt.Sprint(s.number)
	case "LOCATOR":
		return s.locator()
	case "CONNECTION":
		return s.connectUser()
	case "CHANNEL":
		return s.expand("$CONNECTION (1)")
	case "CLIENT": // What lists show of that connection, its channel and its consumer.
		s.provide("CONNECTION")
		return s.provide("USER")
	case "PORT":
		return strconv.Itoa(int(netip.MustParseAddrPort(s.AMQPAddress(0)).Port()))
	}
	return fixedValues[fixture]
}

var fixedValues = map[string]string{
	"NODE": "n1", "LIMIT": "max-connections", "PROTOCOLS": "amqp", "PROFILE": "threadcreate", "COMPONENT": "shovel",
	"WITHIN": "1", "UNIT": "days", "GLOBAL": "cluster_name",
}

// addUser gives a hash of RabbitMQ's, which takes no time to check.
func (s *scene) addUser(name, vhost string) {
	const salt = "salt"
	sum := sha256.Sum256([]byte(salt + password))
	s.arrange("Admin/CreateUser", `{"name":"`+name+`","password_hash":{"hash":"`+base64.StdEncoding.EncodeToString(append([]byte(salt), sum[:]...))+`"}}`)
	s.arrange("Admin/CreateAccessKey", `{"key":{"id":"`+name+`","user":"`+name+`"},"secret":"`+password+`"}`)
	s.arrange("Admin/Grant", `{"user":"`+name+`","permissions":{"vhost":"`+vhost+`","configure":".*","write":".*","read":".*"}}`)
}

func (s *scene) become(wanted standing) {
	tags, err := json.Marshal(wanted.tags)
	check(s.t, err)
	s.arrange("Admin/UpdateUser", `{"name":"$CALLER","tags":{"tags":`+string(tags)+`}}`)
	if !wanted.inside {
		s.arrange("Admin/Revoke", `{"user":"$CALLER","vhost":"$VHOST"}`)
		return
	}
	var patterns string
	for _, r := range everyRight {
		patterns += fmt.Sprintf(`,%q:%q`, r, map[bool]string{true: ".*", false: "^other"}[slices.Contains(wanted.rights, r)])
	}
	s.arrange("Admin/Grant", `{"user":"$CALLER","permissions":{"vhost":"$VHOST"`+patterns+`}}`)
}

// lease is a new one each time, which the caller took while it had the permission.
func (s *scene) lease() string {
	s.become(standing{inside: true, rights: everyRight})
	s.arrange("Broker/Publish", `{"queue":"$QUEUE","message":{}}`)
	var got struct{ Consumer string }
	taken := s.callGRPC(s.provide("CALLER"), password, "Broker/Get", s.expand(`{"queue":"$QUEUE","limit":1}`))
	check(s.t, json.Unmarshal([]byte(taken.text), &got))
	return got.Consumer
}

// connectUser has $USER consume over AMQP, and returns the connection's name.
func (s *scene) connectUser() string {
	conn, err := amqp.Dial(s.expand("amqp://$USER:" + password + "@" + s.AMQPAddress(0) + "/$VHOST"))
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	check(s.t, err)
	_, err = channel.Consume(s.provide("QUEUE"), "", false, false, false, false, nil)
	check(s.t, err)
	return fmt.Sprint(conn.LocalAddr(), " -> ", conn.RemoteAddr())
}

// arrange makes a call as guest, which must succeed.
func (s *scene) arrange(method, request string) string {
	request = s.expand(request)
	got := s.callGRPC("guest", "guest", method, request)
	if got.verdict != allowed {
		s.t.Fatalf("%s %s: %s", method, request, got.text)
	}
	return got.text
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *scene) dial(address string) *net.TCPConn {
	socket, err := net.Dial("tcp", address)
	check(s.t, err)
	check(s.t, socket.SetDeadline(time.Now().Add(patience)))
	return socket.(*net.TCPConn)
}
