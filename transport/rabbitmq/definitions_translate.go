package rabbitmq

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm"
)

// A section is one of a file's lists.
type section struct {
	key       string
	translate func(*translation) error // Of the current entry.
	ofCluster bool                     // It is ignored in an import into one virtual host.
}

// sections has each after those that it depends on.
var sections = []section{
	{"vhosts", (*translation).vhost, true},
	{"users", (*translation).user, true},
	{"permissions", (*translation).permission, true},
	{"topic_permissions", (*translation).topicPermission, true},
	{"global_parameters", (*translation).globalParameter, true},
	{"parameters", (*translation).parameter, false},
	{"policies", (*translation).policy, false},
	{"exchanges", (*translation).exchange, false},
	{"queues", (*translation).queue, false},
	{"bindings", (*translation).binding, false},
}

// headings say where a file comes from, and define nothing.
var headings = []string{
	"rabbit_version", "rabbitmq_version", "product_name", "product_version", "rabbitmq_definition_format",
	"original_cluster_name", "original_vhost_name", "explanation",
}

// A translation turns definitions into the steps of an import, and notes what it leaves out.
type translation struct {
	ctx      context.Context
	cluster  surroundings
	importer string
	home     string // For what names no virtual host.
	into     string // If set, the one virtual host for everything.
	from     string // What the file calls that.

	current entry
	steps   []step

	queueTypes map[string]string   // Each virtual host's default.
	omitted    map[objectName]bool // These take with them whatever depends on them.
	limited    map[fsm.SetLimit]bool
	ignored    []Ignored
	reasons    map[string]int // Where ignored has each.
}

// An objectName tells one user, exchange or queue from all others.
type objectName struct{ kind, vhost, name string }

func (d *Definitions) translate(ctx context.Context, cluster surroundings, caller fsm.Caller, into string) (*translation, error) {
	t := &translation{
		ctx: ctx, cluster: cluster, importer: caller.User, home: cmp.Or(into, caller.VHost, fsm.DefaultVHost), into: into,
		queueTypes: map[string]string{}, omitted: map[objectName]bool{}, limited: map[fsm.SetLimit]bool{}, reasons: map[string]int{},
	}
	if err := t.heading(d.others); err != nil {
		return nil, t.current.blame(err)
	}
	for _, section := range sections {
		first := len(t.steps)
		for _, t.current = range d.lists[section.key] {
			if into != "" && section.ofCluster {
				t.ignore("an import into one virtual host takes no "+section.key, t.currentName())
			} else if err := section.translate(t); err != nil {
				return nil, t.current.blame(err)
			}
		}
		if section.key == "queues" || section.key == "bindings" {
			slices.SortFunc(t.steps[first:], compareSteps)
		}
	}
	return t, nil
}

// A step is one of the import's, and where it comes from.
type step struct {
	fsm.Definition
	origin entry
}

// compareSteps puts queues or bindings in the order of the state's trees, which shortens the time that they hold up the log.
func compareSteps(a, b step) int {
	nameOf := func(s step) (exchange, queue string) {
		switch cmd := s.Command.(type) {
		case *fsm.Bind:
			return cmd.Exchange, cmd.Queue
		case *fsm.DeclareQueue:
			return "", cmd.Name
		}
		return "", ""
	}
	exchange, queue := nameOf(a)
	otherExchange, otherQueue := nameOf(b)
	return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(exchange, otherExchange), cmp.Compare(queue, otherQueue), a.origin.index-b.origin.index)
}

func (t *translation) command(dryRun bool) *fsm.Import {
	cmd := &fsm.Import{Steps: make([]fsm.Definition, len(t.steps)), DryRun: dryRun}
	for i := range t.steps {
		cmd.Steps[i] = t.steps[i].Definition
	}
	return cmd
}

func (t *translation) currentName() string {
	var names struct{ Name, User string }
	_ = json.Unmarshal(t.current.text, &names) // It is ignored, whatever it is.
	return fmt.Sprintf("%.255q", cmp.Or(names.Name, names.User))
}

