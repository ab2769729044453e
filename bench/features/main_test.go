package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
	"github.com/ferrymq/ferry/internal/lab"
)

func newTestbed(t *testing.T) testbed {
	url := strings.TrimSuffix(ferrytest.Start(t), "/")
	control, err := client.Dial(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = control.Close() })
	return testbed{control, slices.Repeat([]string{url}, lab.Nodes), 16}
}

func TestEveryFeatureAccountsForItsMessages(t *testing.T) {
	bed := newTestbed(t)
	for _, f := range append(features, plain) {
		if _, err := bed.rate(t.Context(), f, batchSize+100); err != nil {
			t.Error(err)
		}
	}
}

func TestTrialThatLeavesMessagesFails(t *testing.T) {
	_, err := newTestbed(t).rate(t.Context(), feature{"Half done", steps(declare(jobs), timed(fillJobs))}, batchSize)
	if err == nil || !strings.Contains(err.Error(), "left with 500 messages") {
		t.Errorf("got %v", err)
	}
}
