package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/server"
)

// A build is what the Go toolchain stamped on this program, and what data and clusters it can work with.
type build struct {
	Release       string      `json:"release"`
	Commit        string      `json:"commit"` // Empty if it was not built in a clone.
	Dirty         bool        `json:"dirty"`
	Go            string      `json:"go"`
	Platform      string      `json:"platform"`
	Format        int         `json:"format"`
	OldestVersion fsm.Version `json:"oldest_version"`
	NewestVersion fsm.Version `json:"newest_version"`
}

func thisBuild() build {
	b := build{
		Release: server.Release(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Format: folder.Format, OldestVersion: fsm.OldestVersion, NewestVersion: fsm.NewestVersion,
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch setting.Key {
			case "vcs.revision":
				b.Commit = setting.Value
			case "vcs.modified":
				b.Dirty = setting.Value == "true"
			}
		}
	}
	return b
}

func (b build) source() string {
	switch {
	case b.Commit == "":
		return "not recorded"
	case b.Dirty:
		return b.Commit + ", with uncommitted changes"
	}
	return b.Commit
}

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version, its commit, and the data that it reads",
		RunE: func(*cobra.Command, []string) error {
			b := thisBuild()
			return c.print(b,
				fmt.Sprintf("ferry %s (%s, %s)", b.Release, b.Go, b.Platform),
				"commit: "+b.source(),
				fmt.Sprint("data format: ", b.Format),
				fmt.Sprintf("cluster versions: %d to %d", b.OldestVersion, b.NewestVersion))
		},
	}
}
