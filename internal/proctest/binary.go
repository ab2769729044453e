package proctest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Binary returns the path of ferry as built from this source tree, with the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build puts the binary beside the test's own, in a folder that `go test` deletes afterwards.
var build = sync.OnceValues(func() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), "ferry")
	args := []string{"build", "-o", path}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "github.com/ferrymq/ferry/cmd/ferry")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build ferry: %w\n%s", err, strings.TrimSpace(string(output)))
	}
	return path, nil
})
