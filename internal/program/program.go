// Package program builds ferry from this source tree, for tests, fault injection and benchmarks.
package program

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

const module = "github.com/ferrymq/ferry"

// UnderRace reports whether this process has the race detector.
func UnderRace() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Build writes ferry to a path, with the race detector if this process has it and the flags allow.
// It leaves out the debugger's tables, which are slow to link. Stack traces and profiles do not need them.
func Build(ctx context.Context, binary string, flags ...string) error {
	args := []string{"build", "-o", binary, "-ldflags=-w", fmt.Sprint("-race=", UnderRace())}
	if output, err := exec.CommandContext(ctx, "go", slices.Concat(args, flags, []string{module + "/cmd/ferry"})...).CombinedOutput(); err != nil {
		return fmt.Errorf("build ferry (run this in its repository): %w\n%s", err, output)
	}
	return nil
}

// Edits maps a file, from the module's root, to a change of its source.
type Edits map[string]func(source string) (string, error)

// Overlay writes the edited files beside a binary, and returns the flag that has Build use them. The source tree stays as it is.
func (edits Edits) Overlay(ctx context.Context, binary string) (flag string, err error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("find ferry's source (run this in its repository): %w", err)
	}
	replace := map[string]string{}
	for file, edit := range edits {
		original := filepath.Join(strings.TrimSpace(string(root)), file)
		source, err := os.ReadFile(original)
		if err != nil {
			return "", err
		}
		edited, err := edit(string(source))
		if err != nil {
			return "", err
		}
		replace[original] = binary + "." + strings.ReplaceAll(file, "/", "-")
		if err := os.WriteFile(replace[original], []byte(edited), 0o600); err != nil {
			return "", err
		}
	}
	encoded, _ := json.Marshal(map[string]map[string]string{"Replace": replace}) // Strings always encode.
	return "-overlay=" + binary + ".json", os.WriteFile(binary+".json", encoded, 0o600)
}
