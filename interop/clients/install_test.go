//go:build interop

package clients

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// A project is a folder of programs in one language. It returns the folder of an installed copy.
type project func() (string, error)

var (
	jvm = newProject("jvm", "mvn --batch-mode --quiet --threads 4 compile")
	// RocketMQ's broker is a large download, so only the runs that use it build it.
	jvmWithRocketMQ = newProject("jvm", "mvn --batch-mode --quiet --file rocketmq-server compile")
	python          = newProject("python", "python3 -m venv venv", "venv/bin/pip install --quiet --no-deps --requirement requirements.txt")
	node            = newProject("node", "npm ci --ignore-scripts --no-audit --no-fund")
)

func newProject(source string, commands ...string) project {
	return sync.OnceValues(func() (string, error) { return install(source, commands) })
}

func (p project) dir(t *testing.T) string {
	t.Helper()
	dir, err := p()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// install runs commands in a copy of a folder, in the user's cache, unless it has already done so for the same files.
func install(source string, commands []string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "ferry-interop")
	sum, err := fingerprint(os.DirFS(source), commands)
	if err != nil {
		return "", err
	}
	installed := filepath.Join(cache, filepath.Base(source)+"-"+sum)
	if _, err := os.Stat(installed); err == nil {
		return installed, nil
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(cache, filepath.Base(source)+"-files-")
	if err != nil {
		return "", err
	}
	if err := build(dir, source, commands); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	// A link marks the copy as whole, since a Python environment cannot be renamed. Another run may have made it first.
	if err := os.Symlink(dir, installed); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return dir, nil
}

func build(dir, source string, commands []string) error {
	if err := os.CopyFS(dir, os.DirFS(source)); err != nil {
		return err
	}
	for _, command := range commands {
		words := strings.Fields(command)
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("install %s: %s: %w; interop/README.md lists the tools that this needs\n%s", source, command, err, output)
		}
	}
	return nil
}

func fingerprint(files fs.FS, commands []string) (string, error) {
	hash := sha256.New()
	fmt.Fprintln(hash, commands)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		fmt.Fprintf(hash, "%q %q\n", path, content)
		return err
	})
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}
