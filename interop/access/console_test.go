package access_test

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/api"
)

// consoleDoor has the console's own routes, and every row of gRPC's that its bridge serves.
func consoleDoor(t *testing.T, site *site) door {
	page := func(route, method, path, why string) row {
		return row{route, public(why), func(s *scene) func(trial) outcome {
			return func(trial) outcome { return s.askConsole(method, path, "", consoleLogin{}) }
		}}
	}
	d := door{name: "console", tag: management, served: consoleRoutes(t), rows: []row{
		page("GET /{$}", http.MethodGet, "/", "it has the login page"),
		page("GET /console/{file...}", http.MethodGet, "/console/shell.js", "the page's files are the same for all"),
		page("POST /console/logout", http.MethodPost, "/console/logout", "anyone may leave"),
		{"POST /console/login", anyUser, func(s *scene) func(trial) outcome {
			return func(try trial) outcome {
				_, got := s.logInToConsole(try.password)
				return got
			}
		}},
	}}
	d.served = slices.DeleteFunc(d.served, func(route string) bool { return route == "POST /console/call/{method...}" }) // Its methods stand for it.
	s := site.newScene(t, "/")
	for _, r := range rpcs() {
		if method := s.method(r.method); strings.HasPrefix(pathOf(method), apiPackage) && (!method.IsStreamingClient() || !method.IsStreamingServer()) {
			d.rows, d.served = append(d.rows, bridged(r)), append(d.served, r.method)
		}
	}
	return d
}

// consoleRoutes reads the patterns from the door's source, since an http.ServeMux does not list them.
func consoleRoutes(t *testing.T) (patterns []string) {
	source, err := os.ReadFile("../../transport/console/console.go")
	check(t, err)
	for _, found := range regexp.MustCompile(`mux\.Handle\w*\("([^"]+)"`).FindAllStringSubmatch(string(source), -1) {
		patterns = append(patterns, found[1])
	}
	return patterns
}

// bridged has the caller log in as an administrator, so that it is each call that must notice what they have lost since.
func bridged(r rpc) row {
	return row{r.method, r.needs, func(s *scene) func(trial) outcome {
		request := s.expand(r.request)
		s.become(standing{tags: []tag{administrator}, inside: true, rights: everyRight})
		login, _ := s.logInToConsole(password)
		return func(try trial) outcome {
			if try.password == "" {
				login = consoleLogin{}
			} else if try.password != password {
				login.key = try.password
			}
			return s.askConsole(http.MethodPost, "/console/call/"+pathOf(s.method(r.method)), request, login)
		}
	}}
}

type consoleLogin struct {
	cookies []*http.Cookie
	key     string
}

func (s *scene) logInToConsole(password string) (consoleLogin, outcome) {
	response, err := http.PostForm("http://"+s.HTTPAddress(0)+"/console/login", url.Values{"user": {s.provide("CALLER")}, "password": {password}})
	check(s.t, err)
	defer func() { _ = response.Body.Close() }()
	got := s.judgeConsole(response)
	return consoleLogin{response.Cookies(), got.text}, got
}

func (s *scene) askConsole(method, path, body string, login consoleLogin) outcome {
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.HTTPAddress(0)+path, strings.NewReader(body))
	check(s.t, err)
	request.Header.Set(api.VHostKey, s.provide("VHOST"))
	request.Header.Set("Ferry-Console-Key", login.key)
	for _, cookie := range login.cookies {
		request.AddCookie(cookie)
	}
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer func() { _ = response.Body.Close() }()
	return s.judgeConsole(response)
}

var consoleVerdicts = map[int]verdict{http.StatusUnauthorized: unauthenticated, http.StatusForbidden: forbidden, http.StatusNotFound: notFound}

// judgeConsole reads one line, which is a stream's first response.
func (s *scene) judgeConsole(response *http.Response) outcome {
	line, err := bufio.NewReader(response.Body).ReadString('\n')
	if !errors.Is(err, io.EOF) {
		check(s.t, err)
	}
	switch {
	case response.StatusCode < 300:
		return judgeResponse(line)
	case response.StatusCode == http.StatusUnauthorized && strings.Contains(line, "lacks the tag management"): // It sends the page to its login.
		return outcome{forbidden, line}
	}
	return outcome{verdictOf(consoleVerdicts, response.StatusCode), line}
}
