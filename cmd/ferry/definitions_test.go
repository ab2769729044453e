package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
)

func sampleDefinitions(t *testing.T) string {
	t.Helper()
	file, err := os.ReadFile("testdata/definitions.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(file)
}

func TestDefinitionsAreImportedWholeOrNotAtAll(t *testing.T) {
	s, file := withBroker(t), sampleDefinitions(t)
	before := s.ok("definitions", "export")
	broken := s.given(strings.Replace(file, `"destination": "kitchen"`, `"destination": "cellar"`, 1))
	const blamed = `nothing was imported: line 30, bindings\[0\] from "orders" to "cellar" in "café": queue "cellar" is neither`
	broken.fails(blamed, "definitions", "import", "-", "--dry-run")
	broken.fails(blamed, "definitions", "import", "-")
	rehearsed := decode[client.ImportReport](s.given(file), "definitions", "import", "-", "--dry-run")
	s.prints(before, "definitions", "export")

	asPowerShellSavesIt, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(file, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	report := decode[client.ImportReport](s.given(asPowerShellSavesIt), "definitions", "import", "-")
	if !reflect.DeepEqual(report, rehearsed) {
		t.Errorf("the import gave %+v, and its dry run %+v", report, rehearsed)
	}
	imported := s.ok("definitions", "export")
	again := s.given("\ufeff"+file).ok("definitions", "import", "-")
	s.prints(imported, "definitions", "export")
	for _, want := range []string{
		`queues             2 (0 new)`, `shovel "to-accounts" in "café"`, `federation-upstream "branch" in "café"`, `"ha-mode" is for mirrored queues`,
		`exchange "lottery"`, `binding from "lottery" to "bar"`, `"x-queue-mode" tunes`, `the field "colour"`, "keeps their own password and tags):\n  user \"guest\"",
	} {
		if !strings.Contains(again, want) || strings.Contains(again, "hunter2") {
			t.Errorf("the report lacks %s, or has a password:\n%s", want, again)
		}
	}

	café := s.with("FERRY_VHOST=café")
	till := café.as("till", "other")
	till.ok("publish", "--exchange", "orders", "--key", "hot.soup", "leek")
	till.fails("refused for user", "publish", "--exchange", "orders", "--key", "cold.soup", "gazpacho")
	till.prints("leek\n", "get", "kitchen")
	for queue, want := range map[string]string{"kitchen": "quorum short cap", "bar": "classic mirrored "} {
		info := decode[struct {
			Dialect       client.Dialect
			Configuration struct {
				Policy   string
				Operator string `json:"operator_policy"`
			}
		}](café, "queue", "info", queue)
		if got := info.Dialect.Type + " " + info.Configuration.Policy + " " + info.Configuration.Operator; got != want {
			t.Errorf("%s has the type and policies %q, want %q", queue, got, want)
		}
	}

	conflicting := strings.NewReplacer(`"x-queue-mode": "lazy"`, `"x-max-length": 1`, `"max-queues": 10`, `"max-queues": 20`).Replace(file)
	s.given(conflicting).fails(`line 22, queues\[1\] "bar" in "café": queue "bar" exists with max-length=none`, "definitions", "import", "-")
	s.prints(imported, "definitions", "export")
	till.given(file).fails("not an administrator", "definitions", "import", "-")
	till.fails("not an administrator", "definitions", "export")
}

func TestAnExportIsImportedElsewhere(t *testing.T) {
	s := withBroker(t)
	other := shell{t: t, url: ferrytest.Start(t)}
	s.given(sampleDefinitions(t)).ok("definitions", "import", "-")
	s.ok("queue", "declare", "native", "--delivery-limit", "3", "--max-priority", "2")
	whole := filepath.Join(t.TempDir(), "whole.json")
	s.ok("definitions", "export", whole)
	if info, err := os.Stat(whole); err != nil || info.Mode() != 0o600 {
		t.Errorf("the export is not private: %v, %v", info, err)
	}
	s.ok("definitions", "import", whole)
	other.ok("definitions", "import", whole)
	other.as("till", "other").with("FERRY_VHOST=café").ok("publish", "--exchange", "orders", "--key", "hot.tea", "assam")
	other.prints(s.ok("definitions", "export", "--vhost", "/"), "definitions", "export", "--vhost", "/")

	one := s.ok("definitions", "export", "--vhost", "café")
	if !json.Valid([]byte(one)) || strings.Contains(one, "till") || !strings.Contains(one, `"ferry_definition":{"retry-delay":250}`) {
		t.Errorf("the export of one virtual host is\n%s", one)
	}
	other.given(one).ok("definitions", "import", "-", "--vhost", "bistro")
	other.prints(strings.ReplaceAll(one, "café", "bistro"), "definitions", "export", "--vhost", "bistro")
	other.fails("only one can go into", "definitions", "import", whole, "--vhost", "bistro")
}
