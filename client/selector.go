package client

import (
	"cmp"

	"github.com/ferrymq/ferry/api"
)

// A Selector picks messages by their headers, on the server, for a binding, a redrive or a stream's reader.
// Given both tags and a condition, a message must satisfy both. The zero Selector picks every message.
type Selector struct {
	Tags string `json:"tags,omitempty"`
	SQL  string `json:"sql,omitempty"`
}

// Where picks the messages for which an SQL92 condition holds, such as "age >= 18 AND name IN ('x', 'y')".
// A syntax error is [ErrInvalid] at the call that takes the selector, and names its position.
func Where(sql string) Selector { return Selector{SQL: sql} }

// Tags picks the messages whose [Tag] is in a list such as "a || b".
func Tags(list string) Selector { return Selector{Tags: list} }

// selectorToAPI merges the selectors that one call was given. It returns nil if they pick every message.
func selectorToAPI(selectors []Selector) (*api.Selector, error) {
	var all Selector
	for _, s := range selectors {
		if all.SQL != "" && s.SQL != "" || all.Tags != "" && s.Tags != "" {
			return nil, failf(ErrInvalid, "a call takes one Where and one Tags; join conditions with AND or OR, and tags with ||")
		}
		all = Selector{Tags: cmp.Or(all.Tags, s.Tags), SQL: cmp.Or(all.SQL, s.SQL)}
	}
	if all == (Selector{}) {
		return nil, nil
	}
	return &api.Selector{Tags: all.Tags, Sql: all.SQL}, nil
}

func selectorFromAPI(s *api.Selector) Selector { return Selector{Tags: s.GetTags(), SQL: s.GetSql()} }
