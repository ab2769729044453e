//go:build interop

package console

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/client"
)

var screenshots = flag.String("screenshots", "", "a folder in which to save a picture of every page: empty and busy, light and dark, wide and narrow")

type look struct {
	name, scheme string
	width        int64
}

var looks = []look{{"light", "light", 1280}, {"dark", "dark", 1280}, {"narrow", "light", 390}}

// TestScreenshots also fails if a page is wider than its window.
func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("give -screenshots and a folder")
	}
	check(t, os.MkdirAll(*screenshots, 0o755))
	s := openShop(t, 3)
	b := openBrowser(t, s.HTTPAddress(0))
	b.failOnScriptErrors()
	b.open("")
	b.save("login", looks...)
	b.logInAsGuest()
	for _, p := range pages {
		b.open(p.path)
		b.save("empty-"+p.path, looks[0])
	}
	s.stock()
	defer s.trade()()
	for _, p := range pages[1:] {
		b.open(p.path)
		b.save("busy-"+p.path, looks...)
	}
	for name, steps := range map[string][]string{
		"route":      {"routing?key=orders.eu.paid"},
		"messages":   {"queue?name=payments.dead&tab=messages", "48201"},
		"stream":     {"queue?name=events&tab=messages"},
		"settings":   {"queue?name=orders.eu&tab=settings"},
		"connection": {"connections", "warehouse"},
		"publish":    {"queue?name=emails", "Publish"},
		"purge":      {"queue?name=emails&tab=bindings", "Purge"},
		"policy":     {"policies", "Edit"},
	} {
		b.open(steps[0])
		for _, label := range steps[1:] {
			b.click(label)
		}
		b.await("the page", `name => name !== 'connection' || document.body.innerText.includes('Unconfirmed')`, name)
		b.save("busy-"+name, looks...)
		evaluate[int](b, `() => document.querySelector('dialog')?.close() ?? 0`)
	}
	b.open("queue?name=orders.asia")
	b.await("some history", `() => document.querySelector('polyline')?.points.length > 15`)
	b.save("busy-queue", looks...)
	b.open("")
	b.save("busy-overview", looks...)
}

func (b tab) save(name string, looks ...look) {
	b.Helper()
	for i := range looks {
		l := looks[len(looks)-1-i] // It ends as it began.
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: l.scheme}}})
		check(b, err)
		b.do(chromedp.EmulateViewport(l.width, 800))
		if evaluate[bool](b, `() => document.documentElement.scrollWidth > innerWidth`) {
			b.Errorf("%s is wider than a %s window", name, l.name)
		}
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		check(b, err)
		check(b, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s.png", l.name, name)), picture, 0o644))
	}
}

// trade sends orders in waves until it is stopped. Asia's are handled too slowly.
func (s shop) trade() (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var working sync.WaitGroup
	for queue, work := range map[string]time.Duration{"orders.eu": 0, "emails": 0, "invoices": 0, "orders.asia": 70 * time.Millisecond} {
		conn := s.dial(queue + " worker")
		working.Go(func() {
			_ = conn.Queue(queue).Consume(ctx, func(context.Context, *client.Message) error { // It ends with the trade.
				time.Sleep(work)
				return nil
			}, client.Prefetch(20))
		})
	}
	working.Go(func() {
		_ = s.Stream("events").Group("ledger").Consume(ctx, func(context.Context, *client.Record) error { return nil })
	})
	keys := []string{"orders.eu.paid", "orders.eu.created", "orders.eu.paid", "orders.eu.shipped", "orders.asia.created"}
	working.Go(func() {
		for began := time.Now(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			var wave sync.WaitGroup
			for i := range int(30 + 10*math.Sin(time.Since(began).Seconds()/6)) {
				wave.Go(func() { _ = s.Exchange("shop").Publish(ctx, keys[i%len(keys)], order(i)) })
			}
			wave.Wait()
		}
	})
	return func() {
		cancel()
		working.Wait()
	}
}
