package outside_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestOnlyTheTagLinksTheAgent(t *testing.T) {
	for tags, want := range map[string]bool{"": false, "faults": true} {
		packages, err := exec.Command("go", "list", "-deps", "-tags", tags, "github.com/ferrymq/ferry/cmd/ferry").CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, packages)
		}
		if has := strings.Contains(string(packages), "ferry/jepsen"); has != want {
			t.Errorf("with tags %q, ferry links a package of jepsen: %v", tags, has)
		}
	}
}
