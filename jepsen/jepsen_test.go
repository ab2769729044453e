package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/internal/program"
	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/cluster"
	"github.com/ferrymq/ferry/jepsen/history"
	"github.com/ferrymq/ferry/jepsen/nemesis"
	"github.com/ferrymq/ferry/jepsen/planted"
	"github.com/ferrymq/ferry/jepsen/report"
	"github.com/ferrymq/ferry/jepsen/workload"
)

// once builds a binary beside the test's own, in a folder that `go test` deletes afterwards.
func once(name string, build func(context.Context, string) error) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		self, err := os.Executable()
		if err != nil {
			return "", err
		}
		binary := filepath.Join(filepath.Dir(self), name)
		return binary, build(context.Background(), binary)
	})
}

var (
	soundBinary = once("ferry", func(ctx context.Context, binary string) error { return cluster.Build(ctx, binary) })
	quickBinary = once("ferry-without-race", func(ctx context.Context, binary string) error { return cluster.Build(ctx, binary, "-race=false") })
	buggyBinary = once("ferry-with-bugs", planted.Build)
)

// short returns options for a machine that may be saturated, where only being stuck counts as slow.
func short(nodes int, client, workloads, faults string, rounds int) options {
	o := defaults()
	o.Seed, o.Nodes, o.Client, o.Rounds, o.Rate = 1, nodes, client, rounds, 400
	o.Workloads, o.Faults = strings.Split(workloads, ","), strings.Split(faults, ",")
	o.Resume, o.Patience = 2*time.Minute, 2*time.Minute
	return o
}

// perform makes a run. If the test fails, its folder is kept.
func perform(t *testing.T, o options, build func() (string, error)) (result *report.Result, folder string) {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	p, err := o.plan()
	if err != nil {
		t.Fatal(err)
	}
	if folder, err = os.MkdirTemp("", "jepsen-"); err != nil { //nolint:usetesting // It may outlast the test.
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the report is in", folder)
		} else if err := os.RemoveAll(folder); err != nil {
			t.Error(err)
		}
	})
	if result, err = p.execute(t.Context(), binary, folder); err != nil {
		t.Fatal(err)
	}
	result.Print(t.Output())
	return result, folder
}

// Between them, these have every fault and every workload.
var shortRuns = map[string]options{
	"three nodes over the Go client": short(3, "go", "all", "process,clients,disk", 8),
	"five nodes over AMQP":           short(5, "amqp", "all", "network,clock,replica", 7),
}

func TestPromisesHoldUnderEveryFault(t *testing.T) {
	t.Parallel()
	for _, f := range nemesis.All {
		covered := false
		for _, o := range shortRuns {
			covered = covered || slices.Contains(o.Faults, string(f.Family))
		}
		if !covered {
			t.Errorf("no short run has %s", f.Name)
		}
	}
	for name, o := range shortRuns {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			build := soundBinary
			if o.Insist = true; o.Nodes > 3 && program.UnderRace() {
				build = quickBinary // So many nodes with the race detector would keep two cores busy for minutes.
			}
			result, folder := perform(t, o, build)
			if len(result.Breaches()) > 0 {
				t.FailNow()
			}
			if x, confirmed := result.Exposure(), result.Counts().Confirmed; x.Unconsumed < confirmed/20 {
				t.Errorf("only %d of %d confirmed messages lay unconsumed through a fault", x.Unconsumed, confirmed)
			}
			if page, err := os.ReadFile(filepath.Join(folder, "report.html")); err != nil || !strings.Contains(string(page), "Passed") {
				t.Errorf("the report does not say that the run passed: %v", err)
			}
		})
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	t.Parallel()
	hunts := map[string]struct {
		options
		checker string
		// wedges says that the cluster never recovers, or never drains. To a checker, a sound one that is slow looks the same,
		// so the disks must show the loss too.
		wedges bool
	}{
		"no-fsync":      {short(3, "amqp", "backlog", "power-all", 1), "lost", true},
		"early-confirm": {short(3, "amqp", "backlog", "pause-some,kill-all", 2), "lost", false},
		"no-dedupe":     {short(3, "amqp", "queue,order,acks", "slow-links,kill-leader", 2), "duplicates", false},
		"collect-live":  {short(3, "amqp", "queue,order,backlog", "reset-clients", 4), "lost", true},
		"no-requeue":    {short(3, "amqp", "acks", "reset-clients", 2), "stays", false},
	}
	for _, bug := range planted.All {
		t.Run(bug.Name, func(t *testing.T) {
			hunt := hunts[bug.Name]
			if hunt.Bug, hunt.Rate = bug.Name, 2000; hunt.wedges {
				hunt.Patience = 5 * time.Second
			}
			// A fault has to meet its bug at the right moment, which a seed cannot arrange.
			for ; hunt.Seed <= 20; hunt.Seed++ {
				result, folder := perform(t, hunt.options, buggyBinary)
				if !slices.ContainsFunc(result.Breaches(), func(b report.Breach) bool { return b.Checker == hunt.checker }) ||
					hunt.wedges && !backlogIsPartlyGone(t, result, folder) {
					continue
				}
				for _, kept := range []string{"report.html", "nodes/n1.log", "history/" + hunt.Workloads[0] + ".tsv.gz"} {
					if _, err := os.Stat(filepath.Join(folder, kept)); err != nil {
						t.Error(err)
					}
				}
				return
			}
			t.Errorf("the %s checker never objected, or the disks did not bear it out", hunt.checker)
		})
	}
}

