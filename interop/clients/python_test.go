//go:build interop

package clients

import "testing"

// unittest names Python's test runner, with variables to add to its environment.
func unittest(t *testing.T, variables ...string) program {
	t.Helper()
	return program{python.dir(t), append(append([]string{"env"}, variables...), "venv/bin/python", "-m", "unittest", "--verbose")}
}

func TestPika(t *testing.T) {
	t.Parallel()
	unittest(t).run(t, startBroker(t), "test_pika")
}

func TestCelery(t *testing.T) {
	t.Parallel()
	unittest(t, "QUEUE_TYPE=classic").run(t, startBroker(t), "test_celery.Tasks", "test_celery.Control")
}

func TestCeleryOnQuorumQueues(t *testing.T) {
	t.Parallel()
	unittest(t, "QUEUE_TYPE=quorum").run(t, startBroker(t), "test_celery.Tasks", "test_celery.QuorumQueues")
}
