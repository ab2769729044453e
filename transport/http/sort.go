package http

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ferrymq/ferry/internal/lists"
)

// A sorter orders objects by any of their fields. It keeps only the chosen columns, and for a page only the rows up to its end.
type sorter struct {
	listQuery
	path    string // In gjson's syntax.
	columns columns
	rows    []row
	added   int
}

// A row goes by a field's number or else its text, and then by its place in the source. A missing field counts as zero.
type row struct {
	number float64
	text   string
	place  int
	data   []byte
}

func newSorter(q listQuery, kept columns) *sorter {
	return &sorter{listQuery: q, path: strings.Join(lists.Map(fieldPath(q.sort), gjson.Escape), "."), columns: kept}
}

func (s *sorter) add(object any) error {
	data, err := json.Marshal(object)
	if err != nil {
		return err
	}
	field := gjson.GetBytes(data, s.path)
	r := row{number: field.Num, place: s.added, data: s.columns.pick(data)}
	if field.Type != gjson.Number {
		r.text = field.String()
	}
	s.rows, s.added = append(s.rows, r), s.added+1
	if end := s.Offset + s.Limit; s.Limit > 0 && len(s.rows)/2 >= end {
		s.rows = s.inOrder()[:end]
	}
	return nil
}

func (s *sorter) inOrder() []row {
	slices.SortFunc(s.rows, func(a, b row) int {
		if s.reverse {
			a, b = b, a
		}
		return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.text, b.text), cmp.Compare(a.place, b.place))
	})
	return s.rows
}
