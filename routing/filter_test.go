package routing

import (
	"testing"

	"github.com/ferrymq/ferry/message"
)

func TestEveryTypeHonoursSelectors(t *testing.T) {
	envelope := message.Envelope{Key: "k", Headers: table("TAGS=a age=20").Encode()}
	for s, want := range map[Selector]bool{
		{}: true, {Tags: "*"}: true, {Tags: "a || b"}: true, {Tags: "b"}: false,
		{SQL: "age >= 18 AND $key IN ('k')"}: true, {SQL: "age < 18"}: false,
		{"a", "age = 20"}: true, {"b", "age = 20"}: false, {"a", "age = 21"}: false,
		{SQL: "age == 20"}: false, {Tags: "a | b"}: false,
	} {
		if filter, err := s.Compile(); (err == nil && filter.Matches(&envelope)) != want {
			t.Errorf("%+v: the filter's match is not %v (%v)", s, want, err)
		}
		for _, exchangeType := range []Type{Direct, Fanout, Topic, Headers} {
			rule := NewRule("k", table("age=20"))
			if rule.Selector = s; matches(exchangeType, rule, envelope) != want {
				t.Errorf("%+v: a %v router's match is not %v", s, exchangeType, want)
			}
		}
	}
}

func TestSelectorsThatAskNothingHaveNoFilter(t *testing.T) {
	for _, s := range []Selector{{}, {Tags: "*"}, {" * ", " \r\n"}} {
		if filter, err := s.Compile(); filter != nil || err != nil {
			t.Errorf("%+v compiles to %v, %v", s, filter, err)
		}
	}
}
