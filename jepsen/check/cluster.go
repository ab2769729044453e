package check

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/client"
)

// A Recovery is how a cluster came back once its faults were healed.
type Recovery struct {
	Healed time.Duration // Since the run began.
	Took   time.Duration // Until every node had confirmed a message.
	Failed error         // Why it never did.
	client.Comparison
}

// Resumed checks that service came back within a limit.
func Resumed(recoveries []Recovery, limit time.Duration) Verdict {
	v := Verdict{Checker: "resumed", Promise: "Every node serves within " + limit.String() + " of each healing"}
	for _, r := range recoveries {
		if r.Failed != nil {
			v.violate("after the healing at %s: %v", when(r.Healed), r.Failed)
		} else if r.Took > limit {
			v.violate("after the healing at %s, it took %s", when(r.Healed), when(r.Took))
		}
	}
	return v
}

// Digests checks that the replicas agreed after each recovery.
func Digests(recoveries []Recovery, nodes int) Verdict {
	v := Verdict{Checker: "digests", Promise: "All replicas have the same state, after each healing and at the end"}
	for _, r := range recoveries {
		differs := func(replica client.Replica) bool {
			return replica.Digest == "" || replica.Digest != r.Replicas[0].Digest
		}
		if r.Failed == nil && (len(r.Replicas) != nodes || slices.ContainsFunc(r.Replicas, differs)) {
			v.violate("at index %d, after the healing at %s, the %d nodes had %v", r.Index, when(r.Healed), nodes, r.Replicas)
		}
	}
	return v
}

// Crashes takes each exit, panic or data race that no fault explains.
func Crashes(crashes []error) Verdict {
	return noErrors(Verdict{Checker: "crashes", Promise: "No node stops unless it is killed or its disk fails"}, crashes)
}

// Finished takes what kept workloads or faults from finishing.
func Finished(failures []error) Verdict {
	return noErrors(Verdict{Checker: "finished", Promise: "Every restart and change of members finishes, and every queue can be emptied"}, failures)
}

func noErrors(v Verdict, errs []error) Verdict {
	for _, err := range errs {
		v.violate("%v", err)
	}
	return v
}
