//go:build interop && linux

package deploy_test

import (
	"crypto/rand"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
)

func TestTheManualsDockerRunLine(t *testing.T) {
	isolated(t, func(t *testing.T, n *network) {
		line := regexp.MustCompile(`(?m)^docker run (.*\\\n)*.*`).FindString(read(t, "../docs/deploy.md"))
		flags := pflag.NewFlagSet("docker run", pflag.ContinueOnError)
		ports, env, volume := flags.StringArrayP("publish", "p", nil, ""), flags.StringArrayP("env", "e", nil, ""), flags.String("volume", "", "")
		_, _, _ = flags.Bool("detach", false, ""), flags.String("name", "", ""), flags.Int("stop-timeout", 0, "")
		must.Succeed(t, flags.Parse(strings.Fields(strings.ReplaceAll(line, `\`, ""))))

		e, ferry := entrance{host: "127.0.0.1", password: rand.Text()}, ferryImage(t)
		for i, variable := range *env {
			if variable == "FERRY_ADMIN_PASSWORD" {
				(*env)[i] += "=" + e.password
			}
		}
		_, folder, _ := strings.Cut(*volume, ":")
		c := newContainer(t, ferry, n.addHost(t), mounts{folder: ferry.newVolume(t)}, *env...)
		for _, port := range *ports {
			last := strings.LastIndex(port, ":")
			c.publish(t, port[:last], port[last+1:])
		}
		c.start(t)
		c.awaitHealthy(t)
		c.says(t, "ferry v1.2.3 (", "ferry", "version")
		e.servesEveryProtocol(t)
		must.Succeed(t, e.sendToRocketMQ(t, primitive.Credentials{}))

		t.Log("With no variables, the image lets in nobody from outside.")
		bare := newContainer(t, ferry, n.addHost(t), mounts{folder: ferry.newVolume(t)})
		bare.start(t)
		bare.awaitHealthy(t)
		bare.says(t, "ready", "ferry", "cluster", "status")
		if _, err := client.Dial(t.Context(), "ferry://guest:guest@"+bare.address); !errors.Is(err, client.ErrUnauthenticated) {
			t.Errorf("guest got %v", err)
		}
		entrance{host: bare.address}.needsAnAccessKey(t)
	})
}
