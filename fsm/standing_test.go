package fsm

import (
	"slices"
	"strings"
	"testing"
)

func TestStandingsKeepAMajorityAndANodeThatServes(t *testing.T) {
	c := newCluster(t)
	abc := []NodeID{"a", "b", "c"}
	for i, step := range []struct {
		SetStanding
		refusal string
		want    Standing
	}{
		{SetStanding{Node: "a", Standing: Leaving, Live: abc[:2], Down: abc[2:]}, "1 of 2 voters", Serving},
		{SetStanding{Node: "c", Standing: Leaving, Live: abc[:2], Down: abc[2:]}, "", Leaving},
		{SetStanding{Node: "c", Standing: Drained, Live: abc}, "", Leaving},
		{SetStanding{Node: "b", Standing: Drained, Live: abc}, "", Drained},
		{SetStanding{Node: "a", Standing: Drained, Live: abc}, "no node would serve", Serving},
		{SetStanding{Node: "a", Standing: Leaving, Live: abc}, "no node would serve", Serving},
		{SetStanding{Node: "b", Standing: Leaving, Live: abc}, "", Leaving},
		{SetStanding{Node: "a", Standing: Leaving, Live: abc}, "0 of 0 voters", Serving},
		{SetStanding{Node: "b", Standing: Serving}, "", Serving},
		{SetStanding{Node: "b", Standing: Removed, Live: abc}, "only the leader", Serving},
	} {
		err := c.commit(c.batch("n1", request{cmd: &step.SetStanding})).Answers[0].Err
		if (err == nil) != (step.refusal == "") || err != nil && !strings.Contains(err.Error(), step.refusal) {
			t.Errorf("step %d gave %v, want %q", i, err, step.refusal)
		}
		if c.state = restored(t, c.state); c.state.Standing(step.Node) != step.want {
			t.Errorf("after step %d the standing is %d, want %d", i, c.state.Standing(step.Node), step.want)
		}
	}
}

func TestAForgottenNodeLosesItsSessionForGood(t *testing.T) {
	c := newCluster(t)
	c.commit(c.batch("n2", request{guest, &Connect{}}, request{cmd: &SetAlarm{Low: LowDisk}}))
	if c.must(Caller{}, &ForgetNode{Node: "n2", Term: c.term - 1}); !c.state.Session("n2").Open {
		t.Fatal("a deposed leader had the node forgotten")
	}
	c.must(Caller{}, &ForgetNode{Node: "n2", Term: c.term})
	c.state = restored(t, c.state)
	c.restart("n2")
	if answers := c.commit(c.batch("n2", request{cmd: &Barrier{}})).Answers; len(answers) > 0 {
		t.Error("the node opened another session")
	}
	if len(c.state.ListSessions()) != 1 || len(c.state.connections) > 0 || len(c.state.Alarms()) > 0 || !slices.Equal(c.state.NodesThatAre(Removed), []NodeID{"n2"}) {
		t.Errorf("the sessions are %+v, with %d connections", c.state.ListSessions(), len(c.state.connections))
	}
	if err := c.commit(c.batch("n1", request{cmd: &SetStanding{Node: "n2"}})).Answers[0].Err; CodeOf(err) != NotFound {
		t.Errorf("undoing the removal gave %v", err)
	}
}

func TestAVersionThatIsTooNewStopsTheNode(t *testing.T) {
	c := newCluster(t)
	c.must(Caller{}, &Finalize{Version: NewestVersion})
	if c.must(Caller{}, &Finalize{}); restored(t, c.state).Version() != NewestVersion {
		t.Error("the version went down")
	}
	entry := AppendBatch(EntryHeader(c.stamp), c.batch("n1", request{cmd: &Finalize{Version: NewestVersion + 1}}))
	if _, err := c.state.Apply(Entry{Index: 9, Term: 1, Data: entry}); err == nil || !strings.Contains(err.Error(), "upgrade this node") {
		t.Errorf("got %v, want advice to upgrade", err)
	}
}
