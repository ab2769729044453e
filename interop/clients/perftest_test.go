//go:build interop

package clients

import (
	"strings"
	"testing"
)

func TestPerfTest(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	perfTest := jvm.java(t, "perftest", "com.rabbitmq.perf.PerfTest")
	for name, flags := range map[string]string{
		"defaults":     "",
		"quorum":       "--quorum-queue --queue quorum --confirm 100 --qos 100 --multi-ack-every 10 --size 1024",
		"transactions": "--flag persistent --queue tx --ptxsize 50 --ctxsize 50 --global-qos 200",
		"stream":       "--stream-queue --queue stream --confirm 100 --qos 100 --stream-consumer-offset first",
	} {
		t.Run(name, func(t *testing.T) {
			output := perfTest.run(t, b, append(strings.Fields(flags+" --pmessages 2000 --cmessages 2000 --uris"), strings.Join(b.urls(), ","))...)
			// PerfTest's exit code does not say why it stopped.
			for _, want := range []string{"Producer reached message limit", "Consumer reached message limit"} {
				if !strings.Contains(output, want) {
					t.Errorf("PerfTest did not say %q:\n%s", want, output)
				}
			}
		})
	}
}
