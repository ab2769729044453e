package rabbitmq

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// MaxDefinitionsBytes takes 100,000 queues with their bindings, indented and in UTF-16.
const MaxDefinitionsBytes = 128 << 20

// DefinitionsLimit is the size of the largest file that a node with so much memory takes.
func DefinitionsLimit(memory *node.Memory) int64 { return memory.Scaled(MaxDefinitionsBytes) }

// Definitions are a file in the format of RabbitMQ's exports, divided into its objects.
type Definitions struct {
	digest fsm.FileDigest
	lists  map[string][]entry
	others map[string]entry
}

// An entry is one object of a list, or the value of a key that has no list.
type entry struct {
	key         string
	index, line int // The index is negative outside a list.
	text        []byte
}

// blame says where in the file a refusal comes from.
func (e entry) blame(err error) error {
	var names struct{ Name, User, VHost, Source, Destination string }
	_ = json.Unmarshal(e.text, &names) // Those that can be read will do.
	place := e.key
	if e.index >= 0 {
		place += fmt.Sprintf("[%d]", e.index)
	}
	if name := cmp.Or(names.Name, names.User); name != "" {
		place += fmt.Sprintf(" %.255q", name)
	} else if names.Destination != "" {
		place += fmt.Sprintf(" from %.255q to %.255q", names.Source, names.Destination)
	}
	if names.VHost != "" {
		place += fmt.Sprintf(" in %.255q", names.VHost)
	}
	if fsm.CodeOf(err) == 0 {
		return err
	}
	return fsm.Refuse(fsm.CodeOf(err), "nothing was imported: line %d, %s: %v", e.line, place, err)
}

var errNotDefinitions = fsm.Refuse(fsm.Invalid,
	"this is no file of definitions, which is a JSON object with lists such as queues; make one with `rabbitmqctl export_definitions`")

// ReadDefinitions reads a file of up to limit bytes, in UTF-8 or, after a byte-order mark, UTF-16.
func ReadDefinitions(r io.Reader, limit int64) (*Definitions, error) {
	limited := &io.LimitedReader{R: r, N: limit + 1}
	text, err := io.ReadAll(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	switch {
	case limited.N == 0:
		return nil, fsm.Refuse(fsm.TooLarge, "the definitions are over this node's limit of %d MiB; import one virtual host at a time, or divide the file", limit>>20)
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errNotDefinitions
	}
	if syntax, is := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(skipped))); is {
		before := text[:max(syntax.Offset-1, 0)]
		return nil, fsm.Refuse(fsm.Invalid, "the definitions are not JSON: they go wrong or break off at line %d, column %d; "+
			"check the quotes and commas there, and that the file is whole and has nothing but the export",
			1+bytes.Count(before, newline), len(before)-bytes.LastIndex(before, newline))
	}
	s := splitter{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	d := &Definitions{digest: fsm.DigestFile(text), lists: map[string][]entry{}, others: map[string]entry{}}
	return d, s.split(d)
}

var newline = []byte("\n")

// skipped notes only how long a JSON value is.
type skipped int

func (s *skipped) UnmarshalJSON(data []byte) error {
	*s = skipped(len(data))
	return nil
}

// A splitter walks JSON that is known to be well formed.
type splitter struct {
	*json.Decoder
	text          []byte
	line, counted int // The line on which the first counted bytes end.
	entries       int
}

func (s *splitter) split(d *Definitions) error {
	if token, _ := s.Token(); token != json.Delim('{') {
		return errNotDefinitions
	}
	for s.More() {
		token, _ := s.Token()
		key, _ := token.(string)
		_, listed := d.lists[key]
		if _, other := d.others[key]; listed || other {
			return fsm.Refuse(fsm.Invalid, "the definitions have %.64q twice; join the two", key)
		}
		var err error
		if slices.ContainsFunc(sections, func(section section) bool { return section.key == key }) {
			d.lists[key], err = s.list(key)
		} else {
			d.others[key], err = s.next(key, -1)
		}
		if err != nil {
			return err
		}
	}
	if len(d.lists) == 0 {
		return errNotDefinitions
	}
	return nil
}

func (s *splitter) list(key string) (entries []entry, err error) {
	if token, err := s.Token(); token == nil && err == nil {
		return nil, nil
	} else if token != json.Delim('[') {
		return nil, fsm.Refuse(fsm.Invalid, "the definitions' %s are not a list; put them in [ and ]", key)
	}
	for s.More() {
		e, err := s.next(key, len(entries))
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	_, err = s.Token()
	return entries, err
}

func (s *splitter) next(key string, index int) (entry, error) {
	if s.entries++; s.entries > fsm.MaxDefinitions {
		return entry{}, fsm.ErrTooManyDefinitions
	}
	var size skipped
	if err := s.Decode(&size); err != nil {
		return entry{}, err
	}
	end := int(s.InputOffset())
	start := end - int(size)
	s.line, s.counted = s.line+bytes.Count(s.text[s.counted:start], newline), start
	return entry{key, index, s.line, s.text[start:end]}, nil
}
