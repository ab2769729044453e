package main

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/jepsen/check"
	"github.com/ferrymq/ferry/jepsen/cluster"
	"github.com/ferrymq/ferry/jepsen/history"
	"github.com/ferrymq/ferry/jepsen/nemesis"
	"github.com/ferrymq/ferry/jepsen/report"
	"github.com/ferrymq/ferry/jepsen/workload"
)

const (
	// calm lets the clients get going again between rounds.
	calm = 400 * time.Millisecond
	// maxExtraRounds are for faults that have only missed. Each then comes alone, so that no other is in its way.
	maxExtraRounds = 16
)

// A run is one cluster's life: rounds of faults under load, a drain, and the checks.
type run struct {
	plan
	cluster   *cluster.Cluster
	admin     *client.Conn
	workloads []*workload.Run
	result    report.Result
	failures  []error
}

// execute returns an error only if the run could not be made. It writes the report, and after a violation all else, to a folder.
func (p plan) execute(ctx context.Context, binary, folder string) (_ *report.Result, err error) {
	logs := filepath.Join(folder, "nodes")
	if err := errors.Join(os.RemoveAll(logs), os.RemoveAll(filepath.Join(folder, "history")), os.MkdirAll(logs, 0o700)); err != nil {
		return nil, err
	}
	r := &run{plan: p, result: report.Result{Command: p.command(), Client: p.driver.Name, Nodes: p.Nodes, Seed: p.Seed}}
	if r.cluster, err = cluster.Start(cluster.Config{Binary: binary, Env: p.env, Nodes: p.Nodes, SegmentBytes: p.segmentBytes(), Logs: logs}); err != nil {
		return nil, err
	}
	if err = errors.Join(r.perform(ctx), ctx.Err()); err != nil {
		return nil, errors.Join(fmt.Errorf("%w; the nodes' logs are in %s", err, logs), r.cluster.Close(false))
	}
	r.judge()
	err = r.cluster.Close(len(r.result.Breaches()) > 0)
	r.result.Verdicts = append(r.result.Verdicts, check.Crashes(r.cluster.Crashes())) // A data race shows only at an exit.
	return &r.result, errors.Join(err, r.save(folder, logs))
}

func (r *run) perform(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	starting, started := context.WithTimeout(ctx, startLimit)
	defer started()
	if err := errors.Join(r.cluster.AwaitService(starting), errors.Join(r.cluster.Crashes()...)); err != nil {
		return fmt.Errorf("start the cluster: %w", err)
	}
	if r.admin, err = r.cluster.Dial(starting); err != nil {
		return err
	}
	defer r.admin.Close() //nolint:errcheck // It publishes nothing.
	r.result.Began = time.Now()
	if err := r.startWorkloads(ctx, starting); err != nil {
		return err
	}
	whole := r.injectFaults(ctx)
	if whole {
		resuming, cancel := context.WithTimeout(ctx, r.Patience)
		defer cancel()
		if err := r.awaitConfirms(resuming, time.Since(r.result.Began), "since the last healing"); err != nil {
			r.failures = append(r.failures, err)
		}
	}
	if missed := onlyMissed(r.chosenFaults, &r.result); r.Insist && whole && len(missed) > 0 {
		r.failures = append(r.failures, fmt.Errorf("these faults never bit: %v", names(missed, faultName)))
	} else if len(r.result.Faults()) == 0 {
		r.failures = append(r.failures, errors.New("every fault missed its moment; give more --rounds, or --insist"))
	}
	r.drain(ctx, whole)
	if whole {
		r.recover(ctx)
	}
	r.result.Took = time.Since(r.result.Began)
	return nil
}

func (r *run) startWorkloads(ctx, starting context.Context) error {
	env := &workload.Environment{
		Driver: r.driver, Nodes: r.cluster.Endpoints, Admin: r.admin, Rate: float64(r.Rate), Seed: r.Seed, Began: r.result.Began,
	}
	for _, w := range r.chosenWorkloads {
		running, err := workload.Start(ctx, w, env, startLimit)
		if err != nil {
			return err
		}
		r.workloads = append(r.workloads, running)
	}
	return r.awaitConfirms(starting, 0, "before the first fault")
}

// awaitConfirms keeps a run from passing because its own clients have stopped working.
func (r *run) awaitConfirms(ctx context.Context, since time.Duration, when string) error {
	return cluster.Poll(ctx, func() error {
		if i := slices.IndexFunc(r.workloads, func(w *workload.Run) bool { return !w.ConfirmedSince(since) }); i >= 0 {
			return fmt.Errorf("workload %s has had nothing confirmed %s", r.workloads[i].Name, when)
		}
		return nil
	})
}

