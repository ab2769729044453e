package check

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/jepsen/history"
)

// parse reads events such as "send 1; B deliver 1 marked; read 1 =0", which are a second apart.
// A capital names the process, a number is one of publisher A's messages, and = gives the value.
func parse(t *testing.T, text string) (events []history.Event) {
	kinds := map[string]history.Kind{}
	for k := range history.Fail + 1 {
		kinds[k.String()] = k
	}
	for i, words := range strings.Split(text, ";") {
		e := history.Event{Time: time.Duration(i) * time.Second, Process: 'A'}
		for word := range strings.FieldsSeq(words) {
			number, err := strconv.ParseInt(strings.TrimPrefix(word, "="), 10, 64)
			switch kind, isKind := kinds[word]; {
			case isKind:
				e.Kind = kind
			case word == "marked":
				e.Marked = true
			case err == nil && word[0] == '=':
				e.Value = number
			case err == nil:
				e.ID = history.NewID('A', uint64(number))
			case len(word) == 1:
				e.Process = history.Process(word[0])
			default:
				t.Fatalf("no event has a %q", word)
			}
		}
		events = append(events, e)
	}
	return events
}

func TestEachCheckerTellsBrokenHistoriesFromSoundOnes(t *testing.T) {
	const one, two = "send 1; confirm 1; ", "send 1; confirm 1; send 2; confirm 2; "
	linear := []string{
		two + "get; deliver 1; settle 1; ack 1; get; deliver 2; get; empty",
		"send 1; B send 2; confirm 1; B confirm 2; get; deliver 2; get; deliver 1",
		"send 1; B get; B empty; confirm 1; get; deliver 1",
		"send 1; doubt 1; get; empty; get; deliver 1",
		two + "get; deliver 1; settle 1; fail; get; deliver 2; get; deliver 1 marked",
		two + "get; deliver 1; hand-back 1; fail; get; deliver 2; get; deliver 1 marked",
		two + "get; deliver 1; B get; B deliver 1 marked; settle 1; void 1",
		two + "get; deliver 1; hand-back 1; requeue 1; get; deliver 1 marked",
		two + "B get; B fail; get; deliver 2; get; deliver 1",
		two + "B get; B fail; get; deliver 2; get; deliver 1 marked",
	}
	nonlinear := []string{
		two + "get; deliver 2; get; deliver 1",
		one + "B get; B empty; get; deliver 1",
		one + "get; deliver 1; settle 1; ack 1; get; deliver 1 marked",
		one + "get; deliver 1; B get; B deliver 1",
		one + "get; deliver 1; B get; B deliver 1 marked; settle 1; ack 1",
		one + "get; deliver 1; hand-back 1; requeue 1; get; deliver 1",
		"get; deliver 1; send 1; confirm 1",
		"send 1; refuse 1; get; deliver 1",
		two + "B get; B fail; get; empty; get; deliver 1; get; deliver 2",
		two + "get; deliver 2; B get; B fail; get; deliver 1",
	}
	needHiddenGets := []string{
		one + "get; deliver 1 marked",
		two + "get; deliver 2; get; deliver 1 marked",
		two + "get; deliver 1; hand-back 1; requeue 1; get; deliver 2",
		one + "get; deliver 1; hand-back 1; requeue 1; get; empty",
	}
	for _, c := range []struct {
		checker       Checker
		sound, broken []string
	}{
		{Busy, []string{"send 1; confirm 1; deliver 1"}, []string{"send 1; doubt 1; deliver 1", "send 1; confirm 1"}},
		{
			Lost,
			[]string{"send 1; doubt 1; send 2; refuse 2; send 3; rollback 3", "send 1; deliver 1; confirm 1"},
			[]string{two + "deliver 2", "send 1; commit 1", "send 1; confirm 1; garble", "send 1; confirm 1; reread 1"},
		},
		{Retained, []string{"send 1; confirm 1; reread 1", "send 1; doubt 1"}, []string{"send 1; confirm 1; read 1", "send 1; commit 1; read 1"}},
		{Accepted, []string{"send 1; doubt 1"}, []string{"send 1; refuse 1"}},
		{
			Stays,
			[]string{
				one + "deliver 1; hand-back 1; deliver 1 marked; settle 1; ack 1", one + "deliver 1; settle 1", one + "audit 1", "send 1; doubt 1",
				one + "deliver 1; settle 1; deliver 1 marked; settle 1; void 1",
				one + "B subscribe; deliver 1 marked; settle 1; B deliver 1; B settle 1; B void 1",
			},
			[]string{
				one + "deliver 1", one + "deliver 1; hand-back 1", one + "deliver 1; hand-back 1; requeue 1", one + "deliver 1; settle 1; void 1",
				one + "deliver 1; settle 1; B subscribe; B deliver 1 marked", two + "deliver 1; deliver 2; settle 2; ack 2",
			},
		},
		{HandedBack, []string{"deliver 1; hand-back 1"}, []string{"deliver 1; settle 1; ack 1"}},
		{
			OneHolder(2),
			[]string{
				"deliver 1; deliver 2; settle 1; settle 2; ack 1; ack 2", "deliver 1; settle 1; B deliver 3; B settle 3; ack 1; B ack 3",
				"deliver 1; B deliver 1 marked; B settle 1; B ack 1; B deliver 3; B settle 3; B ack 3; settle 1; void 1",
			},
			[]string{"deliver 1; deliver 3; settle 1; settle 3; ack 1; ack 3", "deliver 1; B deliver 3; B settle 3; B ack 3; settle 1; ack 1"},
		},
		{
			Unexpected,
			[]string{"send 1; doubt 1; deliver 1"},
			[]string{"deliver 1", "send 1; deliver 1; refuse 1", "send 1; rollback 1; read 1", "send 1; refuse 1; audit 1"},
		},
		{Intact, []string{"send 1; deliver 1"}, []string{"send 1; garble"}},
		{Answered, []string{"send 1; refuse 1"}, []string{"send 1; doubt 1"}},
		{
			Duplicates,
			[]string{"send 1; deliver 1; deliver 1 marked", "send 1; B deliver 1 marked; deliver 1", "send 1; read 1 =4; read 1 =4"},
			[]string{"send 1; deliver 1; B deliver 1", "send 1; read 1 =4; read 1 =5", "send 1; deliver 1; audit 1", "send 1; read 1 =4; reread 1 =5"},
		},
		{
			Acked,
			[]string{"subscribe; B subscribe; deliver 1 marked; ack 1; B deliver 1"},
			[]string{"deliver 1; ack 1; B subscribe; B deliver 1 marked", "deliver 1; B deliver 1 marked; ack 1; B ack 1", "ack 1; get; deliver 1"},
		},
		{Early, []string{"send 1 =2000000000; confirm 1; deliver 1"}, []string{"send 1 =2000000001; confirm 1; deliver 1"}},
		{Undecided, []string{"send 1; commit 1; deliver 1"}, []string{"send 1; deliver 1; commit 1", "send 1; deliver 1"}},
		{
			Conserved(10),
			[]string{"audit 1 =3; audit 2 =7; audit 2 =7 marked"},
			[]string{"audit 1 =3", "audit 1 =3; audit 2 =7; audit 3 =3"},
		},
		{
			Order(1),
			[]string{two + "deliver 1; deliver 2; deliver 1 marked", "send 1; doubt 1; send 2; confirm 2; deliver 2; deliver 1"},
			[]string{two + "deliver 2; deliver 1", two + "read 2 =0; read 1 =1", two + "deliver 2; deliver 1 marked"},
		},
		{Order(2), []string{two + "deliver 2; deliver 1"}, []string{two + "send 3; confirm 3; deliver 3; deliver 2; deliver 1"}},
		{Offsets, []string{"read 1 =0; B read 1 =0; B read 2 =1"}, []string{"read 1 =0; B read 2 =0", "read 1 =0; read 3 =2", "read 1 =0; B reread 2 =0"}},
		{Gapless, []string{"read 1 =0; read 2 =1; B read 1 =0"}, []string{"read 1 =0; read 2 =1; B read 2 =1", "read 1 =0; read 1 =0"}},
		{Linearizable(false), linear, slices.Concat(nonlinear, needHiddenGets)},
		{Linearizable(true), slices.Concat(linear, needHiddenGets), nonlinear},
	} {
		for _, text := range c.sound {
			if v := Run(parse(t, text), c.checker)[0]; v.Violations > 0 {
				t.Errorf("%s objects to %q: %v", v.Checker, text, v.Examples)
			}
		}
		for _, text := range c.broken {
			if v := Run(parse(t, text), c.checker)[0]; v.Violations == 0 {
				t.Errorf("%s passes %q", v.Checker, text)
			}
		}
	}
}

func TestEachCheckerOfTheClusterCanFail(t *testing.T) {
	with := func(digests ...string) []Recovery {
		var r Recovery
		for _, d := range digests {
			r.Replicas = append(r.Replicas, client.Replica{Digest: d})
		}
		return []Recovery{r}
	}
	failure := errors.New("failure")
	for i, v := range []Verdict{Resumed([]Recovery{{Took: time.Second}}, time.Second), Digests(with("a", "a", "a"), 3), Crashes(nil), Finished(nil)} {
		if v.Violations > 0 {
			t.Errorf("sound case %d: %v", i, v)
		}
	}
	for i, v := range []Verdict{
		Resumed([]Recovery{{Took: time.Second + 1}}, time.Second), Resumed([]Recovery{{Failed: failure}}, time.Second),
		Digests(with("a", "a", "b"), 3), Digests(with("a", "a"), 3), Digests(with("", "", ""), 3),
		Crashes([]error{failure}), Finished([]error{failure}),
	} {
		if v.Violations != 1 {
			t.Errorf("broken case %d: %v", i, v)
		}
	}
}
