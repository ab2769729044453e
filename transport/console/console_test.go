package console_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/ferrytest"
)

// A visitor keeps its login as the page does.
type visitor struct {
	*testing.T
	address string
	header  http.Header
	cookie  *http.Cookie
}

func (v *visitor) check(err error) {
	v.Helper()
	if err != nil {
		v.Fatal(err)
	}
}

// expect takes a method and a path, and returns the body, which must have some words. All nodes are asked under one name, as behind a proxy.
func (v *visitor) expect(request, body string, status int, words string) (string, http.Header) {
	v.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(v.Context(), method, "http://"+v.address+path, strings.NewReader(body))
	v.check(err)
	if r.Host, r.Header = "localhost", v.header.Clone(); v.cookie != nil {
		r.AddCookie(v.cookie)
	}
	response, err := http.DefaultClient.Do(r)
	v.check(err)
	text, err := io.ReadAll(response.Body)
	v.check(err)
	v.check(response.Body.Close())
	if response.StatusCode != status || !strings.Contains(string(text), words) {
		v.Fatalf("%s: got %s %.300q, want %d with %q", request, response.Status, text, status, words)
	}
	return string(text), response.Header
}

func (v *visitor) call(method, request string, status int, words string) {
	v.Helper()
	v.expect("POST /console/call/ferry.v1."+method, request, status, words)
}

func (v *visitor) logIn(user, password string) *visitor {
	v.Helper()
	v.header.Set("Content-Type", "application/x-www-form-urlencoded")
	key, header := v.expect("POST /console/login", url.Values{"user": {user}, "password": {password}}.Encode(), 200, "")
	v.header.Set("Ferry-Console-Key", key)
	var err error
	v.cookie, err = http.ParseSetCookie(header.Get("Set-Cookie"))
	v.check(err)
	return v
}

func TestConsole(t *testing.T) {
	cluster := ferrytest.StartCluster(t, 2)
	visit := func(t *testing.T) *visitor {
		return &visitor{T: t, address: cluster.HTTPAddress(0), header: http.Header{}}
	}

	t.Run("files", func(t *testing.T) {
		v := visit(t)
		_, header := v.expect("GET /", "", 200, "<title>Ferry")
		for _, rule := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
			if !strings.Contains(header.Get("Content-Security-Policy"), rule) {
				t.Errorf("the policy lacks %s", rule)
			}
		}
		v.expect("GET /console/ui", "", 404, "")
		_, header = v.expect("GET /console/main.js", "", 200, "import")
		v.header.Set("If-None-Match", header.Get("ETag"))
		v.expect("GET /console/main.js", "", 304, "")
	})

	t.Run("cookie", func(t *testing.T) {
		v := visit(t).logIn("guest", "guest")
		if c := v.cookie; !c.HttpOnly || c.SameSite != http.SameSiteStrictMode || c.MaxAge != 8*60*60 || c.Secure {
			t.Errorf("the cookie is %v", c)
		}
		v.address = cluster.HTTPAddress(1)
		v.call("Admin/GetUser", "{}", 200, "guest")
		if v.header.Set("Origin", "https://localhost"); !v.logIn("guest", "guest").cookie.Secure {
			t.Error("the cookie of a page under TLS is not Secure")
		}
		v.header.Set("Sec-Fetch-Site", "same-site")
		for _, path := range []string{"login", "logout", "call/ferry.v1.Admin/GetUser"} {
			v.expect("POST /console/"+path, "{}", 403, "another site")
		}
	})

	t.Run("the end of a login", func(t *testing.T) {
		admin := visit(t).logIn("guest", "guest")
		for name, end := range map[string]func(*visitor){
			"logout":   func(v *visitor) { v.expect("POST /console/logout", "", 204, "") },
			"password": func(*visitor) { admin.call("Admin/UpdateUser", `{"name":"password","password":"another"}`, 200, "") },
			"untagged": func(*visitor) { admin.call("Admin/UpdateUser", `{"name":"untagged","tags":{}}`, 200, "") },
			"deleted":  func(*visitor) { admin.call("Admin/DeleteUser", `{"name":"deleted"}`, 200, "") },
		} {
			admin.call("Admin/CreateUser", `{"name":"`+name+`","password":"secret","tags":["management"]}`, 200, "")
			v := visit(t).logIn(name, "secret")
			v.call("Admin/GetUser", "{}", 200, name)
			end(v)
			v.call("Admin/GetUser", "{}", 401, "")
		}
	})

	t.Run("bad calls", func(t *testing.T) {
		v := visit(t).logIn("guest", "guest")
		v.call("Broker/Consume", "{}", 501, "no such method")
		v.call("Broker/GetQueue", `{"nome":"q"}`, 400, `unknown field "nome"`)
		v.call("Broker/GetQueue", `{"name":"`+strings.Repeat("q", 1<<20)+`"}`, 400, "use the command line")
		v.call("Broker/GetQueue", `{"name":"q"}`, 404, `"q"`)
		v.expect("POST /console/login", "user="+strings.Repeat("q", 9000), 400, "at most")
	})

	t.Run("large messages, and keys that are not UTF-8", func(t *testing.T) {
		v := visit(t).logIn("guest", "guest")
		v.call("Broker/DeclareQueue", `{"name":"odd"}`, 200, "")
		conn, err := amqp.Dial(cluster.AMQPURL(0))
		v.check(err)
		channel, err := conn.Channel()
		v.check(err)
		v.check(channel.QueueBind("odd", "a\xff", "amq.direct", false, nil))
		v.check(conn.Close())
		v.call("Monitor/SearchBindings", `{"queue":"odd"}`, 200, `a\\xff`)
		body := strings.Repeat("QUJD", 200_000)
		v.call("Broker/Publish", `{"queue":"odd","message":{"body":"`+body+`"}}`, 200, "")
		v.call("Broker/Peek", `{"queue":"odd"}`, 200, `"`+body+`"`)
	})
}
