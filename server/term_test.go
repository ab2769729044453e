package server_test

import (
	"bytes"
	"errors"
	"runtime/debug"
	"syscall"
	"testing"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/server"
)

// failsAtElection is a disk that fails just as Raft stores a new term.
type failsAtElection struct{ disk.OS }

type electionFile struct{ disk.File }

func (d failsAtElection) Open(path string) (disk.File, error) {
	file, err := d.OS.Open(path)
	return electionFile{file}, err
}

func (f electionFile) Sync() error {
	if bytes.Contains(debug.Stack(), []byte("electSelf")) {
		return syscall.EIO
	}
	return f.File.Sync()
}

func TestANodeThatCannotStoreItsTermStopsWithTheCause(t *testing.T) {
	t.Parallel()
	config := anyPorts(t)
	config.FS = failsAtElection{}
	s := must.Get(server.Start(config))(t)
	select {
	case <-s.Failed():
	case <-s.Ready():
		t.Error("it serves")
	}
	if !errors.Is(s.Err(), syscall.EIO) {
		t.Errorf("it failed with %v", s.Err())
	}
	must.Succeed(t, s.Stop())
}
