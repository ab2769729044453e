//go:build interop

package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/client"
)

func TestLogins(t *testing.T) {
	t.Parallel()
	s := openShop(t, 1)
	b := openBrowser(t, s.HTTPAddress(0))
	check(t, s.declare("jobs").Publish(s.ctx, []byte("keep me")))
	b.run("life", func(b tab) { lifeOfALogin(b, s) })
	b.logInAsGuest()
	b.run("another site", func(b tab) { anotherSite(b.another(), s) })
	b.run("a rebound name", func(b tab) {
		b = b.another()
		b.site = strings.Replace(b.site, "127.0.0.1", reboundHost, 1)
		b.open("")
		b.logIn("guest", "guest")
		b.sees("may log in only at localhost or an IP address")
	})
}

func lifeOfALogin(b tab, s shop) {
	admin := s.Admin()
	check(b, admin.CreateUser(s.ctx, "ann", "first secret"))
	check(b, admin.Grant(s.ctx, "ann", client.Permissions{VHost: "/"}))
	b.open("queue?name=jobs&tab=messages")
	b.logIn("ann", "wrong")
	b.sees("user name or password is wrong")
	b.logIn("ann", "first secret")
	b.sees("lacks the tag management")

	check(b, admin.SetTags(s.ctx, "ann", "management"))
	b.logIn("ann", "first secret")
	b.sees("jobs Queue in virtual host /", "takes the read permission") // The link has outlived the login page.
	if text := b.text(); strings.Contains(text, "keep me") || strings.Contains(text, "Users") {
		b.Errorf("ann sees what is not hers:\n%s", text)
	}
	b.click("Purge")
	b.click("Purge")
	b.sees("lacks the read permission")
	b.click("Cancel")
	b.open("users")
	b.sees("Not allowed")
	b.open("")
	b.sees("What you may see of the cluster", "Messages a second")
	if cookies := evaluate[string](b, `() => document.cookie`); cookies != "" {
		b.Errorf("scripts can read the cookie %s", cookies)
	}

	check(b, admin.SetPassword(s.ctx, "ann", "second secret"))
	b.sees("Your login has ended")
	b.logIn("ann", "second secret")
	b.click("Log out")
	b.await("the login page", `() => document.querySelector('.login')`)
}

// anotherSite is a server on another port of the same host, so that the browser gives it the console's cookie.
func anotherSite(b tab, s shop) {
	const purge = "/console/call/ferry.v1.Broker/PurgeQueue"
	cookies := make(chan string, 1)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/console/page" {
			cookies <- r.Header.Get("Cookie")
		}
		w.Header().Set("Content-Type", "text/html")
	}))
	defer site.Close()
	b.do(chromedp.Navigate(site.URL + "/console/page"))
	reached := evaluate[[]string](b, `async (ferry, purge) => {
		const body = '{"name":"jobs"}', post = (path, more) => fetch(ferry + path, { method: 'POST', body, credentials: 'include', ...more });
		const frame = document.body.appendChild(Object.assign(document.createElement('iframe'), { src: ferry }));
		await new Promise(loaded => frame.onload = loaded);
		const tries = {
			login: () => post('/console/login', { body: new URLSearchParams('user=guest&password=guest') }),
			blindCall: () => post(purge, { mode: 'no-cors' }),
			call: () => post(purge, { headers: { 'Ferry-Console-Key': 'guess' } }),
			logout: () => post('/console/logout', { mode: 'no-cors' }),
			management: () => post('/api/queues/%2F/jobs/contents', { method: 'DELETE', headers: { Authorization: 'Basic ' + btoa('guest:guest') } }),
		};
		const reached = [];
		for (const [name, attempt] of Object.entries(tries)) await attempt().then(() => reached.push(name), () => {});
		return reached;
	}`, b.site, purge)
	if len(reached) > 0 {
		b.Errorf("another site got answers to %v", reached)
	}

	cookie := <-cookies
	if cookie == "" {
		b.Fatal("the other site got no cookie, so replaying it shows nothing")
	}
	replay, err := http.NewRequestWithContext(b.Context(), http.MethodPost, b.site+purge, strings.NewReader(`{"name":"jobs"}`))
	check(b, err)
	replay.Header.Set("Cookie", cookie)
	response, err := http.DefaultClient.Do(replay)
	check(b, err)
	check(b, response.Body.Close())
	if response.StatusCode != http.StatusUnauthorized || s.ready("jobs") != 1 {
		b.Errorf("the cookie alone got %s, and the queue has %d messages", response.Status, s.ready("jobs"))
	}
	b.open("queues")
	b.sees("jobs") // It has not been logged out either.
}
