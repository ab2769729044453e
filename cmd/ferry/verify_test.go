package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
)

func TestVerifyObjectsUnlessAllDigestsAgree(t *testing.T) {
	for digests, want := range map[string]string{"a,a,a": "<nil>", "a,,a": "n2 gave no digest", "a,b,a": "differ", ",a,b": "differ"} {
		var comparison client.Comparison
		for i, digest := range strings.Split(digests, ",") {
			comparison.Replicas = append(comparison.Replicas, client.Replica{Name: fmt.Sprint("n", i+1), Digest: digest})
		}
		if got := fmt.Sprint(disagreement(comparison)); !strings.Contains(got, want) {
			t.Errorf("%s gives %q", digests, got)
		}
	}
}
