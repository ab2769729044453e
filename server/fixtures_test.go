package server_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

// A fixture is a folder of testdata with what one version stored: a data folder, a backup, and the contents of both
// as a client saw them. Every later version must open it, so a fixture is never changed once it is released.
type fixture string

func (f fixture) dataFolder() string  { return filepath.Join(string(f), "data.zip") }
func (f fixture) backup() string      { return filepath.Join(string(f), "backup.ferry") }
func (f fixture) contents() string    { return filepath.Join(string(f), "contents.json") }
func (f fixture) definitions() string { return filepath.Join(string(f), "definitions.json") }

// preload has a node start with the file that the stored one had loaded, which must undo no change since.
func (f fixture) preload(c *server.Config) { c.Definitions = f.definitions() }

// The first is in the snapshot, and the second only in the entries after it.
var fixtureVHosts = []string{"/", "late"}

const fixtureCluster = "stored name"

// importedHashes are RabbitMQ's of "pässword".
var importedHashes = map[string]string{
	"sha256": "kI3GCqRGmQczlAqvk1F/BgE7o1IKCiYD7K4Yf8LaCJMScJvK",
	"sha512": "kI3GCju7UUeJWBsL5Ep4tNOQuhC9U4Pw0ReHr9KQ3bAfhv+yjfu61Yi5fGDFSDHDagxz6MENhBXyqMdxjfsh7+Qe6t4=",
	"md5":    "kI3GClsFnrIfRa/hk1s1NnQCOsY=",
}

func importedUser(algorithm, vhost string) string { return algorithm + "-" + strings.Trim(vhost, "/") }

func loggingIn(address, user, password, vhost string) string {
	return strings.Replace(address, "guest:guest", url.UserPassword(user, password).String(), 1) + url.PathEscape(vhost)
}

