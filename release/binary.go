package main

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type target struct{ os, arch string }

func (t target) String() string { return t.os + "/" + t.arch }

func parseTargets(names []string) (targets []target, err error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.Contains(everyTarget, name) {
			return nil, fmt.Errorf("%q is no target; after any flags, give some of: %s", name, strings.Join(everyTarget, " "))
		}
		os, arch, _ := strings.Cut(name, "/")
		targets = append(targets, target{os, arch})
	}
	return targets, nil
}

// A binary is ferry for one target. Its packages take their version and dates from it, so they agree with `ferry version`.
type binary struct {
	target
	path      string
	version   string
	committed time.Time
}

func build(t target, folder string) (binary, error) {
	b := binary{target: t, path: filepath.Join(folder, "ferry")}
	if t.os == "windows" {
		b.path += ".exe"
	}
	variables := []string{"CGO_ENABLED=0", "GOOS=" + t.os, "GOARCH=" + t.arch}
	if err := goCommand(variables, "build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", b.path, "./cmd/ferry"); err != nil {
		return b, err
	}
	info, err := buildinfo.ReadFile(b.path)
	if err != nil {
		return b, err
	}
	b.version = strings.TrimPrefix(info.Main.Version, "v")
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			b.committed, err = time.Parse(time.RFC3339, setting.Value)
			return b, err
		}
	}
	return b, errors.New("the binary records no commit; commit the source first")
}

// name is that of the binary's packages, without an extension.
func (b binary) name() string { return fmt.Sprintf("ferry_%s_%s_%s", b.version, b.os, b.arch) }
