package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualHasEveryServerFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for word := range strings.FieldsSeq(serveCommand().Flags().FlagUsages()) {
		if flag := strings.TrimRight(word, ")"); strings.HasPrefix(flag, "--") && !strings.Contains(string(manual), "| `"+flag+"` |") {
			t.Errorf("the table lacks %s", flag)
		}
	}
}

// shownCommand finds `ferry ...` at the start of a line or of inline code, up to where the shell or another program takes over.
var shownCommand = regexp.MustCompile("(?m)(?:^|`)ferry ([a-z].*?)(?:$|`| [#|<>&]| -- )")

func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	root, checked := rootCommand(), 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, shown := range shownCommand.FindAllStringSubmatch(string(text), -1) {
			checked++
			cmd, rest, err := root.Find(strings.Fields(shown[1]))
			if err != nil {
				t.Fatal(err)
			}
			for _, word := range rest {
				if name, isFlag := strings.CutPrefix(word, "--"); isFlag && cmd.Flag(name) == nil || !isFlag && cmd.HasSubCommands() {
					t.Errorf("%s shows `ferry %s`, but `%s` has no %s", page, shown[1], cmd.CommandPath(), word)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no command")
	}
}
