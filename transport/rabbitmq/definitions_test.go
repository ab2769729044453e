package rabbitmq

import (
	"context"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm"
)

// emptyCluster has no user.
type emptyCluster struct{}

func (emptyCluster) HashPassword(context.Context, string) (fsm.PasswordHash, error) {
	return "hash", nil
}
func (emptyCluster) user(string) (fsm.UserInfo, bool) { return fsm.UserInfo{}, false }
func (emptyCluster) defaultQueueType(string) string   { return "" }

func translateText(ctx context.Context, text, into string) (*translation, error) {
	d, err := ReadDefinitions(strings.NewReader(text), 1<<20)
	if err != nil {
		return nil, err
	}
	return d.translate(ctx, emptyCluster{}, fsm.Caller{User: "admin", VHost: "/"}, into)
}

var faultyDefinitions = map[string]string{
	"":                                        "no file of definitions",
	`[{"name": "q"}]`:                         "no file of definitions",
	`{"name": "package"}`:                     "no file of definitions",
	"{\r\n\"queues\": [\r\n  {},]}":           "line 3, column 6",
	`{"queues": [{"name": "q"`:                "break off at line 1",
	`{"queues": [], "queues": []}`:            `"queues" twice`,
	`{"queues": {"name": "q"}}`:               "queues are not a list",
	`{"queues": ["q"]}`:                       "queues[0]: this is not an object",
	"{\"queues\": [{\"name\": \"caf\xe9\"}]}": "not UTF-8",
	"{\"queues\": [{\"name\": \"a\"},\n{\"name\": 7}]}":                        "line 2, queues[1]: name has the wrong type",
	`{"queues": [{"name": "q", "arguments": {"x-message-ttl": "1s"}}]}`:        `queues[0] "q": invalid arg 'x-message-ttl'; give an integer`,
	`{"exchanges": [{"name": "x", "vhost": "v", "type": "topik"}]}`:            `exchanges[0] "x" in "v": unknown exchange type`,
	`{"users": [{"name": "u", "password_hash": "hunter2"}]}`:                   `users[0] "u": the password hash is not base64`,
	`{"policies": [{"name": "p", "pattern": "(", "definition": {"ha-x": 1}}]}`: "not a regular expression",
	`{"policies": [{"name": "p", "pattern": "a"}]}`:                            "has no definition",
	`{"queues": [` + strings.Repeat(" ", 1<<20) + `]}`:                         "limit of 1 MiB",
}

func TestFaultsInDefinitionsAreNamed(t *testing.T) {
	for text, want := range faultyDefinitions {
		if _, err := translateText(t.Context(), text, ""); fsm.CodeOf(err) == 0 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.100q gives %v, want %s", text, err, want)
		}
	}
}

// The hash is of the salt "salt" and the password "guest".
const withGuest = `{"users": [{"name": "guest", "password_hash": "c2FsdDRwMuw4kgNZhm0cEYx1m4NAR6BCdplxDdFbnDjbRIKq", "tags": "administrator"}],
	"permissions": [{"user": "guest", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}]}`

func TestAnImportDoesNotBringGuestBack(t *testing.T) {
	got, err := translateText(t.Context(), withGuest, "")
	if err != nil || len(got.steps) != 0 || len(got.ignored) != 1 {
		t.Errorf("got %+v, %v; want only a note", got, err)
	}
}

func TestAFileOfOneVHostFindsItsPlace(t *testing.T) {
	const old, named = `{"queues": [{"name": "q"}]}`, `{"original_vhost_name": "shop", "queues": [{"name": "q"}]}`
	for _, c := range [][3]string{{old, "", "/"}, {old, "to", "to"}, {named, "", "shop"}, {named, "to", "to"}, {`{"queues": [{"name": "q", "vhost": "a"}]}`, "to", "to"}} {
		got, err := translateText(t.Context(), c[0], c[1])
		if err != nil || got.steps[len(got.steps)-1].VHost != c[2] {
			t.Errorf("%s into %q gives %+v, %v; want a queue in %q", c[0], c[1], got, err, c[2])
		}
	}
}

// FuzzDefinitions wants a refusal, or steps that can be stored.
func FuzzDefinitions(f *testing.F) {
	for text := range faultyDefinitions {
		f.Add(text[:min(len(text), 200)], "")
	}
	f.Add(withGuest, "")
	f.Add(`{"metadata": {"tags": "a"}, "limits": {"max-queues": 1}, "exchanges": [{"name": "x", "type": "x-random"}],
		"parameters": [{"component": "operator_policy", "name": "p", "value": {"pattern": "", "definition": {"expires": 5}}}],
		"queues": [{"name": "q", "type": "quorum", "arguments": {"x-queue-mode": "lazy"}, "other": 1}],
		"bindings": [{"source": "amq.match", "destination": "q", "destination_type": "queue", "arguments": {"a": [1]}}]}`, "to")
	f.Fuzz(func(t *testing.T, text, into string) {
		got, err := translateText(t.Context(), text, into)
		if err == nil {
			err = got.command(false).Validate()
		}
		if err != nil && fsm.CodeOf(err) == 0 {
			t.Errorf("%q fails with %v, which is no refusal", text, err)
		}
	})
}
