package server_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/server"
)

// addTenant makes a virtual host with a user of the same name, and returns that user's URL.
func addTenant(t *testing.T, admin client.Admin, address, name string) string {
	t.Helper()
	must.Succeed(t, admin.CreateVHost(t.Context(), name))
	must.Succeed(t, admin.CreateUser(t.Context(), name, "password"))
	must.Succeed(t, admin.Grant(t.Context(), name, client.Permissions{VHost: name, Configure: ".*", Write: ".*", Read: ".*"}))
	return fmt.Sprintf("ferry://%s:password@%s/%s", name, address, name)
}

func asTenant(ctx context.Context, user, vhost string) context.Context {
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":password"))
	return metadata.NewOutgoingContext(ctx, metadata.Pairs(api.AuthorizationKey, login, api.VHostKey, vhost))
}

func awaitHold(t *testing.T, conn *client.Conn, want string) (reason string) {
	t.Helper()
	proctest.Await(t, "the client learns "+want, func() bool {
		reason = conn.Held()
		return strings.Contains(reason, want)
	})
	return reason
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(testContext(t), d)
	t.Cleanup(cancel)
	return ctx
}

func storedBytes(t *testing.T, admin client.Admin, vhost string) int64 {
	t.Helper()
	for _, v := range must.Get(admin.VHosts(t.Context()))(t) {
		if v.Name == vhost {
			return v.StoredBytes
		}
	}
	t.Fatalf("there is no virtual host %q", vhost)
	return 0
}

func TestAQuotaHoldsItsOwnPublishersOverEveryDoor(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	operator := dial(t, c.URL())
	admin := operator.Admin()
	shop := dial(t, addTenant(t, admin, c.GRPCAddress(0), "shop"))
	addTenant(t, admin, c.GRPCAddress(0), "other")
	const quota, size, reason = 1 << 20, 100_000, `virtual host "shop" is at its quota of 1.0 MiB`
	must.Succeed(t, admin.SetQuota(ctx, "shop", quota))
	orders := must.Get(shop.DeclareQueue(ctx, "orders"))(t)
	half := must.Get(orders.Prepare(ctx, "billing", make([]byte, size)))(t)
	var last *client.Confirmation
	for range 100 {
		last = orders.PublishAsync(ctx, make([]byte, size))
	}
	awaitHold(t, shop, `"orders"`)
	if err := last.Wait(within(t, 300*time.Millisecond)); !errors.Is(err, client.ErrHeld) || !strings.Contains(err.Error(), reason) {
		t.Errorf("the Go client gives %v", err)
	}
	if stored := storedBytes(t, admin, "shop"); stored < quota || stored > quota+1<<20 {
		t.Errorf("%d bytes are stored, want the quota and at most a batch more", stored)
	}

	c.Restart(1) // The quota and its use come back from the disk.
	var header metadata.MD
	request := &api.PublishRequest{Queue: "orders", Message: &api.Message{}}
	_, err := stub(t, c.GRPCAddress(1)).Publish(asTenant(within(t, 3*time.Second), "shop", "shop"), request, grpc.Header(&header))
	told, _ := url.PathUnescape(strings.Join(header.Get(api.HeldKey), ""))
	if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), reason) || !strings.Contains(told, reason) {
		t.Errorf("plain gRPC gives %v and the header %q", err, told)
	}
	if _, err = stub(t, c.GRPCAddress(1)).Publish(asTenant(ctx, "other", "shop"), request); status.Code(err) != codes.PermissionDenied {
		t.Errorf("a stranger to the virtual host gets %v", err)
	}
	rabbit := must.Get(amqp.Dial("amqp://shop:password@" + c.AMQPAddress(2) + "/shop"))(t)
	defer func() { _ = rabbit.CloseDeadline(time.Now()) }()
	notices := rabbit.NotifyBlocked(make(chan amqp.Blocking, 16))
	must.Succeed(t, must.Get(rabbit.Channel())(t).Publish("", "orders", false, false, amqp.Publishing{}))
	if notice := receive(t, "the notice", notices); !strings.Contains(notice.Reason, reason) {
		t.Errorf("AMQP gives %+v", notice)
	}

	must.Succeed(t, must.Get(operator.DeclareQueue(ctx, "free"))(t).Publish(ctx, make([]byte, 2*quota)))
	must.Succeed(t, shop.Rollback(ctx, half))
	for taken := 0; taken < 101; {
		if message, err := orders.Get(ctx); !errors.Is(err, client.ErrEmpty) {
			must.Succeed(t, must.Get(message, err)(t).Ack(ctx))
			taken++
		}
	}
	must.Succeed(t, last.Wait(ctx))
	if stored := storedBytes(t, admin, "shop"); stored != 0 {
		t.Errorf("%d bytes are stored in an empty virtual host", stored)
	}
}

func TestADiskAlarmNamesOnlyTheQueuesThatOneMayKnow(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 1), testContext(t)
	operator := dial(t, c.URL())
	shop := dial(t, addTenant(t, operator.Admin(), c.GRPCAddress(0), "shop"))
	must.Succeed(t, must.Get(operator.DeclareQueue(ctx, "secret"))(t).Publish(ctx, make([]byte, 2<<20)))
	must.Succeed(t, must.Get(shop.DeclareQueue(ctx, "orders"))(t).Publish(ctx, make([]byte, 1<<20)))
	stranger := dial(t, "ferry://shop:password@"+c.GRPCAddress(0)+"/")
	c.Nodes[0].DiskFreeLimit = 1 << 60
	c.Restart(0)

	const alarm = "node n1 is low on disk; drain queues or free some space"
	for conn, want := range map[*client.Conn]string{
		operator: alarm + `; the largest queues are "secret" in "/" (2.0 MiB), "orders" in "shop" (1.0 MiB)`,
		shop:     alarm + `; the virtual host's largest queues are "orders" (1.0 MiB)`,
		stranger: alarm,
	} {
		if got := awaitHold(t, conn, want); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	// Whatever only frees space goes on.
	commit := shop.Atomic()
	commit.Ack(must.Get(shop.Queue("orders").Get(ctx))(t))
	must.Succeed(t, commit.Commit(ctx))
	must.Get(operator.Queue("secret").Purge(ctx))(t)
}

