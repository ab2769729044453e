package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/internal/testcerts"
	"github.com/ferrymq/ferry/server"
)

func TestAlarmsAndOldCertificatesFailTheHealthChecks(t *testing.T) {
	t.Parallel()
	lastsADay := testcerts.NewAuthority(t).Issue("ferry")
	c := proctest.StartCluster(t, 1, func(c *server.Config) {
		c.DiskFreeLimit, c.TLS.Certificate, c.TLS.Key = 1<<60, lastsADay.CertFile, lastsADay.KeyFile
	})
	for period, want := range map[string]int{"0/days": http.StatusOK, "1/weeks": http.StatusServiceUnavailable} {
		if status, body := c.Get(0, "/api/health/checks/certificate-expiration/"+period); status != want {
			t.Errorf("the certificate's check for %s gave %d %s", period, status, body)
		}
	}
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
