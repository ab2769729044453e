package fsm

import "testing"

func TestEveryCommandThatNeedsATagIsAudited(t *testing.T) {
	for _, kind := range kinds {
		cmd := kind.make()
		_, changesNothing := cmd.(*AskDigests)
		if _, logged := cmd.(audited); audiences[kind.audience].needs != "" && !logged && !changesNothing {
			t.Errorf("%T has no audit method", cmd)
		}
	}
}
