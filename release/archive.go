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

// archive writes a folder with the binary, its papers and the manual: as a zip file for Windows, and otherwise as a tarball.
func (b binary) archive(folder string) error {
	inFolder := &fstest.MapFile{Mode: fs.ModeDir | 0o755, ModTime: b.committed}
	files := fstest.MapFS{b.name(): inFolder, b.name() + "/docs": inFolder}
	manual, err := filepath.Glob("docs/*.*")
	if err != nil {
		return err
	}
	for _, path := range append(manual, "LICENSE", "README.md", "CHANGELOG.md", b.path) {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		inside, mode := filepath.ToSlash(path), fs.FileMode(0o644)
		if path == b.path {
			inside, mode = filepath.Base(path), 0o755
		}
		files[b.name()+"/"+inside] = &fstest.MapFile{Data: content, Mode: mode, ModTime: b.committed}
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
