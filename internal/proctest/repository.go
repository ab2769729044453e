package proctest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Root returns the folder of this source tree.
func Root() string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..")
}

// Repository makes a git repository in an empty folder. Its one commit has this source tree, with any changes, and the tag given.
func Repository(folder, tag string) error {
	for _, args := range [][]string{
		{"init", "--quiet"},
		{"--work-tree", Root(), "add", "--all"},
		{"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "Test"},
		{"reset", "--quiet", "--hard"},
		{"tag", tag},
	} {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = folder, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("git %v: %w\n%s", args, err, output)
		}
	}
	return nil
}
