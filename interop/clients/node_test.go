//go:build interop

package clients

import "testing"

func TestAmqplib(t *testing.T) {
	t.Parallel()
	program{node.dir(t), []string{"node", "amqplib.test.js"}}.run(t, startBroker(t))
}
