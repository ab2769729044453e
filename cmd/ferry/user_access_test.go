package main

import (
	"testing"

	"github.com/ferrymq/ferry/client"
)

func TestTagsHashesTopicsAndLimits(t *testing.T) {
	sh := withBroker(t)
	sh.given("secret").ok("user", "add", "ann", "--tags", "ops, monitoring")
	sh.ok("user", "promote", "ann")
	sh.ok("user", "limit", "ann", "max-channels", "5")
	sh.ok("user", "grant-topic", "ann", "amq.topic", "--write", "^a")
	ann := sh.as("ann", "secret")
	ann.prints("name:        ann\ntags:        administrator,ops,monitoring\nlimits:      max-channels=5\ntopics:      / amq.topic write='^a' read=''\n", "user", "info")
	sh.fails("no limit called", "user", "limit", "ann", "max-queues", "5")
	sh.fails("whole number", "user", "limit", "ann", "max-channels", "many")
	sh.ok("user", "limit", "ann", "max-channels", "off")
	sh.ok("user", "clear-topic", "ann")
	sh.ok("user", "tags", "ann", "")
	ann.prints(`{"name":"ann","tags":[],"permissions":[],"topic_permissions":[],"limits":{}}`+"\n", "user", "info", "--json")

	hash := decode[client.PasswordHash](sh, "user", "hash", "ann")
	sh.given(hash.Hash+"\n").ok("user", "add", "bob", "--hashed", hash.Algorithm)
	sh.as("bob", "secret").ok("user", "info")
	sh.ok("user", "passwd", "bob", "--no-password")
	sh.as("bob", "secret").fails("password is wrong", "user", "info")

	sh.fails("does not exist", "vhost", "set", "shop", "--tags", "eu")
	sh.ok("vhost", "add", "shop", "--description", "Orders", "--tags", "eu")
	sh.ok("vhost", "set", "shop", "--default-queue-type", "quorum")
	sh.ok("vhost", "limit", "shop", "max-queues", "9,000")
	sh.shows("shop 0B - 0 0 0 0 - max-queues=9000 quorum eu Orders", "vhost", "list")
}