// heading takes the keys that have no list. With those, an export of one virtual host names and describes it.
func (t *translation) heading(others map[string]entry) error {
	named := t.into != ""
	if t.current = others["original_vhost_name"]; t.current.text != nil && !named {
		if err := Decode(t.current.text, &t.home); err != nil {
			return err
		}
		named = true
	}
	var v vhostEntry
	described := false
	for _, key := range slices.Sorted(maps.Keys(others)) {
		t.current = others[key]
		if field := map[string]any{"description": &v.Description, "metadata": &v.Metadata, "limits": &v.Limits}[key]; named && field != nil {
			if err := Decode(t.current.text, field); err != nil {
				return err
			}
			described = true
		} else if !slices.Contains(headings, key) {
			t.ignore("Ferry does not know this part of the file", fmt.Sprintf("%.64q", key))
		}
	}
	if v.Name, t.current = t.home, (entry{key: "the virtual host", index: -1, line: 1}); described {
		return t.putVHost(v)
	} else if named {
		return t.add("", &fsm.CreateVHost{Name: t.home})
	}
	return nil
}

// read decodes the current entry over the defaults that it is given, and names the fields that it has no place for.
func read[T any](t *translation, into *T) error {
	text := t.current.text
	if text[0] != '{' {
		return fsm.Refuse(fsm.Invalid, "this is not an object; put its fields in { and }")
	}
	strict := json.NewDecoder(bytes.NewReader(text))
	if strict.DisallowUnknownFields(); utf8.Valid(text) && strict.Decode(into) == nil {
		return nil
	}
	if err := Decode(text, into); err != nil {
		return err
	}
	var given, taken map[string]json.RawMessage
	again, _ := json.Marshal(into) // It has just been JSON.
	if err := cmp.Or(Decode(text, &given), Decode(again, &taken)); err != nil {
		return err
	}
	for _, field := range slices.Sorted(maps.Keys(given)) {
		if taken[field] == nil && !slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, string(given[field])) {
			t.ignore(fmt.Sprintf("Ferry does not know the field %.64q of %s", field, t.current.key), t.currentName())
		}
	}
	return nil
}

// place gives an object's virtual host.
func (t *translation) place(vhost *string) error {
	if t.from = cmp.Or(t.from, *vhost); t.into != "" && *vhost != "" && *vhost != t.from {
		return fsm.Refuse(fsm.Invalid, "the file has virtual host %.255q too, and only one can go into %q; import it whole, naming no virtual host", t.from, t.into)
	}
	*vhost = cmp.Or(t.into, *vhost, t.home)
	return nil
}

func (t *translation) add(vhost string, commands ...fsm.Command) error {
	for _, cmd := range commands {
		if err := cmd.Validate(); err != nil {
			return err
		}
		t.steps = append(t.steps, step{fsm.Definition{VHost: vhost, Command: cmd.(fsm.Definable)}, t.current})
	}
	return nil
}

func (t *translation) ignore(reason, name string) {
	if _, known := t.reasons[reason]; !known && len(t.ignored) >= maxNamed {
		reason = "there are more reasons than a report can give"
	}
	if _, known := t.reasons[reason]; !known {
		t.reasons[reason], t.ignored = len(t.ignored), append(t.ignored, Ignored{Reason: reason})
	}
	ignored := &t.ignored[t.reasons[reason]]
	if ignored.Count++; ignored.Count <= maxNamed {
		ignored.Names = append(ignored.Names, name)
	}
}

func nameIn(kind, name, vhost string) string {
	return fmt.Sprintf("%s %.255q in %.255q", kind, name, vhost)
}

func (t *translation) omit(kind, name, vhost, reason string) {
	t.omitted[objectName{kind, vhost, name}] = true
	t.ignore(reason, nameIn(kind, name, vhost))
}
