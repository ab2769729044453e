package server

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/ferrymq/ferry/node/backup"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/folder"
)

// Restore fills an empty data folder from a backup. A node that then starts on it is a new cluster's only member.
// After a failure, the folder is empty again.
func Restore(c Config, from *backup.Backup) error {
	if err := c.validate(); err != nil {
		return err
	}
	if entries, err := ownEntries(c); len(entries) > 0 {
		return fmt.Errorf("data folder %s is not empty, and a restore replaces nothing; empty it, or give --data another folder", c.DataDir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; give --data a folder that this user can write", err)
	}
	data, err := folder.Open(c.FS, c.DataDir, c.Name, defaultName)
	if err != nil {
		return err
	}
	if err = from.Restore(data); err != nil {
		made, _ := ownEntries(c)
		for _, entry := range made {
			err = errors.Join(err, c.FS.Remove(filepath.Join(c.DataDir, entry.Name)))
		}
	}
	return errors.Join(err, data.Close())
}

// ownEntries leaves out what a new volume comes with.
func ownEntries(c Config) ([]disk.Entry, error) {
	entries, err := c.FS.List(c.DataDir)
	return slices.DeleteFunc(entries, func(e disk.Entry) bool { return e.Name == "lost+found" }), err
}
