package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	goCommand  = regexp.MustCompile(`(?m)^go .*$`)
)

// The README's `go` commands build and test Ferry, as this test has. It runs all the others, against `ferry dev`.
func TestTheREADMEsCommands(t *testing.T) {
	s, bin := withoutBroker(t), t.TempDir()
	readme, err := os.ReadFile(filepath.Join(proctest.Root(), "README.md"))
	if err == nil {
		err = os.Symlink(proctest.Binary(t), filepath.Join(bin, "ferry"))
	}
	if err != nil {
		t.Fatal(err)
	}
	dev := s.job("dev", "--data", t.TempDir(), "--port-offset", fmt.Sprint(freeOffset(t))).start()
	s.url = dev.await(&dev.stdout, `export FERRY_URL=(\S+)\n`)
	leader := decode[client.Cluster](s, "cluster", "status").Leader

	var script strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(string(readme), -1) {
		script.WriteString(strings.ReplaceAll(goCommand.ReplaceAllString(block[1], ""), "PID", fmt.Sprint(dev.awaitPID(leader))))
	}
	sh := exec.CommandContext(t.Context(), "sh", "-exc", script.String())
	firstNode, _, _ := strings.Cut(s.url, ",") // The README sets no URL, so its reader has only this one.
	sh.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "FERRY_URL=" + firstNode}
	printed, err := sh.CombinedOutput()
	if err != nil || !regexp.MustCompile(`(?s)\none order\na second later\n.*\nFaults +0 missing, 0 corrupt,`).Match(printed) {
		t.Errorf("%v:\n%s", err, printed)
	}
	dev.awaitPID(leader + " is back:")
	dev.signal(os.Interrupt).exits(0)
}
