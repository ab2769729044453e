package lab

import (
	"os"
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
