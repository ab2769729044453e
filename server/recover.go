package server

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/node/folder"
)

// Recover makes the data folder of a stopped node a new cluster of one, unless confirm returns an error.
func Recover(config Config, confirm func(node.Survivor) error) (err error) {
	if _, err := config.FS.List(folder.MessagesDir(config.DataDir)); err != nil {
		return fmt.Errorf("%s is not a node's data folder: %w; give --data the one that `ferry serve` had", config.DataDir, err)
	}
	data, err := folder.Open(config.FS, config.DataDir, "", defaultName)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, data.Close()) }()
	survivor, err := node.Examine(node.Config{Folder: data, SegmentBytes: config.SegmentBytes, Logger: config.Logger})
	if err != nil {
		return err
	}
	if err := confirm(survivor); err != nil {
		return err
	}
	return node.Recover(data)
}
