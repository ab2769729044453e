//go:build interop && linux

package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestAnotherModuleUsesTheClientWithoutTheServer(t *testing.T) {
	const ferry = "github.com/ferrymq/ferry"
	shop := t.TempDir()
	must.Succeed(t, os.CopyFS(shop, os.DirFS("testdata/shop")))
	run(t, shop, "go", "mod", "init", "example.com/shop")
	run(t, shop, "go", "mod", "edit", "-replace", ferry+"="+proctest.Root())
	run(t, shop, "go", "mod", "tidy")

	compiled := strings.Fields(run(t, shop, "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "."))
	if !slices.Contains(compiled, ferry+"/client") {
		t.Fatalf("it compiles %v", compiled)
	}
	allowed := []string{"example.com/shop", ferry + "/client", ferry + "/api", ferry + "/internal/", "google.golang.org/", "golang.org/x/"}
	for _, path := range compiled {
		if !slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
			t.Errorf("a user of the client compiles %s", path)
		}
	}
	contains(t, run(t, shop, "go", "test", "-count=1", "-v", "."), "--- PASS: TestOrder")
}
