package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

func TestAlarmsFailTheHealthChecks(t *testing.T) {
	t.Parallel()
	c := proctest.StartCluster(t, 1, func(c *server.Config) { c.DiskFreeLimit = 1 << 60 })
	for _, check := range []string{"health/checks/alarms", "health/checks/local-alarms", "aliveness-test/%2F"} {
		proctest.Await(t, check+" failing", func() bool {
			status, body := c.Get(0, "/api/"+check)
			return status == http.StatusServiceUnavailable && strings.Contains(string(body), "n1 is low on disk")
		})
	}
	if _, body := c.Get(0, "/api/nodes/n1?columns=disk_free_alarm,mem_alarm"); string(body) != `{"mem_alarm":false,"disk_free_alarm":true}`+"\n" {
		t.Errorf("the node is %s", body)
	}
}