// injectFaults reports whether the cluster is whole again. If not, it has stopped at the round that broke it.
func (r *run) injectFaults(ctx context.Context) (whole bool) {
	n := &nemesis.Nemesis{
		Cluster: r.cluster, Faults: r.chosenFaults, Overlap: r.Overlap, Seed: r.Seed, Began: r.result.Began, Patience: r.Patience, Insist: r.Insist,
	}
	for round := 0; round < r.Rounds+maxExtraRounds; round++ {
		var again []nemesis.Fault
		if round >= r.Rounds {
			missed := onlyMissed(r.chosenFaults, &r.result)
			if len(missed) == 0 || !r.Insist {
				break
			}
			again = append(again, missed[round%len(missed)])
		}
		time.Sleep(calm)
		strikes, err := n.Round(ctx, again...)
		if r.result.Strikes = append(r.result.Strikes, strikes...); err != nil {
			r.failures = append(r.failures, err)
		}
		if !r.recover(ctx) || err != nil {
			return false
		}
		if r.cutShort != nil && r.cutShort() && len(r.result.Faults()) > 0 {
			r.Rounds = round + 1
			r.result.Command = r.command()
			break
		}
	}
	return true
}

// onlyMissed lists the chosen faults that have yet to strike.
func onlyMissed(chosen []nemesis.Fault, result *report.Result) []nemesis.Fault {
	struck := result.Faults()
	return slices.DeleteFunc(slices.Clone(chosen), func(f nemesis.Fault) bool {
		return slices.ContainsFunc(struck, func(s nemesis.Strike) bool { return s.Name == f.Name })
	})
}

// recover waits until every node serves, and compares their states.
func (r *run) recover(ctx context.Context) (recovered bool) {
	ctx, cancel := context.WithTimeout(ctx, r.Patience)
	defer cancel()
	healed := time.Now()
	recovery := check.Recovery{Healed: healed.Sub(r.result.Began), Failed: r.cluster.AwaitService(ctx)}
	if recovery.Took = time.Since(healed); recovery.Failed == nil {
		recovery.Failed = cluster.Poll(ctx, func() (err error) {
			recovery.Comparison, err = r.compare(ctx)
			return err
		})
	}
	r.result.Recoveries = append(r.result.Recoveries, recovery)
	return recovery.Failed == nil
}

// compare fails unless every member answers. It dials afresh, since the admin's connection may still be finding its way back.
func (r *run) compare(ctx context.Context) (client.Comparison, error) {
	conn, err := r.cluster.Dial(ctx)
	if err != nil {
		return client.Comparison{}, err
	}
	defer conn.Close() //nolint:errcheck // It publishes nothing.
	comparison, err := conn.Admin().CompareReplicas(ctx)
	if err == nil && (len(comparison.Replicas) != r.Nodes || slices.ContainsFunc(comparison.Replicas, func(r client.Replica) bool { return r.Digest == "" })) {
		err = fmt.Errorf("the members' digests are %v", comparison.Replicas)
	}
	return comparison, err
}

// brokenDrainLimit gives what is left of a broken cluster the time to show what it still has.
const brokenDrainLimit = 10 * time.Second

func (r *run) drain(ctx context.Context, whole bool) {
	limit := r.Patience + r.driver.Lingers
	if !whole {
		limit = min(limit, brokenDrainLimit)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	failures := make([]error, len(r.workloads))
	var draining sync.WaitGroup
	for i, w := range r.workloads {
		draining.Go(func() { failures[i] = w.Drain(ctx) })
	}
	draining.Wait()
	r.failures = append(r.failures, slices.DeleteFunc(failures, func(err error) bool { return err == nil })...)
}

func (r *run) judge() {
	r.result.Verdicts = []check.Verdict{
		check.Resumed(r.result.Recoveries, r.Resume), check.Digests(r.result.Recoveries, r.Nodes), check.Finished(r.failures),
	}
	for _, w := range r.workloads {
		r.result.Workloads = append(r.result.Workloads, report.Workload{Name: w.Name, About: w.About, Events: w.History.Events(), Verdicts: w.Check()})
	}
}

func (r *run) save(folder, logs string) error {
	err := writeFile(filepath.Join(folder, "report.html"), r.result.WriteHTML)
	if len(r.result.Breaches()) == 0 && !r.Keep {
		return errors.Join(err, os.RemoveAll(logs))
	}
	for _, w := range r.result.Workloads {
		err = errors.Join(err, writeFile(filepath.Join(folder, "history", w.Name+".tsv.gz"), func(file io.Writer) error {
			zipped, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // The level is valid.
			return errors.Join(history.Write(zipped, w.Events), zipped.Close())
		}))
	}
	return err
}

func writeFile(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
