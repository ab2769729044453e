package http_test

import (
	"cmp"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/ferrytest"
)

var cluster *ferrytest.Cluster

const nodes = 3

func TestMain(m *testing.M) {
	var err error
	if cluster, err = ferrytest.New(nodes); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := cluster.Close(); err != nil {
		log.Fatal(err)
	}
}

// An operator calls the API through each node in turn, so every answer must be the whole cluster's, and current.
// In what it sends and expects, $V stands for the test's own virtual host.
type operator struct {
	*testing.T
	login  string
	header http.Header
	calls  *int
	only   string // If set, the one address to call.
}

func newOperator(t *testing.T) operator {
	t.Parallel()
	o := operator{T: t, login: "guest:guest", calls: new(int)}
	o.run(`PUT vhosts/$V => 201`)
	t.Cleanup(func() { o.run(`DELETE vhosts/$V => 204`) })
	return o
}

// as first brings every node up to date, since each checks a login against the users as it has them.
func (o operator) as(login string) operator {
	guest := operator{T: o.T, login: "guest:guest", calls: new(int)}
	guest.run(strings.Repeat("GET vhosts/%2F => 200\n", nodes))
	o.login = o.expand(login)
	return o
}

func (o operator) with(name, value string) operator {
	o.header = http.Header{name: {value}}
	return o
}

func (o operator) expand(text string) string { return strings.ReplaceAll(text, "$V", o.Name()) }

func (o operator) must(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

// request takes a path below /api/, unless it begins with a slash.
func (o operator) request(method, path, body string) *http.Request {
	o.Helper()
	if !strings.HasPrefix(path, "/") {
		path = "/api/" + path
	}
	*o.calls++
	r, err := http.NewRequest(method, "http://"+cmp.Or(o.only, cluster.HTTPAddress(*o.calls%nodes))+o.expand(path), strings.NewReader(o.expand(body)))
	o.must(err)
	r.URL.Opaque = r.URL.RawPath // As it was typed, which is how curl sends it.
	if o.header != nil {
		r.Header, r.Host = o.header.Clone(), o.header.Get("Host")
	}
	if user, password, given := strings.Cut(o.login, ":"); given {
		r.SetBasicAuth(user, password)
	}
	return r
}

func (o operator) call(method, path, body string) (status int, answer []byte, header http.Header) {
	o.Helper()
	response, err := http.DefaultClient.Do(o.request(method, path, body))
	o.must(err)
	defer func() { _ = response.Body.Close() }()
	answer, err = io.ReadAll(response.Body)
	o.must(err)
	return response.StatusCode, answer, response.Header
}

// run makes the calls on lines of the form "METHOD path body => status answer". The answer has some of the fields of
// each object, or after "=" all of them. A string that begins with "..." is a part of the text.
func (o operator) run(script string) {
	o.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		request, expected, found := strings.Cut(strings.TrimSpace(line), " => ")
		if !found {
			continue
		}
		words := append(strings.SplitN(request, " ", 3), "")
		status, answer, _ := o.call(words[0], words[1], words[2])
		wantStatus, wantAnswer, _ := strings.Cut(o.expand(expected), " ")
		wantAnswer, exact := strings.CutPrefix(wantAnswer, "=")
		var got, want any
		if wantAnswer != "" {
			o.must(json.Unmarshal([]byte(wantAnswer), &want))
			_ = json.Unmarshal(answer, &got) // Anything else does not fit.
		}
		if strconv.Itoa(status) != wantStatus || !fits(got, want, exact) {
			o.Errorf("%.300s gave %d %.2000s, want %.500s", request, status, answer, expected)
		}
	}
}

func fits(got, want any, exact bool) bool {
	switch want := want.(type) {
	case map[string]any:
		got, is := got.(map[string]any)
		for name := range want {
			is = is && fits(got[name], want[name], exact)
		}
		return is && (!exact || len(got) == len(want))
	case []any:
		got, is := got.([]any)
		is = is && len(got) == len(want)
		for i := range want {
			is = is && fits(got[i], want[i], exact)
		}
		return is
	case string:
		if part, partial := strings.CutPrefix(want, "..."); partial {
			text, _ := got.(string)
			return strings.Contains(text, part)
		}
	}
	return got == want
}

func (o operator) dial() (*amqp.Connection, *amqp.Channel) {
	o.Helper()
	conn, err := amqp.DialConfig(cluster.AMQPURL(0), amqp.Config{Vhost: o.Name(), Properties: amqp.Table{"connection_name": "worker"}})
	o.must(err)
	o.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	o.must(err)
	return conn, ch
}
