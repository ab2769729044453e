// Release builds static binaries of ferry, with an archive for each, Debian packages and checksums.
//
//	go run ./release [--out dist] [OS/ARCH ...]
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var everyTarget = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

func main() {
	log.SetFlags(0)
	log.SetPrefix("release: ")
	out := flag.String("out", "dist", "a new or empty `folder` for the packages")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: go run ./release [--out FOLDER] [TARGET ...]\nThe targets are by default: %s\n", strings.Join(everyTarget, " "))
		flag.PrintDefaults()
	}
	flag.Parse()
	targets := flag.Args()
	if len(targets) == 0 {
		targets = everyTarget
	}
	if err := release(*out, targets); err != nil {
		log.Fatal(err)
	}
}

func release(out string, names []string) error {
	targets, err := parseTargets(names)
	if err != nil {
		return err
	}
	// Go stamps no version in a linked worktree, where .git is a file.
	if info, err := os.Stat(".git"); err != nil || !info.IsDir() {
		return errors.New("the version comes from git, so run this at the root of a clone, not in a copy or a linked worktree")
	}
	if held, _ := os.ReadDir(out); len(held) > 0 {
		return fmt.Errorf("%s is not empty; delete it, or choose another folder with --out", out)
	}
	// Packages in the clone would make the next target's source count as changed, so they are copied there last.
	work, err := os.MkdirTemp("", "ferry-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work) //nolint:errcheck // It is temporary.
	packages := filepath.Join(work, "packages")
	if err := os.Mkdir(packages, 0o755); err != nil {
		return err
	}
	for _, t := range targets {
		log.Print("building ", t)
		if err := pack(t, work, packages); err != nil {
			return fmt.Errorf("%s: %w", t, err)
		}
	}
	sums, err := checksums(os.DirFS(packages))
	if err != nil {
		return err
	}
	if err := os.CopyFS(out, os.DirFS(packages)); err != nil {
		return err
	}
	fmt.Printf("%s", sums)
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

func pack(t target, work, packages string) error {
	b, err := build(t, work)
	if err != nil {
		return err
	}
	if err := b.archive(packages); err != nil || t.os != "linux" {
		return err
	}
	return b.debianPackage(packages)
}

// checksums lists a folder as sha256sum does.
func checksums(folder fs.FS) (sums []byte, err error) {
	files, err := fs.ReadDir(folder, ".")
	for _, file := range files {
		content, err := fs.ReadFile(folder, file.Name())
		if err != nil {
			return nil, err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), file.Name())
	}
	return sums, err
}

// goCommand runs go with some more variables.
func goCommand(variables []string, args ...string) error {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), variables...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", args[0], err, output)
	}
	return nil
}
