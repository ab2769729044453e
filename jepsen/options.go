package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ferrymq/ferry/jepsen/driver"
	"github.com/ferrymq/ferry/jepsen/nemesis"
	"github.com/ferrymq/ferry/jepsen/planted"
	"github.com/ferrymq/ferry/jepsen/workload"
)

// startLimit is for a cluster to form, and for its workloads to begin.
const startLimit = 2 * time.Minute

// options say what a run does.
type options struct {
	Seed              uint64
	Nodes             int
	Client            string
	Workloads, Faults []string
	Rounds, Overlap   int
	Rate              int
	Resume, Patience  time.Duration
	Bug               string
	Insist, Keep      bool
}

func defaults() options {
	return options{
		Nodes: 3, Client: "go", Workloads: []string{"all"}, Faults: []string{"all"}, Rounds: 10, Overlap: 3, Rate: 5000,
		Resume: 15 * time.Second, Patience: time.Minute,
	}
}

// addShared adds the flags that a campaign takes too.
func (o *options) addShared(flags *pflag.FlagSet) {
	flags.Uint64Var(&o.Seed, "seed", o.Seed, "decides the faults, their order and their lengths (default: random)")
	flags.StringSliceVar(&o.Workloads, "workloads", o.Workloads, "those to run together; all means all that the client supports")
	flags.StringSliceVar(&o.Faults, "faults", o.Faults, "faults or families of them, or all")
	flags.IntVar(&o.Rounds, "rounds", o.Rounds, "how often a run injects faults, heals them and waits for service")
	flags.IntVar(&o.Rate, "rate", o.Rate, "the messages a second that all the workloads together would offer")
	flags.DurationVar(&o.Resume, "resume-within", o.Resume, "how soon after a healing every node must serve")
	flags.DurationVar(&o.Patience, "patience", o.Patience, "when to give up on a recovery or a drain")
	flags.BoolVar(&o.Keep, "keep", o.Keep, "keep the history and the nodes' logs even without a violation")
}

func (o *options) add(flags *pflag.FlagSet) {
	o.addShared(flags)
	flags.IntVar(&o.Nodes, "nodes", o.Nodes, "3 or 5")
	flags.StringVar(&o.Client, "client", o.Client, "the client library: "+strings.Join(names(driver.All, driverName), ", "))
	flags.IntVar(&o.Overlap, "overlap", o.Overlap, "the most faults in a round, each of another family")
	flags.BoolVar(&o.Insist, "insist", o.Insist, "have crashes wait for their moments, and add rounds for faults that have not struck")
	flags.StringVar(&o.Bug, "plant", o.Bug, "a `bug` to build into the broker, for the checkers to catch")
}

// command returns the one that makes this run.
func (o options) command() string {
	command := fmt.Sprintf("go run ./jepsen --seed %d --nodes %d --client %s --workloads %s --faults %s --rounds %d --overlap %d --rate %d",
		o.Seed, o.Nodes, o.Client, strings.Join(o.Workloads, ","), strings.Join(o.Faults, ","), o.Rounds, o.Overlap, o.Rate)
	if usual := defaults(); o.Resume != usual.Resume || o.Patience != usual.Patience {
		command += fmt.Sprintf(" --resume-within %v --patience %v", o.Resume, o.Patience)
	}
	if o.Insist {
		command += " --insist"
	}
	if o.Bug != "" {
		command += " --plant " + o.Bug
	}
	return command
}

// segmentBytes fills a segment about every half second, so that snapshots and compaction are never far off.
func (o options) segmentBytes() int64 { return min(max(int64(o.Rate)*128, 64<<10), 64<<20) }

// A plan is options whose names have been looked up.
type plan struct {
	options
	driver          driver.Driver
	chosenWorkloads []workload.Workload
	chosenFaults    []nemesis.Fault
	env             []string
	// cutShort, if set, says after a round that no more are needed. The run is still drained and checked.
	cutShort func() bool
}

func driverName(d driver.Driver) string       { return d.Name }
func workloadName(w workload.Workload) string { return w.Name }
func faultName(f nemesis.Fault) string        { return f.Name }
func familyName(f nemesis.Fault) string       { return string(f.Family) }
func bugName(b planted.Bug) string            { return b.Name }

func (o options) plan() (p plan, err error) {
	switch p.options = o; {
	case o.Nodes != 3 && o.Nodes != 5:
		return p, fmt.Errorf("--nodes is %d; give 3 or 5", o.Nodes)
	case o.Rounds < 1 || o.Overlap < 1 || o.Rate < 1 || o.Resume <= 0 || o.Patience <= 0:
		return p, fmt.Errorf("--rounds, --overlap, --rate, --resume-within and --patience must be above 0")
	}
	if p.driver, err = chooseOne("--client", o.Client, driver.All, driverName); err != nil {
		return p, err
	}
	supported := slices.DeleteFunc(slices.Clone(workload.All), func(w workload.Workload) bool { return !slices.Contains(p.driver.Workloads, w.Name) })
	if p.chosenWorkloads, err = choose("--workloads, with the "+o.Client+" client,", o.Workloads, supported, workloadName); err != nil {
		return p, err
	}
	if p.chosenFaults, err = choose("--faults", o.Faults, nemesis.All, familyName, faultName); err != nil || o.Bug == "" {
		return p, err
	}
	bug, err := chooseOne("--plant", o.Bug, planted.All, bugName)
	p.env = []string{bug.Env()}
	return p, err
}

// choose returns the items that have one of the wanted names, by any of the ways of naming them.
func choose[T any](flag string, wanted []string, items []T, namings ...func(T) string) ([]T, error) {
	known := []string{"all"}
	for _, naming := range namings {
		known = append(known, names(items, naming)...)
	}
	if len(wanted) == 0 || slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(known, name) }) {
		return nil, fmt.Errorf("%s is %q; choose from %s", flag, strings.Join(wanted, ","), strings.Join(known, ", "))
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		return !slices.Contains(wanted, "all") && !slices.ContainsFunc(namings, func(naming func(T) string) bool { return slices.Contains(wanted, naming(item)) })
	}), nil
}

func chooseOne[T any](flag, wanted string, items []T, naming func(T) string) (item T, err error) {
	known := names(items, naming)
	if i := slices.Index(known, wanted); i >= 0 {
		return items[i], nil
	}
	return item, fmt.Errorf("%s is %q; choose from %s", flag, wanted, strings.Join(known, ", "))
}

func names[T any](items []T, naming func(T) string) (list []string) {
	for _, item := range items {
		list = append(list, naming(item))
	}
	return slices.Compact(list)
}
