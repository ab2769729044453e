package server_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestReplicasAreComparedAtOneIndex(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	conn := dial(t, c.NodeURL(0))
	queue := must.Get(conn.DeclareQueue(ctx, "q"))(t)
	compare := func() (index uint64, digests [3]string) {
		for range 100 {
			queue.PublishAsync(ctx, []byte("meanwhile"))
		}
		comparison := must.Get(conn.Admin().CompareReplicas(ctx))(t)
		for _, r := range comparison.Replicas {
			digests[c.Index(r.Name)] = r.Digest
		}
		return comparison.Index, digests
	}

	firstIndex, first := compare()
	if len(first[0]) != 64 || first[1] != first[0] || first[2] != first[0] {
		t.Errorf("the digests are %q", first)
	}

	must.Get(conn.DeclareQueue(ctx, "another"))(t)
	c.Kill(2)
	index, second := compare()
	if index <= firstIndex || second[0] == first[0] || second[0] == "" || second[1] != second[0] || second[2] != "" {
		t.Errorf("with a new queue and a dead node, the digests at %d are %q; at %d they were %q", index, second, firstIndex, first)
	}

	must.Succeed(t, conn.Admin().CreateUser(ctx, "plain", "secret"))
	must.Succeed(t, conn.Admin().Grant(ctx, "plain", client.Permissions{VHost: "/", Read: ".*"}))
	plain := dial(t, strings.Replace(c.NodeURL(0), "guest:guest", "plain:secret", 1))
	if _, err := plain.Admin().CompareReplicas(ctx); !errors.Is(err, client.ErrForbidden) {
		t.Errorf("a user who is no administrator got %v", err)
	}
}
