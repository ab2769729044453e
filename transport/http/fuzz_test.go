package http

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

// pickSlowly is what columns mean, for one field's path.
func pickSlowly(value any, path []string) any {
	object, is := value.(map[string]any)
	if !is || len(path) == 0 {
		return value
	}
	if field, has := object[path[0]]; has {
		return map[string]any{path[0]: pickSlowly(field, path[1:])}
	}
	return map[string]any{}
}

func FuzzColumnsAndSort(f *testing.F) {
	f.Add(`{"a": {"b": [1, {"c": "}"}], "<": null}, "d": true}`, "a.<")
	f.Add(`{"@this": 1, "*": {"#": "x"}}`, "*.#")
	f.Add(`[1]`, "@this")
	f.Fuzz(func(t *testing.T, text, field string) {
		var object, got any
		if json.Unmarshal([]byte(text), &object) != nil || field == "" || strings.Contains(field, ",") {
			return
		}
		c := &call{r: &http.Request{URL: &url.URL{RawQuery: url.Values{"columns": {field}}.Encode()}}}
		s := newSorter(listQuery{sort: field}, c.columns())
		if err := s.add(object); err != nil {
			t.Fatal(err)
		}
		err := json.Unmarshal(s.rows[0].data, &got)
		if want := pickSlowly(object, fieldPath(field)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s (%v), want %v", s.rows[0].data, err, want)
		}
	})
}

func FuzzRouter(f *testing.F) {
	for _, name := range []string{"/", "..", "a b+%", "é?#", "bindings"} {
		f.Add(name)
	}
	routes := &door{router: newRouter(Routes())}
	f.Fuzz(func(t *testing.T, name string) {
		for _, path := range []string{"/api/" + name, "/api/queues/" + escapeSegment(name) + "/" + url.PathEscape(name)} {
			parsed, err := url.ParseRequestURI(path)
			if err != nil {
				continue
			}
			c := &call{door: routes, w: httptest.NewRecorder(), r: &http.Request{Method: http.MethodPut, URL: parsed}}
			if _, err = c.findRoute(); path != "/api/"+name && name != "" && (err != nil || c.caller.VHost != name || c.names["queue"] != name) {
				t.Errorf("%s has the names %q (%v)", path, c.names, err)
			}
		}
	})
}
