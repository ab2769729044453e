//go:build interop && linux

package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// A container is an image's files, read-only, on a host of its own.
type container struct {
	image
	host
	daemon
}

// mounts gives the source of each path in a container.
type mounts map[string]string

func newContainer(t *testing.T, i image, h host, volumes mounts, env ...string) *container {
	root := scratchFolder(t)
	run(t, "cp", "--archive", "--no-target-directory", i.root, root)
	write(t, root+"/etc/hosts", "127.0.0.1 localhost\n")
	write(t, root+"/etc/resolv.conf", read(t, "/etc/resolv.conf"))
	volumes["/proc"] = "/proc"
	for path, source := range volumes {
		if must.Get(os.Stat(source))(t).IsDir() {
			must.Succeed(t, os.MkdirAll(filepath.Join(root, path), 0o755))
		} else {
			write(t, filepath.Join(root, path), "")
		}
	}
	must.Succeed(t, unix.Mount(root, root, "", unix.MS_BIND, ""))
	must.Succeed(t, unix.Mount("", root, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	for path, source := range volumes {
		must.Succeed(t, unix.Mount(source, filepath.Join(root, path), "", unix.MS_BIND, ""))
	}
	i.root, i.env = root, slices.Concat(i.env, env)
	return &container{image: i, host: h}
}

// exec is `docker exec`.
func (c *container) exec(args ...string) *exec.Cmd {
	user, group, _ := strings.Cut(c.user, ":")
	cmd := exec.Command("nsenter", "--net=/run/netns/"+c.namespace, "--root="+c.root, "--wd="+c.root, "--setuid="+user, "--setgid="+group, "--")
	cmd.Args, cmd.Env = append(cmd.Args, args...), c.env
	return cmd
}

// says fails the test unless the command succeeds, and prints the text.
func (c *container) says(t *testing.T, text string, args ...string) {
	t.Helper()
	if output, err := c.exec(args...).CombinedOutput(); err != nil || !strings.Contains(string(output), text) {
		t.Errorf("%v: got %v, want %q in:\n%s", args, err, text, output)
	}
}

func (c *container) start(t *testing.T) {
	t.Helper()
	c.daemon = startDaemon(t, c.address, c.exec(c.command...))
}

func (c *container) awaitHealthy(t *testing.T) {
	t.Helper()
	proctest.Await(t, c.address+" is healthy", func() bool { return c.exec(c.healthcheck...).Run() == nil })
}
