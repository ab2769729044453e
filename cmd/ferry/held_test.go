package main

import (
	"strings"
	"testing"
)

func TestPublishSaysWhyItIsHeld(t *testing.T) {
	s := withBroker(t)
	s.declare("orders")
	s.fails("give a size", "vhost", "quota", "/", "0")
	s.fails("does not exist", "vhost", "quota", "missing", "1MB")
	s.ok("vhost", "quota", "/", "1KiB")
	s.ok("publish", "--queue", "orders", strings.Repeat("x", 2040))
	s.shows("/ 2.0KiB 1.0KiB 1 0 0 0 - - - - -", "vhost", "list")

	const reason = `publishers are held: virtual host "/" is at its quota of 1.0 KiB.*"orders" \(2.0 KiB\)`
	patient := s.given("one\ntwo\n").job("publish", "--queue", "orders", "--lines", "--timeout", "1m").start()
	hasty := s.job("publish", "--queue", "orders", "--timeout", "2s", "three").start().exits(1)
	hasty.await(&hasty.stderr, "ferry: no answer within 2s .*"+reason)
	patient.await(&patient.stderr, "^Waiting, since "+reason)
	s.ok("vhost", "quota", "/", "off")
	patient.exits(0)
}
