package proctest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/internal/program"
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
	path, checked := filepath.Join(t.TempDir(), "ferry"), program.Edits{}
	for file, edit := range edits {
		checked[file] = func(source string) (string, error) {
			if edited := edit(source); edited != source {
				return edited, nil
			}
			return "", fmt.Errorf("the edit of %s no longer applies", file)
		}
	}
	overlay, err := checked.Overlay(t.Context(), path)
	if err == nil {
		err = program.Build(t.Context(), path, overlay)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// SkipUnderRace is for tests that measure memory.
func SkipUnderRace(t testing.TB) {
	t.Helper()
	if program.UnderRace() {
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
	return path, program.Build(context.Background(), path)
})
