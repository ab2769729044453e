//go:build interop && linux

package deploy_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/must"
)

func TestSystemd(t *testing.T) {
	isolated(t, func(t *testing.T, n *network) {
		unit := read(t, "systemd/ferry.service")
		setting := func(name string) string {
			return regexp.MustCompile(`(?m)^` + name + `=(.*)`).FindStringSubmatch(unit)[1]
		}
		machine := image{root: scratchFolder(t), user: "999:999", command: strings.Fields(setting("ExecStart")), env: strings.Fields(setting("Environment"))}
		run(t, "install", "-D", ferryImage(t).root+"/usr/bin/ferry", machine.root+"/usr/bin/ferry")
		write(t, machine.root+"/usr/lib/systemd/system/sysinit.target", "[Unit]\nDescription=What every service waits for\n")
		installed := write(t, machine.root+"/usr/lib/systemd/system/ferry.service", unit)
		if complaints := run(t, "sh", "-c", `systemd-analyze verify --root="$0" "$1" 2>&1`, machine.root, installed); complaints != "" {
			t.Error(complaints)
		}
		run(t, "systemd-analyze", "security", "--offline=true", "--threshold=20", installed) // An exposure of 2 in 10.

		secret, password := rand.Text(), rand.Text()
		var nodes []*container
		var entrances []entrance
		for i := range 3 {
			h := n.addHost(t)
			filledIn := strings.NewReplacer(
				"#FERRY_", "FERRY_", "NAME=n1", fmt.Sprint("NAME=n", i+1), "BIND=10.0.0.1", "BIND="+h.address,
				"10.0.0.1", "172.17.0.2", "10.0.0.2", "172.17.0.3", "10.0.0.3", "172.17.0.4", "SECRET=", "SECRET="+secret, "PASSWORD=", "PASSWORD="+password,
			).Replace(read(t, "systemd/ferry.env"))
			node := newContainer(t, machine, h, mounts{"/var/lib/" + setting("StateDirectory"): newDisk(t, 999, 999, 0o700)},
				regexp.MustCompile(`(?m)^[^#\n].*`).FindAllString(filledIn, -1)...)
			node.healthcheck = []string{"/usr/bin/ferry", "health", "--bind", h.address, "--wait", "30s"}
			node.start(t)
			nodes, entrances = append(nodes, node), append(entrances, entrance{host: h.address, password: password})
		}
		for _, node := range nodes {
			node.awaitHealthy(t)
		}
		for _, e := range entrances {
			e.servesEveryProtocol(t)
		}
		entrances[0].needsAnAccessKey(t)
		losesNothing(t, entrances, func(i int) {
			nodes[i].stop(t, must.Get(time.ParseDuration(setting("TimeoutStopSec")))(t))
			nodes[i].start(t)
			nodes[i].awaitHealthy(t)
		})
	})
}

// newDisk is a folder like a freshly formatted disk.
func newDisk(t *testing.T, user, group int, mode os.FileMode) string {
	disk := scratchFolder(t)
	must.Succeed(t, os.Mkdir(filepath.Join(disk, "lost+found"), 0o700))
	must.Succeed(t, os.Chown(disk, user, group))
	must.Succeed(t, os.Chmod(disk, mode))
	return disk
}
