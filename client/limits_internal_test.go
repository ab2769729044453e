package client

import (
	"testing"

	"github.com/ferrymq/ferry/message"
)

// The client may not import the server's packages, so it has these numbers too.
func TestTheLimitsAreTheServers(t *testing.T) {
	got := [...]int{maxBodyBytes, maxHeaderBytes, maxHeaderDepth, maxNameBytes}
	if want := [...]int{message.MaxBodyBytes, message.MaxHeaderBytes, message.MaxHeaderDepth, message.MaxNameBytes}; got != want {
		t.Errorf("the client's limits are %v, and the server's %v", got, want)
	}
}
