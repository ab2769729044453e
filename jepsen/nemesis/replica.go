package nemesis

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ferrymq/ferry/jepsen/agent"
	"github.com/ferrymq/ferry/jepsen/cluster"
)

// damage harms one file of a node that runs, or that is killed or stopped for the purpose.
func damage(harm func(t *turn, path string, size int64) error) func(*turn) error {
	return func(t *turn) error {
		n := t.pick(fragile)[0]
		do := func() error {
			path, size := t.pickFile(t.Cluster.Folder(n))
			if path == "" {
				return errMissed
			}
			t.note("%s", strings.TrimLeft(filepath.Base(path), "0"))
			if err := harm(t, path, size); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return errMissed
		}
		switch t.random.IntN(3) {
		case 0:
			t.note("killed")
			return t.whileDown(n, killed, do)
		case 1:
			t.note("stopped")
			return t.whileDown(n, terminated, do)
		}
		t.note("running")
		return do()
	}
}

// pickFile picks a kind of file, and then one of those, so that the many segments do not crowd out the rest.
// It leaves the second copy of the node's record alone: a node that loses both has to be wiped.
func (t *turn) pickFile(folder string) (path string, size int64) {
	patterns := []string{"node.1", "snapshots/*.snapshot", "messages/log/*.open", "messages/log/*.log", "messages/log/*.kept"}
	for _, kind := range t.random.Perm(len(patterns)) {
		paths, _ := filepath.Glob(filepath.Join(folder, patterns[kind]))
		for _, i := range t.random.Perm(len(paths)) {
			if info, err := os.Stat(paths[i]); err == nil && info.Size() > 0 {
				return paths[i], info.Size()
			}
		}
	}
	return "", 0
}

func flipBits(t *turn, path string, size int64) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	flipped := false // A running node may have shortened the file.
	for range 1 + t.random.IntN(8) {
		var b [1]byte
		offset := t.random.Int64N(size)
		if _, err := file.ReadAt(b[:], offset); err == nil {
			b[0] ^= 1 << t.random.IntN(8)
			_, err = file.WriteAt(b[:], offset)
			flipped = flipped || err == nil
		}
	}
	return cmp.Or(file.Close(), missedUnless(flipped))
}

func truncate(t *turn, path string, size int64) error {
	return os.Truncate(path, t.random.Int64N(size))
}

func deleteFile(_ *turn, path string, _ int64) error { return os.Remove(path) }

func wipe(t *turn) error {
	n := t.pick(fragile)[0]
	return t.whileDown(n, killed, func() error { return os.RemoveAll(t.Cluster.Folder(n)) })
}

// lag is long enough for the leader to stop keeping its log for a follower, and to collect some.
const lag = 3500 * time.Millisecond

// crashInInstall has a node need a snapshot: by falling behind, or if the leader has kept its log even so, by starting afresh.
func crashInInstall(t *turn) error {
	n := t.pick(fragile)[0]
	crash := t.crashDuring(inInstall[(t.Seed+t.rounds)%uint64(len(inInstall))])
	if t.toss() && !t.Insist {
		if err := t.trapInstall(n, crash, func() error { t.sleep(lag); return nil }); !errors.Is(err, errMissed) {
			return err
		}
	}
	t.note("wiped")
	return t.trapInstall(n, crash, func() error { return os.RemoveAll(t.Cluster.Folder(n)) })
}

// trapInstall kills a node, does something meanwhile, and waits until the node has met its trap or is ready.
func (t *turn) trapInstall(n cluster.Node, crash agent.Crash, meanwhile func() error) error {
	lift := func() {}
	defer func() { lift() }()
	if err := t.whileDown(n, killed, func() error {
		lift = t.Cluster.Impose(crashing([]cluster.Node{n}, crash))
		return meanwhile()
	}); err != nil {
		return err
	}
	_ = t.poll(t.trapWait(), func(ctx context.Context) error {
		if t.missed() == nil {
			return nil
		}
		return t.Cluster.Ready(ctx, n)
	})
	return t.noteTrap()
}

func replaceNode(t *turn) error {
	recruit, err := t.Cluster.Recruit(t.ctx)
	if err != nil {
		return err
	}
	t.note("%s joins", t.Cluster.Name(recruit))
	if err := t.awaitReady(recruit, t.Patience); err != nil {
		return err
	}
	leaving := t.pick(anyone)[0]
	return t.Cluster.Retire(leaving, func() error {
		return t.poll(t.Patience, func(ctx context.Context) error {
			conn, err := t.Cluster.Dial(ctx)
			if err != nil {
				return err
			}
			defer conn.Close() //nolint:errcheck // It has published nothing.
			return conn.Admin().RemoveNode(ctx, t.Cluster.Name(leaving))
		})
	})
}
