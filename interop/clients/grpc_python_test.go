//go:build interop

package clients

import (
	"path/filepath"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

var pythonExample = newProject("../../examples/python", "python3 -m venv --clear venv", "venv/bin/pip install --quiet --requirement requirements.txt")

func TestPythonExampleNeedsOnlyTheProtoFiles(t *testing.T) {
	t.Parallel()
	b, installed, stubs := startBroker(t), pythonExample.dir(t), t.TempDir()
	python, api := filepath.Join(installed, "venv/bin/python"), filepath.Join(proctest.Root(), "api")
	protos, err := filepath.Glob(filepath.Join(api, "ferry/v1/*.proto"))
	check(t, err)
	program{stubs, []string{python, "-m", "grpc_tools.protoc", "-I", api, "--python_out=.", "--pyi_out=.", "--grpc_python_out=."}}.run(t, b, protos...)

	// With -P, Python passes over any stubs that were generated beside the example.
	got := program{installed, []string{
		"env", "PYTHONPATH=" + stubs, "FERRY_ADDRESS=" + b.GRPCAddress(0), "FERRY_USER=" + user, "FERRY_PASSWORD=" + password, python, "-P", "orders.py",
	}}.run(t, b)
	if want := "received tea from asia\nreceived coffee from africa\nreceived cocoa from america\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	conn, err := client.Dial(t.Context(), b.URL())
	check(t, err)
	if left, err := conn.Queue("python-orders").Info(t.Context()); err != nil || left.Ready+left.Unacked != 0 {
		t.Errorf("the queue is left as %+v: %v", left, err)
	}
	check(t, conn.Close())
}
