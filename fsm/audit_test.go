package fsm

import (
	"slices"
	"testing"
)

func TestEveryCommandThatNeedsATagIsAudited(t *testing.T) {
	for _, kind := range kinds {
		cmd := kind.make()
		_, changesNothing := cmd.(*AskDigests)
		if _, logged := cmd.(audited); audiences[kind.audience].needs != "" && !logged && !changesNothing {
			t.Errorf("%T has no audit method", cmd)
		}
	}
}

func TestTheAuditSaysWhatASettingBecame(t *testing.T) {
	settings := Settings{MaxLength: {Number: 5}, MessageTTL: {}}
	for _, cmd := range []Command{&SetPolicy{Policy{Settings: settings}}, &UpdateQueue{Set: settings}} {
		change, _ := ChangeOf(Caller{User: "ann"}, cmd)
		if want := (Detail{"settings", "[message-ttl=0s max-length=5]"}); !slices.Contains(change.Details, want) {
			t.Errorf("%T is logged as %v, without %v", cmd, change, want)
		}
	}
}
