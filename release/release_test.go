//go:build interop && linux

package main

import (
	"archive/zip"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

func command(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	return cmd
}

func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := command(t, dir, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, output)
	}
	return string(output)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// runsACluster passes a message through three nodes of a program, in a folder that has nothing of the source.
func runsACluster(t *testing.T, program string) {
	t.Helper()
	t.Chdir(t.TempDir())
	c := proctest.NewCluster(t, 3)
	c.Programs = map[int]string{0: program, 1: program, 2: program}
	c.StartAll()
	run(t, "", program, "--url", c.NodeURL(0), "queue", "declare", "orders")
	run(t, "", program, "--url", c.NodeURL(1), "publish", "--queue", "orders", "one order")
	if got := run(t, "", program, "--url", c.NodeURL(2), "consume", "orders", "--count", "1"); got != "one order\n" {
		t.Errorf("consumed %q", got)
	}
}

func TestPackages(t *testing.T) {
	source, host := t.TempDir(), "linux/"+runtime.GOARCH
	must.Succeed(t, proctest.Repository(source, "v1.2.3-rc.1"))
	commit := strings.TrimSpace(run(t, source, "git", "rev-parse", "HEAD"))
	version := fmt.Sprintf("ferry v1.2.3-rc.1 (%s, %s)\ncommit: %s\ndata format: ", runtime.Version(), host, commit)
	dist, name := filepath.Join(source, "dist"), "ferry_1.2.3-rc.1_linux_"+runtime.GOARCH

	run(t, source, "go", "run", "./release", host)
	if got := run(t, dist, "sha256sum", "--check", "--strict", "SHA256SUMS"); got != name+".deb: OK\n"+name+".tar.gz: OK\n" {
		t.Errorf("the checksums say %q", got)
	}

	t.Run("archive", func(t *testing.T) {
		unpacked := t.TempDir()
		run(t, unpacked, "tar", "--extract", "--file", filepath.Join(dist, name+".tar.gz"))
		program := filepath.Join(unpacked, name, "ferry")
		file, err := elf.Open(program)
		must.Succeed(t, err)
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Error("the binary is not static")
		}
		must.Succeed(t, file.Close())
		contains(t, run(t, unpacked, "cat", name+"/LICENSE"), "Apache License")
		contains(t, run(t, unpacked, "cat", name+"/docs/install.md"), "ferry version")
		contains(t, run(t, unpacked, program, "version"), version)
		runsACluster(t, program)
	})

	t.Run("deb", func(t *testing.T) {
		root, deb := t.TempDir(), filepath.Join(dist, name+".deb")
		contains(t, run(t, root, "dpkg-deb", "--field", deb), "Version: 1.2.3~rc.1\n", "Architecture: "+runtime.GOARCH)
		run(t, root, "dpkg-deb", "--raw-extract", deb, ".")
		contains(t, run(t, root, "cat", "DEBIAN/conffiles", "usr/lib/systemd/system/ferry.service"), "/etc/ferry/ferry.env\n", "ExecStart=/usr/bin/ferry serve")
		contains(t, run(t, root, "stat", "--format=%a", "etc/ferry/ferry.env"), "600")
		for _, script := range []string{"postinst", "prerm", "postrm"} {
			run(t, root, "sh", "-n", "DEBIAN/"+script)
		}
		program := filepath.Join(root, "usr/bin/ferry")
		contains(t, run(t, root, program, "version"), version)
		runsACluster(t, program)
	})

	t.Run("git URL", func(t *testing.T) {
		clone, bin := t.TempDir(), t.TempDir()
		run(t, clone, "git", "clone", "file://"+source, ".")
		must.Succeed(t, os.WriteFile(filepath.Join(clone, "README.md"), nil, 0o644))
		// With the release's settings, the compiled packages are already in Go's cache.
		run(t, clone, "env", "GOBIN="+bin, "CGO_ENABLED=0", "go", "install", "-buildvcs=auto", "-trimpath", "./cmd/ferry")
		must.Succeed(t, os.RemoveAll(clone))
		program := filepath.Join(bin, "ferry")
		contains(t, run(t, bin, program, "version"), "ferry v1.2.3-rc.1+dirty (", commit+", with uncommitted changes\n")
		runsACluster(t, program)
	})

	t.Run("refusals", func(t *testing.T) {
		for _, refusal := range []struct{ dir, target, want string }{
			{source, host, "dist is not empty"}, {source, "macos", `"macos" is no target`}, {dist, host, "the root of a clone"},
		} {
			t.Chdir(refusal.dir)
			contains(t, fmt.Sprint(release("dist", []string{refusal.target})), refusal.want)
		}
	})
}

func TestWindowsGetsAZipFile(t *testing.T) {
	folder := t.TempDir()
	b := binary{target: target{"windows", "amd64"}, path: filepath.Join(folder, "ferry.exe"), version: "1.2.3"}
	must.Succeed(t, os.WriteFile(b.path, []byte("a program"), 0o600))
	t.Chdir(proctest.Root())
	must.Succeed(t, b.archive(folder))
	archive, err := zip.OpenReader(filepath.Join(folder, "ferry_1.2.3_windows_amd64.zip"))
	must.Succeed(t, err)
	if got, err := fs.ReadFile(archive, "ferry_1.2.3_windows_amd64/ferry.exe"); string(got) != "a program" {
		t.Errorf("got %q, %v", got, err)
	}
	must.Succeed(t, archive.Close())
}