// backlogIsPartlyGone reports whether some confirmed message that nobody received is missing from a majority's logs.
// Another must be found there, which shows that the search works.
func backlogIsPartlyGone(t *testing.T, result *report.Result, folder string) bool {
	t.Helper()
	var logs [][]byte
	for n := range result.Nodes {
		var log []byte
		paths, _ := filepath.Glob(filepath.Join(folder, "nodes", "data", fmt.Sprint("n", n+1), "messages", "log", "*"))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			} else if slices.Contains([]string{".open", ".log", ".kept"}, filepath.Ext(path)) {
				log = append(log, data...)
			}
		}
		logs = append(logs, log)
	}
	events := result.Workloads[slices.IndexFunc(result.Workloads, func(w report.Workload) bool { return w.Name == "backlog" })].Events
	received := map[history.ID]bool{}
	var kept, gone bool
	for _, e := range slices.Backward(events) {
		if received[e.ID] = received[e.ID] || e.Receives(); !e.Confirms() || received[e.ID] {
			continue
		}
		body := workload.Body(e.ID, 0)
		lacking := len(slices.DeleteFunc(slices.Clone(logs), func(log []byte) bool { return bytes.Contains(log, body) })) > len(logs)/2
		if kept, gone = kept || !lacking, gone || lacking; kept && gone {
			return true
		}
	}
	return false
}

func TestACampaignMeetsEveryClientAndSizeAndSumsThemUp(t *testing.T) {
	c := newCampaign()
	for n := range 2 * len(c.clients) {
		p, err := c.nth(n)
		if err != nil || len(p.chosenFaults) != len(nemesis.All) {
			t.Fatalf("run %d has %d faults, %v", n, len(p.chosenFaults), err)
		}
		c.add(io.Discard, &report.Result{
			Client: p.Client, Nodes: p.Nodes, Recoveries: []check.Recovery{{Took: time.Duration(n) * time.Second}},
			Strikes:   []nemesis.Strike{{Fault: nemesis.All[0], Began: 2, Ended: 3, LostSectors: 200}, {Fault: nemesis.All[1], Missed: true}},
			Workloads: []report.Workload{{Events: []history.Event{{Time: 1, Kind: history.Confirm}, {Time: 4, Kind: history.Deliver}}}},
		})
	}
	var out strings.Builder
	printTables(&out, &c.all, c.kinds)
	for _, want := range []string{
		"| `go`, 3 | 1 |", "| `go`, 5 | 1 |", "| `amqp`, 3 | 1 |", "| `amqp`, 5 | 1 |", "| `rocketmq`, 3 | 1 |", "| `rocketmq`, 5 | 1 |",
		"| **All** | 6 | 6 | 6 | 6 | 1,200 | 2.0 s, 5.0 s, 5.0 s | 0 |", "| `process` | 6 | kill-leader 6, kill-follower 0,", "Another 6 faults missed",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestThePrintedCommandRepeatsTheRun(t *testing.T) {
	want := short(5, "amqp", "queue,delay", "disk,wipe", 7)
	want.Seed, want.Overlap, want.Bug, want.Insist = 42, 2, "no-fsync", true
	got, flags := defaults(), pflag.NewFlagSet("jepsen", pflag.ContinueOnError)
	got.add(flags)
	if err := flags.Parse(strings.Fields(strings.TrimPrefix(want.command(), "go run ./jepsen"))); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s gives %+v, %v", want.command(), got, err)
	}
}

func TestBadOptionsNameTheChoices(t *testing.T) {
	for want, o := range map[string]options{
		"give 3 or 5":          short(4, "go", "all", "all", 1),
		"choose from go, amqp": short(3, "java", "all", "all", 1),
		"with the amqp client": short(3, "amqp", "half", "all", 1),
		"kill-leader":          short(3, "go", "all", "kill", 1),
		"above 0":              short(3, "go", "all", "all", 0),
	} {
		if _, err := o.plan(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", o.command(), err)
		}
	}
}