func (f fixture) unpack(t *testing.T, dir string) {
	archive := must.Get(zip.OpenReader(f.dataFolder()))(t)
	must.Succeed(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
}

func (f fixture) restore(t *testing.T, dir string) {
	runFerry(t, "restore", f.backup(), "--name", "n1", "--data", dir)
}

func TestEveryFixtureOpensWhole(t *testing.T) {
	t.Parallel()
	fixtures := must.Get(filepath.Glob("testdata/format-*"))(t)
	if len(fixtures) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, path := range fixtures {
		f := fixture(path)
		for name, fill := range map[string]func(*testing.T, string){"data folder": f.unpack, "backup": f.restore} {
			t.Run(filepath.Base(path)+" "+name, func(t *testing.T) {
				t.Parallel()
				c, ctx := proctest.NewCluster(t, 1, f.preload), testContext(t)
				fill(t, c.Nodes[0].DataDir)
				c.StartAll()
				var want, got any
				must.Succeed(t, json.Unmarshal(must.Get(os.ReadFile(f.contents()))(t), &want))
				must.Succeed(t, json.Unmarshal(contentsOf(ctx, t, c), &got))
				must.Succeed(t, holdsAll(got, want, "contents"))
				for _, vhost := range fixtureVHosts {
					useFixture(ctx, t, dial(t, loggingIn(c.URL(), "shop", "old password", vhost)))
					for algorithm := range importedHashes {
						dial(t, loggingIn(c.URL(), importedUser(algorithm, vhost), "pässword", vhost))
					}
				}
				if _, name := c.Get(0, "/api/cluster-name"); !bytes.Contains(name, []byte(fixtureCluster)) {
					t.Errorf("the cluster's name is %s", name)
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
	must.Succeed(t, conn.Commit(ctx, "undecided"))
	must.Succeed(t, conn.Commit(ctx, "committed"))
	if err := conn.Commit(ctx, "rolled back"); !errors.Is(err, client.ErrConflict) {
		t.Errorf("committing what was rolled back gave: %v", err)
	}
	must.Succeed(t, conn.Queue("deduplicated").Publish(ctx, []byte("again"), client.ID("seen")))
	must.Succeed(t, conn.Exchange("topic").Publish(ctx, "orders.asia", []byte("new"), client.Header("boxes", client.Int(3))))
	if err := conn.Exchange("topic").Publish(ctx, "refunds.europe", nil); !errors.Is(err, client.ErrForbidden) {
		t.Errorf("a key outside the topic permissions gave: %v", err)
	}
	for queue, want := range map[string]string{"halves": "committed undecided", "imported": "moved in", "deduplicated": "once", "routed": "old new"} {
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
	root := dial(t, c.URL())
	admin, all := root.Admin(), map[string]any{}
	for _, vhost := range fixtureVHosts {
		conn := dial(t, c.URL()+url.PathEscape(vhost))
		proctest.Await(t, "the stored consumer has ended", func() bool { return must.Get(conn.Queue("held").Info(ctx))(t).Consumers == 0 })
		queues, streams := must.Get(conn.Queues(ctx))(t), must.Get(conn.Streams(ctx))(t)
		messages := map[string]any{}
		for _, q := range queues {
			messages[q.Name] = append(collect(t, conn.Queue(q.Name).Peek(ctx)), collect(t, conn.Queue(q.Name).Peek(ctx, client.FromParked()))...)
		}
		for _, s := range streams {
			messages[s.Name] = recordsOf(ctx, t, conn.Stream(s.Name), s.Messages)
		}
		var groups []client.GroupInfo
		for _, g := range must.Get(conn.Groups(ctx))(t) {
			groups = append(groups, must.Get(conn.Stream(g.Stream).Group(g.Name).Info(ctx))(t))
		}
		totals := map[string]client.Totals{"": must.Get(conn.Overview(ctx, client.OverviewScope{}))(t).Totals}
		for _, q := range must.Get(conn.SearchQueues(ctx, client.QueueSearch{}))(t).Items {
			totals[q.Name] = q.Totals
		}
		all[vhost] = map[string]any{
			"queues": queues, "streams": streams, "messages": messages, "groups": groups, "totals": totals,
			"exchanges": must.Get(conn.Exchanges(ctx))(t), "bindings": must.Get(conn.Bindings(ctx))(t), "policies": must.Get(conn.Admin().Policies(ctx))(t),
			"scheduled": collect(t, conn.Scheduled(ctx)), "transactions": must.Get(conn.Transactions(ctx))(t), "parked": must.Get(conn.Admin().Parked(ctx))(t),
		}
	}
	all["users"], all["keys"], all["vhosts"] = must.Get(admin.Users(ctx))(t), must.Get(admin.AccessKeys(ctx))(t), must.Get(admin.VHosts(ctx))(t)
	all["definitions"], all["first sample"] = exported(ctx, t, admin), firstSample(ctx, t, root)
	all["totals"] = must.Get(root.Overview(ctx, client.OverviewScope{AllVHosts: true}))(t).Totals
	return must.Get(json.MarshalIndent(all, "", " "))(t)
}

// exported has the hashes, and arguments as they were worded. It leaves out the program's version.
func exported(ctx context.Context, t *testing.T, admin client.Admin) (definitions map[string]any) {
	var file bytes.Buffer
	must.Succeed(t, admin.ExportDefinitions(ctx, &file, ""))
	must.Succeed(t, json.Unmarshal(file.Bytes(), &definitions))
	maps.DeleteFunc(definitions, func(name string, _ any) bool { return strings.HasSuffix(name, "_version") })
	return definitions
}

// firstSample is the oldest in the charts that has a message, or zero.
func firstSample(ctx context.Context, t *testing.T, conn *client.Conn) client.Sample {
	for _, sample := range must.Get(conn.Overview(ctx, client.OverviewScope{AllVHosts: true, History: time.Hour}))(t).History {
		if sample.Ready > 0 {
			return sample
		}
	}
	return client.Sample{}
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) (list []T) {
	for item, err := range items {
		must.Succeed(t, err)
		list = append(list, item)
	}
	return list
}

func recordsOf(ctx context.Context, t *testing.T, stream client.Stream, count int) map[string]client.Record {
	records := map[string]client.Record{}
	ctx, done := context.WithCancel(ctx)
	defer done()
	if count > 0 {
		must.Succeed(t, stream.Read(ctx, func(_ context.Context, r *client.Record) error {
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