// A smallDisk is a folder that can hold only so much.
type smallDisk struct {
	disk.OS
	dir  string
	size atomic.Int64
}

func (d *smallDisk) Space(string) (free, total int64, err error) {
	return d.size.Load() - folderBytes(d.dir), d.size.Load(), nil
}

func (d *smallDisk) Create(path string) (disk.File, error) {
	if free, _, _ := d.Space(path); free <= 0 {
		return nil, syscall.ENOSPC
	}
	return d.OS.Create(path)
}

func TestPublishingStopsBeforeTheDiskFillsAndResumesWhenItDrains(t *testing.T) {
	t.Parallel()
	small := &smallDisk{}
	// The alarm ends with 291 MiB free. The rest is for the two newest segments, which always stay, and which one large write can stretch.
	small.size.Store(320 << 20)
	plan, _ := startInProcess(t, 3, func(i int, c *server.Config) {
		if c.DiskFreeLimit = 0; i == 2 {
			small.dir, c.FS = c.DataDir, small
		}
	})
	ctx, conn := testContext(t), dial(t, plan.URL())
	queue := must.Get(conn.DeclareQueue(ctx, "backlog"))(t)
	filling, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for body := make([]byte, 64<<10); filling.Err() == nil; {
			_ = queue.FireAndForget(filling, body) // It fails only once it is stopped.
		}
	}()
	awaitHold(t, conn, "n3 is low on disk")
	stop()
	<-stopped

	// Sooner than the 30 s in which a node with room collects.
	for soon := within(t, 25*time.Second); queue.Publish(within(t, 100*time.Millisecond), nil) != nil; {
		must.Get(queue.Purge(soon))(t)
	}
}

func TestAnAlarmOutlastsARestartButNotItsNode(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	low := (c.Leader() + 1) % 3
	c.Nodes[low].DiskFreeLimit = 1 << 60
	c.Restart(low)
	conn := dial(t, c.URL())
	queue := must.Get(conn.DeclareQueue(ctx, "q"))(t)
	held := queue.PublishAsync(ctx, nil)
	awaitHold(t, conn, "low on disk")
	c.Kill(low)
	c.Restart(low) // Its new session ends the old one.
	if info := must.Get(queue.Info(ctx))(t); info.Ready != 0 && !strings.Contains(c.Logs(), "a node is silent") {
		t.Error("a message slipped through between two sessions")
	}
	c.Kill(low)
	must.Succeed(t, held.Wait(ctx))
}

func TestDuringAnAlarmTheLeaderRoutesNoFasterThanRoomIsMade(t *testing.T) {
	t.Parallel()
	const queues, messages, size = 20, 3000, 1000
	c, ctx := proctest.StartCluster(t, 1, smallSegments), testContext(t)
	conn := dial(t, c.URL())
	all := must.Get(conn.DeclareExchange(ctx, "all", client.Fanout))(t)
	for i := range queues {
		must.Succeed(t, must.Get(conn.DeclareQueue(ctx, fmt.Sprint(i)))(t).Bind(ctx, "all", ""))
	}
	dead := must.Get(conn.DeclareQueue(ctx, "dead"))(t)
	dying := must.Get(conn.DeclareQueue(ctx, "dying", client.DeadLetterQueue("dead")))(t)
	bodies := slices.Repeat([][]byte{make([]byte, size)}, messages)
	must.Succeed(t, all.PublishBatch(ctx, "", bodies, client.Delay(time.Hour), client.ID("due")))
	must.Succeed(t, errors.Join(must.Get(conn.DeclareQueue(ctx, "twin"))(t).Bind(ctx, "amq.fanout", ""), dying.Bind(ctx, "amq.fanout", "")))
	must.Succeed(t, conn.Exchange("amq.fanout").PublishBatch(ctx, "", slices.Repeat([][]byte{make([]byte, 4*size)}, messages))) // Several commands' worth.
	c.Nodes[0].DiskFreeLimit = 1 << 60
	c.Restart(0)
	awaitHold(t, conn, "low on disk")

	settled := func(count func() int) (last int) {
		steady := 0
		proctest.Await(t, "the count stands still", func() bool {
			if now := count(); now != last || now == 0 {
				last, steady = now, 0
			}
			steady++
			return steady > 30
		})
		return last
	}
	must.Succeed(t, dying.Update(ctx, client.MessageTTL(time.Millisecond)))
	if got := settled(func() int { return must.Get(dead.Info(ctx))(t).Ready }); got == messages {
		t.Error("every dead letter was written again")
	}
	must.Get(conn.Reschedule(ctx, client.Delay(time.Millisecond), "due"))(t)
	if got := settled(func() int { return must.Get(conn.Queue("0").Info(ctx))(t).Ready }); got == messages {
		t.Error("every delayed message was released")
	}
	must.Get(conn.Queue("twin").Purge(ctx))(t)
	proctest.Await(t, "all have gone on, as room was made", func() bool {
		for i := range queues {
			must.Get(conn.Queue(fmt.Sprint(i)).Purge(ctx))(t)
		}
		must.Get(dead.Purge(ctx))(t)
		vhost := must.Get(conn.Admin().VHosts(ctx))(t)[0]
		return vhost.Delayed == 0 && vhost.DeadLetters == 0
	})
}
