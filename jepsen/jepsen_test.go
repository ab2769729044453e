package main

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/jepsen/cluster"
	"github.com/ferrymq/ferry/jepsen/nemesis"
	"github.com/ferrymq/ferry/jepsen/planted"
	"github.com/ferrymq/ferry/jepsen/report"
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
			if o.Insist = true; o.Nodes > 3 {
				build = quickBinary // So many nodes with the race detector would keep two cores busy for minutes.
			}
			result, folder := perform(t, o, build)
			if len(result.Breaches()) > 0 {
				t.FailNow()
			}
			p, _ := o.plan()
			if missed := onlyMissed(p.chosenFaults, result); len(missed) > 0 {
				t.Errorf("these never struck: %v", names(missed, faultName))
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
		wedges  bool // The cluster never recovers, or never drains.
	}{
		"no-fsync":      {short(3, "amqp", "backlog", "power-all", 1), "lost", true},
		"early-confirm": {short(3, "amqp", "backlog", "pause-some,kill-all", 2), "lost", false},
		"no-dedupe":     {short(3, "amqp", "queue,order,acks", "slow-links,kill-leader", 2), "duplicates", false},
		"collect-live":  {short(3, "amqp", "queue,backlog", "reset-clients", 4), "lost", true},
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
				if !slices.ContainsFunc(result.Breaches(), func(b report.Breach) bool { return b.Checker == hunt.checker }) {
					continue
				}
				for _, kept := range []string{"report.html", "nodes/n1.log", "history/" + hunt.Workloads[0] + ".tsv.gz"} {
					if _, err := os.Stat(filepath.Join(folder, kept)); err != nil {
						t.Error(err)
					}
				}
				return
			}
			t.Errorf("the %s checker never objected", hunt.checker)
		})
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
