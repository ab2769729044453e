package server_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/node"
)

func TestEveryNodeFindsAnAccessKeyAtOnce(t *testing.T) {
	t.Parallel()
	plan, servers := startInProcess(t, 3)
	ctx, admin := testContext(t), dial(t, plan.URL()).Admin()
	for i := range 30 {
		id := fmt.Sprint("key", i)
		must.Succeed(t, admin.CreateAccessKey(ctx, client.AccessKey{ID: id, User: "guest"}, "secret of "+id))
		if user, secret, err := servers[i%3].Node().AccessKey(ctx, id); user != "guest" || secret != "secret of "+id || err != nil {
			t.Fatalf("%s has the user %q and the secret %q (%v)", id, user, secret, err)
		}
	}
	for _, id := range []string{"", "key30"} {
		if _, secret, err := servers[0].Node().AccessKey(ctx, id); secret != "" || !errors.Is(err, node.ErrBadAccessKey) {
			t.Errorf("the key %q has the secret %q (%v)", id, secret, err)
		}
	}
}
