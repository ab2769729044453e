package server_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

func TestEachFileOfDefinitionsIsLoadedOnce(t *testing.T) {
	t.Parallel()
	file := func(queues string) string {
		path := filepath.Join(t.TempDir(), "definitions.json")
		must.Succeed(t, os.WriteFile(path, []byte(`{"queues": [`+queues+`], "parameters": [{"component": "shovel", "name": "s"}]}`), 0o600))
		return path
	}
	first := file(`{"name": "a"}, {"name": "b"}`)
	c, ctx := proctest.StartCluster(t, 3, func(c *server.Config) { c.Definitions = first }), testContext(t)
	conn := dial(t, c.URL())
	expect := func(want ...string) {
		t.Helper()
		queues := must.Get(conn.Queues(ctx))(t)
		if !slices.EqualFunc(queues, want, func(q client.QueueInfo, name string) bool { return q.Name == name }) {
			t.Fatalf("the queues are %+v, want %v", queues, want)
		}
	}
	expect("a", "b")
	logs := c.Logs()
	if strings.Count(logs, "loaded the definitions") != 1 || !strings.Contains(logs, "no shovels") {
		t.Error("one node should have logged the import, with what it ignored")
	}

	must.Get(conn.Queue("b").Delete(ctx))(t)
	c.Nodes[0].Definitions = file(`{"name": "a"}, {"name": "c"}`)
	c.Restart(0)
	c.Restart(1) // With the first file.
	expect("a", "c")

	c.Nodes[2].Definitions = file(`{"name": "d"}, {"name": "a", "durable": false}`)
	c.Kill(2)
	c.Start(2)
	if code := c.AwaitExit(2); code != 1 || !strings.Contains(c.Log(2), `exists with durable=true`) {
		t.Errorf("a node whose file conflicts exited with %d", code)
	}
	expect("a", "c")
}

func TestAFileMayReplaceTheAdministratorInEitherOrder(t *testing.T) {
	t.Parallel()
	const demoted = `{"name": "guest", "password": "guest", "tags": []}`
	file := func(users string) string {
		path := filepath.Join(t.TempDir(), "definitions.json")
		must.Succeed(t, os.WriteFile(path, []byte(`{"users": [`+users+`]}`), 0o600))
		return path
	}
	c := proctest.StartCluster(t, 1)
	c.Kill(0)
	c.Nodes[0].Definitions = file(demoted + `, {"name": "app", "password": "secret", "tags": []}`)
	c.Start(0)
	if code := c.AwaitExit(0); code != 1 || !strings.Contains(c.Log(0), `users[0] "guest": user "guest" is the only administrator`) {
		t.Fatalf("a node whose file leaves no administrator exited with %d", code)
	}
	c.Nodes[0].Definitions = file(demoted + `, {"name": "ops", "password": "secret", "tags": ["administrator"]}`)
	c.Start(0)
	proctest.Await(t, "the file is loaded", func() bool { return strings.Contains(c.Log(0), "loaded the definitions") })
}
