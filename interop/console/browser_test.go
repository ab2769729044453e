//go:build interop

// Package console tests the web console in headless Chromium.
package console

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const (
	patience = 30 * time.Second
	// reboundHost stands for a site whose name has been pointed at this machine.
	reboundHost = "rebound.test"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tab acts as a person does: it finds things by their words, and clicks them where they are drawn.
type tab struct {
	*testing.T
	ctx  context.Context
	site string
}

// openBrowser starts a Chromium that resolves no name but reboundHost. chromedp turns its sandbox off for root alone.
func openBrowser(t *testing.T, address string) tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; install Chromium", err)
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP "+reboundHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(stopBrowser)
	return tab{t, ctx, "http://" + address}.another()
}

func (b tab) another() tab {
	ctx, closeTab := chromedp.NewContext(b.ctx)
	b.Cleanup(closeTab)
	b.ctx = ctx
	b.do(chromedp.EmulateViewport(1280, 860))
	return b
}

// failOnScriptErrors fails the test for an exception, or for whatever the page's own policy had to block.
func (b tab) failOnScriptErrors() {
	messages := chromedp.Console(b.ctx)
	go func() {
		for m, err := range messages {
			if err != nil {
				return
			} else if !strings.HasPrefix(m.Text, "Failed to load resource") && !strings.HasPrefix(m.Text, "[DOM]") { // Refusals, and hints about forms.
				b.Errorf("the page logged: %s", m.Text)
			}
		}
	}()
}

func (b tab) run(name string, test func(tab)) {
	b.Run(name, func(t *testing.T) { test(tab{t, b.ctx, b.site}) })
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	check(b, chromedp.Do(b.ctx, steps...))
}

func calling(function string, args []any) string {
	encoded, _ := json.Marshal(append([]any{}, args...))
	return fmt.Sprintf("(%s)(...%s)", function, encoded)
}

// evaluate calls a JavaScript function in the page.
func evaluate[T any](b tab, function string, args ...any) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](calling(function, args), chromedp.EvalAwaitPromise))
	check(b, err)
	return result
}

// await calls a JavaScript function until it gives something truthy.
func (b tab) await(what, function string, args ...any) {
	b.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(15 * time.Millisecond) {
		done, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!"+calling(function, args)))
		if done {
			return
		} else if time.Now().After(deadline) {
			b.Fatalf("waited in vain for %s %q (%v); the page has:\n%s", what, args, err, b.text())
		}
	}
}

func (b tab) text() string {
	return evaluate[string](b, `() => document.body.innerText.replace(/\s+/g, ' ')`)
}

func (b tab) sees(words ...string) {
	b.Helper()
	b.await("the words", `(...all) => all.every(words => document.body.innerText.replace(/\s+/g, ' ').includes(words))`, anys(words)...)
}

func (b tab) seesNo(words string) {
	b.Helper()
	b.await("the end of", `words => !document.querySelector('main').innerText.includes(words)`, words)
}

func anys(words []string) (all []any) {
	for _, w := range words {
		all = append(all, w)
	}
	return all
}

// open goes to a page of the console, such as "queues?q=a", and waits until it is drawn.
func (b tab) open(page string) {
	b.Helper()
	if !evaluate[bool](b, `site => location.origin === site`, b.site) {
		b.do(chromedp.Navigate(b.site + "/#/" + page))
	} else {
		evaluate[bool](b, `hash => { document.querySelector('main')?.remove(); location.hash = hash; return dispatchEvent(new Event('refresh')) }`, "#/"+page)
	}
	b.await("the page", `() => document.querySelector('main')`)
}

// findTarget gives the middle of a button, link or summary that begins with some words, in the open dialog if there is one.
const findTarget = `(label, row) => {
	if (document.querySelector('[aria-busy=true]')) return;
	const within = document.querySelector('dialog') ?? document;
	const found = [...within.querySelectorAll('button:enabled, a, summary')].find(e =>
		(e.textContent.startsWith(label) || e.matches('summary') && e.textContent.includes(label)) && (!row || e.closest('tr')?.textContent.includes(row)) &&
		(!e.closest('aside') || label === 'Log out'));
	found?.scrollIntoView({ block: 'center' });
	const box = found?.getClientRects()[0];
	return box && (globalThis.target = [box.x + box.width / 2, box.y + box.height / 2]);
}`

func (b tab) click(label string) {
	b.Helper()
	b.clickInRow("", label)
}

func (b tab) clickInRow(row, label string) {
	b.Helper()
	b.await("something to click", findTarget, label, row)
	at := evaluate[[]float64](b, `() => target`)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// fill takes pairs of a field's label and its value. Any value ticks a box.
func (b tab) fill(pairs ...string) {
	b.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.await("the field", `(label, value) => {
			const field = [...(document.querySelector('dialog') ?? document).querySelectorAll('label')].find(e => e.textContent.startsWith(label))?.control;
			field?.focus();
			return field && Object.assign(field, { value, checked: true }).dispatchEvent(new Event(field.matches('select') ? 'change' : 'input'));
		}`, pairs[i], pairs[i+1])
	}
}

// confirm answers the open dialog with one of its buttons, and waits for it to say how that went.
func (b tab) confirm(verb, outcome string) {
	b.Helper()
	b.await("a dialog", `() => { document.getElementById('notices').replaceChildren(); return document.querySelector('dialog[open]') }`)
	b.click(verb)
	b.await("the dialog to close", `() => !document.querySelector('dialog')`)
	b.sees(outcome)
}

func (b tab) logIn(user, password string) {
	b.Helper()
	b.await("the login page", `() => document.querySelector('.login')`)
	b.fill("User", user, "Password", password)
	b.click("Log in")
}

func (b tab) logInAsGuest() {
	b.Helper()
	b.open("")
	b.logIn("guest", "guest")
	b.sees("Log out")
}
