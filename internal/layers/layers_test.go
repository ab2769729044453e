// Package layers checks the direction of imports that docs/architecture.md describes.
package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ferrymq/ferry/"

// A package may depend on those in later rows, and on its own sub-packages. Through `internal` too, so nothing goes round.
var layers = [][]string{
	{"cmd/ferry", "ferrytest"},
	{"server"},
	{"transport/grpc", "transport/amqp", "transport/rocketmq", "transport/http", "transport/console", "transport/peer", "metrics"},
	{"transport/rabbitmq", "client"},
	{"node", "api"},
	{"fsm"},
	{"routing"},
	{"message"},
	{"wire"},
}

// beside is all that is not part of the product.
var beside = []string{"bench", "deploy", "examples", "internal", "interop", "jepsen", "release"}

func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") })
}

func layerOf(path string) (row int, folder string) {
	for row, folders := range layers {
		if i := slices.IndexFunc(folders, func(folder string) bool { return within(path, folder) }); i >= 0 {
			return row, folders[i]
		}
	}
	return -1, ""
}

// list gives each package's Imports or Deps. Ferry's own paths have no module before them.
func list(t *testing.T, field string) map[string][]string {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{join ."+field+` " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		paths := strings.Fields(line)
		packages[paths[0]] = paths[1:]
	}
	if len(packages["fsm"]) == 0 {
		t.Fatalf("go list printed %s", out)
	}
	return packages
}

func TestImportsPointDown(t *testing.T) {
	for path, dependencies := range list(t, "Deps") {
		row, folder := layerOf(path)
		if row < 0 && !within(path, beside...) {
			t.Errorf("%s is in no layer; add it here and to docs/architecture.md", path)
		}
		for _, other := range dependencies {
			otherRow, otherFolder := layerOf(other)
			switch {
			case row >= 0 && otherRow >= 0 && otherRow <= row && otherFolder != folder:
				t.Errorf("%s depends on %s, which is not beneath it", path, other)
			case within(path, "client", "api") && otherRow >= 0 && !within(other, "api"):
				t.Errorf("%s depends on %s, which is the server's", path, other)
			case folder != "cmd/ferry" && row >= 0 && !within(path, "client") && other == "client":
				t.Errorf("%s depends on the Go client", path)
			}
		}
	}
}

func TestRaftAndTheOutsideWorldStayAtTheEdges(t *testing.T) {
	for path, imports := range list(t, "Imports") {
		for _, other := range imports {
			switch {
			case other == "github.com/hashicorp/raft" && !within(path, "node", "transport/peer"):
				t.Errorf("%s imports Raft", path)
			case within(path, "fsm", "routing", "message", "wire") && within(other, "os", "net", "context", "log", "math/rand", "crypto/rand", "internal"):
				t.Errorf("%s imports %s, and must be a pure function of the log", path, other)
			}
		}
	}
}
