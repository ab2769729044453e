package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBackupAndRestoreRefuseWhatWouldLoseData(t *testing.T) {
	s, dir := withBroker(t), t.TempDir()
	file, data := filepath.Join(dir, "monday"), filepath.Join(dir, "data")
	s.declare("orders")
	s.ok("publish", "--queue", "orders", "one order")
	s.ok("backup", file)
	s.fails("exists, and this replaces nothing", "backup", file)
	s.fails("give a file in a folder", "backup", filepath.Join(dir, "missing", "file"))
	s.given("secret\n").ok("user", "add", "shop")
	s.ok("user", "grant", "shop", "--read", ".*")
	s.as("shop", "secret").fails("not an administrator", "backup", filepath.Join(dir, "stolen"))
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("failed backups left %v", left)
	}

	piped := s.ok("backup", "-")
	if got := decode[restored](s.given(piped), "restore", "-", "--check"); got.Messages != 1 || got.Taken.IsZero() {
		t.Errorf("the check gave %+v", got)
	}
	for problem, content := range map[string]string{
		"cut short":          piped[:len(piped)-1],
		"damaged":            strings.Replace(piped, "one order", "two order", 1),
		"not a Ferry backup": "\x1f\x8b" + piped,
	} {
		s.given(content).fails(problem, "restore", "-", "--check")
		s.given(content).fails(problem, "restore", "-", "--data", data)
	}
	s.ok("restore", file, "--data", data) // So the failures left it empty.
	s.fails("is not empty", "restore", file, "--data", data)
}
