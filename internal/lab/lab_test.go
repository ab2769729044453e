package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLabReportsANodeThatDiesAndStopsTheRest(t *testing.T) {
	lab, err := New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, script := range []string{"echo ready; exec sleep 600", "echo no room"} {
		if _, err := lab.Start(strings.Fields(script)[1], nil, "sh", "-c", script); err != nil {
			t.Error(err)
		}
	}
	if err := AwaitLog(t.Context(), lab.processes, "ready\n"); err == nil || !strings.Contains(err.Error(), "no room") {
		t.Errorf("got %v", err)
	}
	if err := lab.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(lab.folder); !os.IsNotExist(err) {
		t.Errorf("the folder is still there: %v", err)
	}
}

func TestFerryTermIsTheLatestThatAnyNodeLogged(t *testing.T) {
	var nodes []*Process
	for want, log := range []string{
		`level=WARN msg="a majority has lost the leader" term=7`,
		`level=INFO msg="new leader" leader=ferry1 term=1`,
		`msg="new leader" leader=ferry2 term=2` + "\n" + `msg=ready term=9`,
	} {
		nodes = append([]*Process{{log: filepath.Join(t.TempDir(), "log")}}, nodes...)
		if err := os.WriteFile(nodes[0].log, []byte(log), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := FerryTerm(nodes); got != want || (err != nil) != (want == 0) {
			t.Errorf("got %d and %v, want %d", got, err, want)
		}
	}
}
