package server_test

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

// A fixture is a folder of testdata with what one version stored: a data folder, a backup, and the contents of both
// as a client saw them. Every later version must open it, so a fixture is never changed once it is released.
type fixture string

func (f fixture) dataFolder() string { return filepath.Join(string(f), "data.zip") }
func (f fixture) backup() string     { return filepath.Join(string(f), "backup.ferry") }
func (f fixture) contents() string   { return filepath.Join(string(f), "contents.json") }

// The first is in the snapshot, and the second only in the entries after it.
var fixtureVHosts = []string{"/", "late"}

func (f fixture) unpack(t *testing.T, dir string) {
	archive := must(zip.OpenReader(f.dataFolder()))(t)
	check(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
}

func (f fixture) restore(t *testing.T, dir string) {
	runFerry(t, "restore", f.backup(), "--name", "n1", "--data", dir)
}

func TestEveryFixtureOpensWhole(t *testing.T) {
	t.Parallel()
	fixtures := must(filepath.Glob("testdata/format-*"))(t)
	if len(fixtures) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, path := range fixtures {
		f := fixture(path)
		for name, fill := range map[string]func(*testing.T, string){"data folder": f.unpack, "backup": f.restore} {
			t.Run(filepath.Base(path)+" "+name, func(t *testing.T) {
				t.Parallel()
				c, ctx := proctest.NewCluster(t, 1), testContext(t)
				fill(t, c.Nodes[0].DataDir)
				c.StartAll()
				var want, got any
				check(t, json.Unmarshal(must(os.ReadFile(f.contents()))(t), &want))
				check(t, json.Unmarshal(contentsOf(ctx, t, c), &got))
				check(t, holdsAll(got, want, "contents"))
				for _, vhost := range fixtureVHosts {
					useFixture(ctx, t, dial(t, strings.Replace(c.URL(), "guest:guest", "shop:old%20password", 1)+url.PathEscape(vhost)))
				}
				if strings.Contains(c.Log(0), "damaged") {
					t.Error("the node found damage")
				}
			})
		}
	}
}

// useFixture checks what no listing shows.
func useFixture(ctx context.Context, t *testing.T, conn *client.Conn) {
	check(t, conn.Commit(ctx, "undecided"))
	check(t, conn.Commit(ctx, "committed"))
	if err := conn.Commit(ctx, "rolled back"); !errors.Is(err, client.ErrConflict) {
		t.Errorf("committing what was rolled back gave: %v", err)
	}
	check(t, conn.Queue("deduplicated").Publish(ctx, []byte("again"), client.ID("seen")))
	check(t, conn.Exchange("topic").Publish(ctx, "orders.asia", []byte("new"), client.Header("boxes", client.Int(3))))
	for queue, want := range map[string]string{"halves": "committed undecided", "deduplicated": "once", "routed": "old new"} {
		var bodies []string
		for _, m := range collect(t, conn.Queue(queue).Peek(ctx)) {
			bodies = append(bodies, string(m.Body))
		}
		if got := strings.Join(bodies, " "); got != want {
			t.Errorf("queue %s has %q, want %q", queue, got, want)
		}
	}
}

// contentsOf lists all that a client can see, once the clients of the stored cluster have gone.
func contentsOf(ctx context.Context, t *testing.T, c *proctest.Cluster) []byte {
	admin := dial(t, c.URL()).Admin()
	all := map[string]any{}
	for _, vhost := range fixtureVHosts {
		conn := dial(t, c.URL()+url.PathEscape(vhost))
		proctest.Await(t, "the stored consumer has ended", func() bool { return must(conn.Queue("held").Info(ctx))(t).Consumers == 0 })
		queues, streams := must(conn.Queues(ctx))(t), must(conn.Streams(ctx))(t)
		messages := map[string]any{}
		for _, q := range queues {
			messages[q.Name] = append(collect(t, conn.Queue(q.Name).Peek(ctx)), collect(t, conn.Queue(q.Name).Peek(ctx, client.FromParked()))...)
		}
		for _, s := range streams {
			messages[s.Name] = recordsOf(ctx, t, conn.Stream(s.Name), s.Messages)
		}
		var groups []client.GroupInfo
		for _, g := range must(conn.Groups(ctx))(t) {
			groups = append(groups, must(conn.Stream(g.Stream).Group(g.Name).Info(ctx))(t))
		}
		all[vhost] = map[string]any{
			"queues": queues, "streams": streams, "messages": messages, "groups": groups,
			"exchanges": must(conn.Exchanges(ctx))(t), "bindings": must(conn.Bindings(ctx))(t), "policies": must(conn.Admin().Policies(ctx))(t),
			"scheduled": collect(t, conn.Scheduled(ctx)), "transactions": must(conn.Transactions(ctx))(t), "parked": must(conn.Admin().Parked(ctx))(t),
		}
	}
	all["users"], all["keys"], all["vhosts"] = must(admin.Users(ctx))(t), must(admin.AccessKeys(ctx))(t), must(admin.VHosts(ctx))(t)
	return must(json.MarshalIndent(all, "", " "))(t)
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) (list []T) {
	for item, err := range items {
		check(t, err)
		list = append(list, item)
	}
	return list
}

func recordsOf(ctx context.Context, t *testing.T, stream client.Stream, count int) map[string]client.Record {
	records := map[string]client.Record{}
	ctx, done := context.WithCancel(ctx)
	defer done()
	if count > 0 {
		check(t, stream.Read(ctx, func(_ context.Context, r *client.Record) error {
			if records[fmt.Sprint(r.Partition, "/", r.Offset)] = *r; len(records) == count {
				done()
			}
			return nil
		}, client.FromFirst()))
	}
	return records
}

// holdsAll compares decoded JSON. It allows for fields that later versions add, and for the time zone.
func holdsAll(got, want any, path string) (err error) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name := range want {
			err = errors.Join(err, holdsAll(fields[name], want[name], path+"."+name))
		}
		return err
	case []any:
		if items, _ := got.([]any); len(items) == len(want) {
			for i := range want {
				err = errors.Join(err, holdsAll(items[i], want[i], fmt.Sprintf("%s[%d]", path, i)))
			}
			return err
		}
	default:
		gotTime, _ := time.Parse(time.RFC3339, fmt.Sprint(got))
		if wantTime, notTime := time.Parse(time.RFC3339, fmt.Sprint(want)); got == want || notTime == nil && wantTime.Equal(gotTime) {
			return nil
		}
	}
	return fmt.Errorf("%s is %.200v, want %.200v", path, got, want)
}
