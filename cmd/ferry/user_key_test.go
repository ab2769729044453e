package main

import "testing"

func TestAccessKeys(t *testing.T) {
	sh := withBroker(t)
	sh.given("password").ok("user", "add", "shop")
	made := decode[map[string]string](sh, "user", "key", "add", "guest")
	if len(made["id"]) < 20 || len(made["secret"]) < 20 || made["id"] == made["secret"] {
		t.Fatalf("the key is %v, want a random id and a random secret", made)
	}
	bring := []string{"user", "key", "add", "shop", "--id", "rocketmq2", "--secret-stdin"}
	sh.given("12345678").prints("id:     rocketmq2\n", bring...)
	sh.given("\ufeff12345678\r\n").ok(bring...) // The same secret, as an editor saves it.
	sh.given("another").fails(`"rocketmq2" exists`, bring...)
	sh.fails("it is empty", bring...)
	sh.fails("too many arguments", "user", "key", "add", "shop", "12345678")
	sh.prints(`[{"id":"rocketmq2","user":"shop"}]`+"\n", "user", "key", "list", "shop", "--json")
	sh.as("shop", "password").fails("not an administrator", "user", "key", "list")

	sh.ok("user", "key", "delete", made["id"])
	sh.fails("does not exist", "user", "key", "delete", made["id"])
	sh.prints("ID         USER\nrocketmq2  shop\n", "user", "key", "list")
}
