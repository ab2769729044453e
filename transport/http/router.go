package http

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
)

// A router tries routes in order. http.ServeMux would not do: it takes the name "/" for a trailing slash, and redirects "." and "..".
type router []struct {
	Route
	words []string
}

func newRouter(routes []Route) router {
	r := make(router, len(routes))
	for i, route := range routes {
		r[i].Route, r[i].words = route, segments(route.Path)
	}
	return r
}

func segments(path string) []string { return strings.Split(strings.TrimSuffix(path, "/"), "/") }

// match returns the names in a path that has a route's words. Only an exchange's may be empty.
func match(words, path []string) (names map[string]string, matches bool) {
	if len(words) != len(path) {
		return nil, false
	}
	for i, word := range words {
		if isName := strings.HasPrefix(word, "{"); !isName && word != path[i] || isName && path[i] == "" && word != "{exchange}" {
			return nil, false
		}
	}
	names = map[string]string{}
	for i, word := range words {
		if strings.HasPrefix(word, "{") {
			names[strings.Trim(word, "{}")] = path[i]
		}
	}
	return names, true
}

// fits reports whether the path has the name for a word, or lacks the word.
func (c *call) fits(word, name string) bool {
	given, has := c.names[word]
	return !has || given == name
}

func (c *call) findRoute() (Route, error) {
	path := segments(cmp.Or(c.r.URL.RawPath, c.r.URL.EscapedPath()))
	for i := range path {
		path[i], _ = url.PathUnescape(path[i]) // The server has refused any that fails.
	}
	var allowed []string
	for _, route := range c.router {
		names, matches := match(route.words, path)
		if matches && (route.Method == c.r.Method || route.Method == http.MethodGet && c.r.Method == http.MethodHead) {
			c.names, c.caller.VHost = names, names["vhost"]
			return route.Route, nil
		} else if matches && !slices.Contains(allowed, route.Method) {
			allowed = append(allowed, route.Method)
		}
	}
	if allowed == nil {
		return Route{}, fsm.Refuse(fsm.NotFound, "there is no such path; in a name, write / as %%2F, as in /api/queues/%%2F/orders")
	}
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return Route{}, &failure{http.StatusMethodNotAllowed, "method_not_allowed", "this path does not take that method; use " + strings.Join(allowed, " or ")}
}
