//go:build interop

package console

import (
	"slices"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func manageQueue(b tab, s shop) {
	b.open("queues")
	b.click("New queue")
	b.click("Settings")
	b.fill("Name", "jobs", "Message TTL", "soon")
	b.click("Create")
	b.sees("“soon” is not a duration")
	b.fill("Message TTL", "1h 30m")
	b.confirm("Create", "jobs Queue in virtual host /")

	b.click("Publish")
	b.fill("Body", "première", "Headers", "attempt=3\r\nwho = ann")
	b.confirm("Publish", "Published the message.")
	b.click("Messages")
	b.click("première")
	b.sees("attempt: 3", "who: ann", "9 B")
	for m, err := range s.Queue("jobs").Peek(s.ctx) {
		if check(b, err); string(m.Body) != "première" || m.Redeliveries != 0 {
			b.Errorf("after browsing, the queue has %q, redelivered %d times", m.Body, m.Redeliveries)
		}
	}

	b.click("Settings")
	b.sees("90m", "declared")
	b.click("Change settings")
	b.fill("Message TTL", "", "Max length", "1,000")
	b.confirm("Apply", "Max length 1000")
	b.seesNo("90m")
	b.click("Pause")
	b.confirm("Pause", "Resume it when")
	b.click("Resume")
	b.confirm("Resume", "Resumed jobs.")

	b.click("Purge")
	b.do(chromedp.KeyEvent(kb.Enter)) // Cancel has the focus.
	b.await("the dialog to close", `() => !document.querySelector('dialog')`)
	if s.ready("jobs") != 1 {
		b.Error("a purge that was not confirmed took effect")
	}
	b.click("Purge")
	b.confirm("Purge", "Discarded 1 message.")
	b.click("Delete")
	b.confirm("Delete", "in all.")
	if _, err := s.Queue("jobs").Info(s.ctx); err == nil {
		b.Error("the queue is still there")
	}
}

func redrive(b tab, s shop) {
	b.open("queue?name=payments.dead&tab=messages")
	b.click("48200")
	b.sees("rejected in payments, 1 time")
	b.click("Redrive")
	b.confirm("Redrive", "Moved 3 messages.")
	if back := s.ready("payments"); back != 3 {
		b.Errorf("%d dead letters went back", back)
	}

	evaluate[int](b, `() => {
		import('./console/ui/dialog.js').then(({ ask }) => ask({ title: 'Endless?', verb: 'Begin' }, async (_, progress) => {
			for (;; await new Promise(requestAnimationFrame)) progress('Under way.');
		}));
		return 0;
	}`)
	b.click("Begin")
	b.sees("Under way.")
	b.confirm("Cancel", "Stopped. Under way.")
}

func manageStream(b tab, _ shop) {
	b.open("queue?name=events&tab=messages&partition=1")
	b.sees("48229", "48210")
	b.seesNo("48209")
	b.click("Next")
	b.sees("48209", "48200")
	b.click("Groups")
	b.click("Rewind")
	b.fill("To", "next")
	b.confirm("Rewind", "analytics events 0 0")
	b.click("Rewind")
	b.confirm("Rewind", "events 0 30")
	b.clickInRow("analytics", "Delete")
	b.confirm("Delete", "It has no groups")
	b.open("queues")
	b.click("New stream")
	b.fill("Name", "audit", "Partitions", "3")
	b.confirm("Create", "Stream in virtual host / · 3 partitions")
}

func settleWaiting(b tab, s shop) {
	b.open("scheduled")
	b.clickInRow("reminder-0", "Cancel")
	b.confirm("Discard", "Cancelled 1 message.")
	b.seesNo("reminder-0")
	b.clickInRow("reminder-1", "Reschedule")
	b.fill("Deliver after", "0")
	b.confirm("Reschedule", "Rescheduled 1 message.")

	b.open("transactions")
	b.clickInRow("billing-0", "Commit")
	b.confirm("Commit", "Committed")
	b.seesNo("billing-0")
	b.clickInRow("billing-1", "Roll back")
	b.confirm("Roll back", "Nothing is undecided")
	b.open("queue?name=refunds")
	b.sees("Published 1 ")

	b.open("parked")
	b.clickInRow("webhooks-0", "Discard")
	b.confirm("Discard", "Discarded 1 message.")
	b.seesNo("webhooks-0")
	b.clickInRow("webhooks-1", "Retry")
	b.confirm("Retry", "Nothing is parked")
	if emails, webhooks := s.ready("emails"), s.ready("webhooks"); emails != 1 || webhooks != 1 {
		b.Errorf("%d scheduled and %d parked messages arrived, want 1 of each", emails, webhooks)
	}
}

func manageExchange(b tab, s shop) {
	b.open("exchanges?q=tills")
	b.click("New exchange")
	b.fill("Name", "tills", "Type", "EXCHANGE_TYPE_TOPIC")
	b.confirm("Create", "tills topic")
	b.click("tills")
	b.click("New binding")
	b.fill("Named", "invoices", "Key", "a.*")
	b.confirm("Bind", "tills a.* invoices")
	b.click("Publish")
	b.fill("Routing key", "b")
	b.click("Publish")
	b.await("a refusal", `() => document.querySelector('dialog .banner')`)
	b.fill("Routing key", "a.b")
	b.confirm("Publish", "Published the message.")
	if s.ready("invoices") != 1 {
		b.Error("the message did not follow the binding")
	}
	b.click("Unbind")
	b.confirm("Unbind", "It has no bindings")
	b.open("exchanges?q=tills")
	b.click("Delete")
	b.confirm("Delete", "Nothing matches “tills”")
}

func closeClient(b tab, _ shop) {
	b.open("connections")
	b.click("AMQP")
	b.seesNo("checkout")
	b.click("warehouse")
	b.sees("product amqp091-go", "refunds", "Unconfirmed")
	b.click("Close")
	b.confirm("Close", "open, on all nodes")
	b.seesNo("warehouse")
}

func manageAccess(b tab, s shop) {
	b.open("vhosts")
	b.click("New virtual host")
	b.fill("Name", "büro/1")
	b.confirm("Create", "Created büro/1.")
	b.clickInRow("büro/1", "Quota")
	b.fill("Bytes", "2048")
	b.confirm("Save", "0 B of 2 KiB")
	b.clickInRow("büro/1", "Limits")
	b.fill("max-queues", "7")
	b.confirm("Save", "max-queues 7")
	b.click("büro/1")
	b.sees("There are no queues yet")

	b.open("users?q=ann")
	b.click("New user")
	b.fill("Name", "ann", "Password", "first secret", "management", "on")
	b.confirm("Create", "No virtual host")
	b.click("Grant")
	b.fill("Virtual host", "büro/1", "Write", "^in$")
	b.confirm("Grant", "write ^in$")
	b.click("Tags")
	b.fill("monitoring", "on")
	b.confirm("Save", "Changed the tags.")
	ann, err := s.Admin().User(s.ctx, "ann")
	if check(b, err); !slices.Equal(ann.Tags, []string{"management", "monitoring"}) || len(ann.Permissions) != 1 || ann.Permissions[0].VHost != "büro/1" {
		b.Errorf("ann is %+v", ann)
	}
	b.click("Revoke")
	b.confirm("Revoke", "No virtual host")
	b.click("Grant")
	b.fill("Or apply", "shop")
	b.confirm("Grant", "keys of shop in /")
	b.click("Revoke")
	b.confirm("Revoke", "No virtual host")
	b.click("Password")
	b.fill("Password", "second secret")
	b.confirm("Change", "Changed the password.")
	b.click("Delete")
	b.confirm("Delete", "Nothing matches “ann”")
	b.open("vhosts?q=büro")
	b.click("Delete")
	b.confirm("Delete", "Nothing matches")
}

func managePolicy(b tab, _ shop) {
	b.open("policies")
	b.click("New policy")
	b.fill("Name", "short", "Pattern", "^invoices$", "Max length", "9", "Overflow", "reject publish", "At least once", "on")
	b.confirm("Save", "Overflow reject publish")
	b.clickInRow("short", "Edit")
	b.fill("Retry delay", "250ms")
	b.confirm("Save", "Max length 9 Overflow reject publish Retry delay 250ms")
	b.sees("at least once")
	b.open("queue?name=invoices&tab=settings")
	b.sees("policy short")
	b.open("policies")
	b.clickInRow("short", "Delete")
	b.confirm("Delete", "Deleted short.")
	b.seesNo("^invoices$")
}

func moveDefinitions(b tab, s shop) {
	b.open("vhosts")
	evaluate[int](b, `() => { URL.createObjectURL = blob => (globalThis.saved = blob, '#/vhosts'); HTMLAnchorElement.prototype.click = () => {}; return 0 }`)
	b.click("Export definitions")
	b.confirm("Export", "Exported the definitions.")
	s.made(s.Queue("lost-and-found").Delete(s.ctx))
	b.click("Import definitions")
	b.await("the file's field", `() => {
		const chosen = new DataTransfer();
		chosen.items.add(new File([saved], 'definitions.json'));
		return document.querySelector('input[type=file]').files = chosen.files;
	}`)
	b.click("Check")
	b.sees("Import these?", "of which 1 new")
	if _, err := s.Queue("lost-and-found").Info(s.ctx); err == nil {
		b.Error("the check made the queue")
	}
	b.await("one dialog", `() => document.querySelectorAll('dialog').length === 1`)
	b.confirm("Import", "Imported the definitions.")
	s.made(s.Queue("lost-and-found").Info(s.ctx))
}

func manageNodes(b tab, s shop) {
	b.open("")
	b.clickInRow("n3", "Drain")
	b.confirm("Drain", "Drained n3.")
	b.clickInRow("n3", "Undrain")
	b.confirm("Undrain", "Undrained n3.")
	s.Stop(2)
	b.sees("2 of 3 nodes ready")
	s.Stop(1)
	b.sees("with no leader")
	b.do(chromedp.Reload())
	b.sees("with no leader", "n2", "free of")
	s.Stop(0)
	b.sees("Not up to date.")
}
