package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing/fstest"
)

// archive writes a folder with the binary and its papers: as a zip file for Windows, and otherwise as a tarball.
func (b binary) archive(folder string) error {
	files := fstest.MapFS{b.name(): {Mode: fs.ModeDir | 0o755, ModTime: b.committed}}
	for path, mode := range map[string]fs.FileMode{b.path: 0o755, "LICENSE": 0o644, "README.md": 0o644, "CHANGELOG.md": 0o644} {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		files[b.name()+"/"+filepath.Base(path)] = &fstest.MapFile{Data: content, Mode: mode, ModTime: b.committed}
	}
	extension, write := ".tar.gz", writeTarball
	if b.os == "windows" {
		extension, write = ".zip", writeZip
	}
	var packed bytes.Buffer
	if err := write(&packed, files); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, b.name()+extension), packed.Bytes(), 0o644)
}

func writeTarball(w io.Writer, files fs.FS) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	return errors.Join(archive.AddFS(files), archive.Close(), compressed.Close())
}

func writeZip(w io.Writer, files fs.FS) error {
	archive := zip.NewWriter(w)
	return errors.Join(archive.AddFS(files), archive.Close())
}
