//go:build interop

package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/client"
)

// pages has each page of the menu, with words that it shows on a new cluster and in a stocked shop.
var pages = []struct{ path, empty, stocked string }{
	{"", "There are no queues yet", "Needs attention"},
	{"queues", "There are no queues or streams yet", "no consumers"},
	{"groups", "There are no groups yet", "analytics"},
	{"exchanges", "amq.topic", "Alternate exchange unrouted"},
	{"routing", "There are no bindings to draw", "orders.asia.*"},
	{"scheduled", "Nothing is scheduled", "reminder-1"},
	{"transactions", "Nothing is undecided", "billing-1"},
	{"parked", "Nothing is parked", "webhooks-1"},
	{"connections", "checkout", "AMQP"},
	{"consumers", "Nobody is consuming", "warehouse"},
	{"users", "guest", `read ^orders\.`},
	{"policies", "There are no policies", "Message TTL 1d"},
	{"vhosts", "0 B", "0 B of 1 GiB"},
}

func TestPages(t *testing.T) {
	t.Parallel()
	s := openShop(t, 3)
	b := openBrowser(t, s.HTTPAddress(0))
	b.failOnScriptErrors()
	b.logInAsGuest()
	b.sees("3 of 3 nodes ready, led by", "leader", "free of")
	for _, p := range pages {
		b.open(p.path)
		b.sees(p.empty)
	}
	s.stock()
	for _, p := range pages {
		b.open(p.path)
		b.sees(p.stocked)
	}
	for _, test := range []struct {
		name string
		run  func(tab, shop)
	}{
		{"search", search}, {"routes", routes}, {"queue", manageQueue}, {"dead letters", redrive}, {"stream", manageStream},
		{"waiting messages", settleWaiting}, {"exchange", manageExchange}, {"clients", closeClient}, {"access", manageAccess},
		{"policy", managePolicy}, {"definitions", moveDefinitions},
		{"hostile text", hostileText}, {"hidden tab", hiddenTab}, {"nodes", manageNodes},
	} {
		b.run(test.name, func(b tab) {
			s.t = b.T
			test.run(b, s)
		})
	}
}

func search(b tab, s shop) {
	for i := range 60 {
		s.declare(fmt.Sprintf("till-%02d", i))
	}
	b.open("")
	pressSlash(b)
	b.await("the search", `() => document.activeElement.type === 'search'`)
	if first := evaluate[string](b, `() => document.querySelector('tbody .badge.warn')?.closest('tr').rowIndex + ''`); first != "1" {
		b.Errorf("the first stuck queue is in row %s", first)
	}
	b.do(chromedp.KeyEvent("till"))
	b.sees("1–50 of 60")
	b.click("Next")
	b.sees("51–60 of 60", "till-59")
	b.do(chromedp.Reload())
	b.sees("51–60 of 60")
	pressSlash(b)
	b.do(chromedp.KeyEvent("LL-07" + kb.Enter))
	b.sees("till-07 Queue in virtual host /")
	b.open("queue?name=nowhere")
	b.sees("Not found", "nowhere")
}

// pressSlash lets the page keep the character from being typed, which chromedp.KeyEvent does not.
func pressSlash(b tab) {
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	check(b, err)
}

func routes(b tab, _ shop) {
	b.open("routing")
	for key, want := range map[string][]string{
		"orders.eu.paid": {"emails", "events", "invoices", "notify", "orders.eu", "shop"},
		"other":          {"lost-and-found", "shop", "unrouted"},
	} {
		b.fill("Routing key", key)
		b.await("the lit boxes", `want => [...document.querySelectorAll('.box.lit title')].map(e => e.textContent).sort().join() === want`, strings.Join(want, ","))
	}
	b.fill("Exchange", "amq.direct")
	b.sees("Unroutable")
}

func hostileText(b tab, s shop) {
	const markup = `<img src=x onerror="document.title='run'">&amp;'#?/`
	q := s.declare(markup)
	s.made(s.DeclareExchange(s.ctx, markup, client.Topic))
	check(b, q.Bind(s.ctx, markup, markup))
	check(b, q.Publish(s.ctx, []byte(markup), client.Header(markup, client.Text("pay\u202egnp.exe"))))
	check(b, q.Publish(s.ctx, []byte("bell\a\x1b[2J")))
	check(b, q.Publish(s.ctx, []byte{0xff, 0x00, '<'}))
	check(b, q.Publish(s.ctx, []byte(strings.Repeat("€", 1<<20))))
	s.dial(markup)
	staysText := func(words ...string) {
		b.Helper()
		b.sees(words...)
		if evaluate[bool](b, `() => !!document.querySelector('main img, dialog img') || document.title === 'run' || /[\u202e\x07\x1b]/.test(document.body.textContent)`) {
			b.Errorf("text became markup, or a hidden character was left, on:\n%s", b.text())
		}
	}
	for _, path := range []string{"exchanges", "connections", "queues?q=img"} {
		b.open(path)
		staysText(markup)
	}
	b.click("<img")
	b.click("Messages")
	b.click("<img")
	b.click("€€€")
	staysText(markup+": pay‹U+202E›gnp.exe", "bell‹U+0007›‹U+001B›[2J", "ff 00 3c", "bytes of 3 MiB")
	b.click("Bindings")
	b.sees("Unbind") // Until then, a message begins with the same words.
	b.click("<img")
	staysText("Bindings from " + markup)
	b.click("Unbind")
	staysText("Unbind " + markup)
	b.click("Cancel")
}

func hiddenTab(b tab, _ shop) {
	b.open("queues")
	evaluate[int](b, `() => new PerformanceObserver(list => { globalThis.lastCall = list.getEntries().at(-1).startTime }).observe({ type: 'resource' }) ?? 0`)
	b.await("a poll", `() => globalThis.lastCall`)
	const hide = `hidden => Object.defineProperty(document, 'hidden', { value: hidden, configurable: true }).dispatchEvent(new Event('visibilitychange')) && performance.now()`
	hid := evaluate[float64](b, hide, true) // A headless tab is never hidden by another.
	b.await("a poll's time", `hid => performance.now() > hid + 3000`, hid)
	if evaluate[bool](b, `hid => lastCall > hid + 1500`, hid) {
		b.Error("a hidden tab went on polling")
	}
	b.await("polling to resume", `shown => lastCall > shown - 1`, evaluate[float64](b, hide, false))
}
