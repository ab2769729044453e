package proctest

import (
	"encoding/json"
	"errors"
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

// Variant returns the path of a ferry whose source has been edited. Edits maps a file, from the module's root, to its change.
func Variant(t testing.TB, edits map[string]func(source string) string) string {
	t.Helper()
	dir, replace := t.TempDir(), map[string]string{}
	for file, edit := range edits {
		original, edited := filepath.Join(Root(), file), filepath.Join(dir, strings.ReplaceAll(file, "/", "-"))
		source, err := os.ReadFile(original)
		if err != nil || edit(string(source)) == string(source) {
			t.Fatalf("the edit of %s no longer applies (%v)", file, err)
		}
		if err := os.WriteFile(edited, []byte(edit(string(source))), 0o600); err != nil {
			t.Fatal(err)
		}
		replace[original] = edited
	}
	overlay, path := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "ferry")
	encoded, _ := json.Marshal(map[string]map[string]string{"Replace": replace}) // Strings always encode.
	if err := errors.Join(os.WriteFile(overlay, encoded, 0o600), compile(path, "-overlay", overlay)); err != nil {
		t.Fatal(err)
	}
	return path
}

func underRace() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// SkipUnderRace is for tests that measure memory.
func SkipUnderRace(t testing.TB) {
	t.Helper()
	if underRace() {
		t.Skip("the race detector takes several times the memory that it watches")
	}
}

// build puts the binary beside the test's own, in a folder that `go test` deletes afterwards.
var build = sync.OnceValues(func() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), "ferry")
	return path, compile(path)
})

func compile(path string, flags ...string) error {
	args := append([]string{"build", "-o", path}, flags...)
	if underRace() {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "github.com/ferrymq/ferry/cmd/ferry")...).CombinedOutput(); err != nil {
		return fmt.Errorf("build ferry: %w\n%s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
