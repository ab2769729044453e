package main

import (
	"fmt"
	"path/filepath"
)

// Go builds this on first use. Naming its version here keeps it out of go.mod.
const nfpm = "github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0"

func (b binary) debianPackage(folder string) error {
	variables := []string{"BINARY=" + b.path, "ARCH=" + b.arch, "VERSION=" + b.version, fmt.Sprint("SOURCE_DATE_EPOCH=", b.committed.Unix())}
	return goCommand(variables, "run", nfpm, "package", "--config", "release/debian/nfpm.yaml", "--target", filepath.Join(folder, b.name()+".deb"))
}
