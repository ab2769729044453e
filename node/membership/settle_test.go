package membership

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

func TestNextStep(t *testing.T) {
	in := func(cluster string, id fsm.NodeID) Member { return Member{ID: id, Cluster: cluster, Expect: 3} }
	a, b, c, d := in("", "a/1"), in("", "b/1"), in("", "c/1"), in("", "d/1")
	three := []fsm.NodeID{a.ID, b.ID, c.ID}
	fresh, founding := folder.Record{ID: a.ID}, folder.Record{ID: a.ID, Cluster: "x", Founders: three}
	for _, test := range []struct {
		name    string
		self    folder.Record
		expect  int
		members []Member
		want    step // Its waiting is a part of the reason. A cluster that it founds has any id.
	}{
		{"a lone node founds", fresh, 1, []Member{{ID: a.ID, Expect: 1}}, step{founders: three[:1]}},
		{"a lone founder does not count nodes that only join", fresh, 1, []Member{{ID: a.ID, Expect: 1}, {ID: b.ID}}, step{founders: three[:1]}},
		{"two lone founders wait", fresh, 1, []Member{{ID: a.ID, Expect: 1}, {ID: b.ID, Expect: 1}}, step{waiting: "--expect is 1 and 2 nodes"}},
		{"the lowest id founds", fresh, 3, []Member{a, b, c}, step{founders: three}},
		{"a higher id waits", folder.Record{ID: b.ID}, 3, []Member{a, b, c}, step{waiting: "node a/1 is to found"}},
		{"too few", fresh, 3, []Member{a, b}, step{waiting: "--expect is 3 and 2 nodes"}},
		{"too many", fresh, 3, []Member{a, b, c, d}, step{waiting: "--expect is 3 and 4 nodes"}},
		{"no expectation", fresh, 0, []Member{a, b, c}, step{waiting: "give every node --expect"}},
		{"unequal expectations", fresh, 3, []Member{a, b, {ID: c.ID, Expect: 5}}, step{waiting: "3 here and 5 on node c/1"}},
		{"namesakes", fresh, 3, []Member{a, b, in("", "b/2")}, step{waiting: `two nodes are named "b"`}},
		{"a cluster in reach is adopted", fresh, 3, []Member{a, b, in("x", c.ID)}, step{cluster: "x"}},
		{"a node that only joins adopts too", fresh, 0, []Member{a, in("x", b.ID), in("x", c.ID)}, step{cluster: "x"}},
		{"two clusters in reach", fresh, 3, []Member{a, in("x", b.ID), in("y", c.ID)}, step{waiting: "different clusters"}},
		{"a member keeps its cluster", folder.Record{ID: a.ID, Cluster: "x"}, 3, []Member{in("y", b.ID)}, step{settled: true}},
		{"a founder is undecided", founding, 3, []Member{in("x", a.ID), in("x", b.ID), c}, step{waiting: "c/1 has not accepted"}},
		{"a founder is away", founding, 3, []Member{in("x", a.ID), in("x", b.ID), in("x", d.ID)}, step{waiting: "c/1 has not accepted"}},
		{"a founder went elsewhere", founding, 3, []Member{in("x", a.ID), in("y", b.ID), in("x", c.ID)}, step{waiting: "b/1 has not accepted"}},
		{"all founders have accepted", founding, 3, []Member{in("x", a.ID), in("x", b.ID), in("x", c.ID)}, step{settled: true}},
	} {
		got, want := nextStep(test.self, test.expect, test.members), test.want
		rightCluster := got.cluster == want.cluster
		if want.founders != nil {
			rightCluster = got.cluster != ""
		}
		if !rightCluster || got.settled != want.settled || !slices.Equal(got.founders, want.founders) ||
			!strings.Contains(got.waiting, want.waiting) || (got.waiting == "") != (want.waiting == "") {
			t.Errorf("%s: got %+v, want %+v", test.name, got, want)
		}
	}
}
