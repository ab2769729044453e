package client_test

import (
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func TestUsersAndPermissions(t *testing.T) {
	vhost, url := freshVHost(t)
	ctx, owner, name := bounded(t), dial(t, url), rand.Text()
	admin := owner.Admin()
	declare(t, owner, "q")
	ok(t, admin.CreateUser(ctx, name, "pass:/word"))
	fails(t, admin.CreateUser(ctx, name, "other"), client.ErrConflict)

	conn := dial(t, urlFor(url, name+":pass:%2Fword", vhost))
	q := conn.Queue("q")
	fails(t, q.Publish(ctx, []byte("refused")), client.ErrForbidden)
	fails(t, errOf(conn.Admin().Users(ctx)), client.ErrForbidden)

	granted := client.Permissions{VHost: vhost, Write: ".*", Read: "^q$"}
	ok(t, admin.Grant(ctx, name, granted))
	ok(t, q.Publish(ctx, []byte("allowed")))
	handler, messages := forward()
	running := consume(t, q, handler)
	equal(t, string(receive(t, messages).Body), "allowed")

	ok(t, admin.SetTags(ctx, name, client.Administrator, "ops"))
	users, err := conn.Admin().Users(ctx)
	ok(t, err)
	equal(t, users[slices.IndexFunc(users, func(u client.User) bool { return u.Name == name })],
		client.User{
			Name: name, Tags: []string{"administrator", "ops"}, Permissions: []client.Permissions{granted},
			TopicPermissions: []client.TopicPermissions{}, Limits: map[client.Limit]int64{},
		})
	ok(t, admin.SetTags(ctx, name))

	ok(t, admin.Revoke(ctx, name, vhost))
	fails(t, running.wait(), client.ErrForbidden)
	fails(t, q.Publish(ctx, nil), client.ErrForbidden)
	ok(t, admin.Grant(ctx, name, granted))
	ok(t, q.Publish(ctx, nil))

	running = consume(t, q, handler)
	ok(t, admin.DeleteUser(ctx, name))
	fails(t, running.wait(), client.ErrUnauthenticated)
	fails(t, errOf(q.Info(ctx)), client.ErrUnauthenticated)
}

func TestChangedPasswordEndsOtherConnsButNotTheOneThatChangedIt(t *testing.T) {
	ctx, name := bounded(t), rand.Text()
	ok(t, dial(t, brokerURL).Admin().CreateUser(ctx, name, "old"))
	url := urlFor(brokerURL, name+":old", "")
	changer, other := dial(t, url).Admin(), dial(t, url).Admin()
	ok(t, changer.SetPassword(ctx, name, "new"))
	ok(t, errOf(changer.User(ctx, "")))
	fails(t, errOf(other.User(ctx, "")), client.ErrUnauthenticated)
}

func TestVHosts(t *testing.T) {
	name, url := freshVHost(t)
	ctx, admin := bounded(t), dial(t, brokerURL).Admin()
	q := declare(t, dial(t, url), "q")
	ok(t, q.Publish(ctx, nil, client.Delay(time.Hour)))
	ok(t, q.PublishBatch(ctx, numbered(2)))
	ok(t, errOf(q.Purge(ctx)))
	find := func() []client.VHost {
		vhosts, err := admin.VHosts(ctx)
		ok(t, err)
		return slices.DeleteFunc(vhosts, func(v client.VHost) bool { return v.Name != name })
	}
	v := find()[0]
	equal(t, []int{v.Queues, v.Delayed, int(v.Discarded["purged"])}, []int{1, 1, 2})
	ok(t, admin.DeleteVHost(ctx, name))
	equal(t, len(find()), 0)
	fails(t, q.Publish(ctx, nil), client.ErrNotFound)
}

func TestParkedMessagesBeyondOnePage(t *testing.T) {
	ctx, conn, q := setUp(t)
	admin := conn.Admin()
	id, err := q.Prepare(ctx, "billing", []byte("paid"), client.ID("m"))
	ok(t, err)
	ok(t, errOf(q.Delete(ctx)))
	fails(t, conn.Commit(ctx, id), client.ErrParked)
	declare(t, conn, "q")
	ok(t, q.PublishBatch(ctx, numbered(1100), client.Delay(time.Second)))
	equal(t, info(t, q).Ready, 0)
	ok(t, errOf(q.Delete(ctx)))

	var parked []client.Parked
	eventually(t, "all are parked", func() bool {
		parked, err = admin.Parked(ctx)
		return err == nil && len(parked) == 1101
	})
	equal(t, []string{parked[0].Key, parked[0].MessageID}, []string{"q", "m"})
	var ids []string
	for _, p := range parked[1:] {
		ids = append(ids, p.ID)
	}
	discarded, err := admin.DiscardParked(ctx, ids...)
	ok(t, err)
	declare(t, conn, "q")
	retried, err := admin.RetryParked(ctx, parked[0].ID, ids[0])
	ok(t, err)
	equal(t, []int{discarded, retried}, []int{1100, 1})
	equal(t, string(get(t, q).Body), "paid")
}

func TestCluster(t *testing.T) {
	cluster, err := dial(t, brokerURL).Admin().Cluster(bounded(t))
	ok(t, err)
	if n := cluster.Nodes; len(n) != 1 || n[0].Name != cluster.Leader || !n[0].Voter || !n[0].Alive || n[0].ID == "" || n[0].Address == "" {
		t.Fatalf("got %+v; want one live voter that leads", cluster)
	}
	status, err := client.ClusterStatus(bounded(t), brokerURL)
	ok(t, err)
	equal(t, status.Nodes[0].Report.State, "ready")
	status.Nodes[0].Report = cluster.Nodes[0].Report // It changes from moment to moment.
	equal(t, status, cluster)
}
