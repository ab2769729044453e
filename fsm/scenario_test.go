package fsm

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected output in testdata/*.txt with the actual output")

// TestScenarios runs each file in testdata. A file is steps with blank lines between them. A step is lines for
// script.run, a rule, and what those lines print. Lines that begin with # are comments.
func TestScenarios(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no scenarios found")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			steps := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n")), "\n\n")
			if *rewrite {
				steps = play(newScript(t, false), steps)
				if err := os.WriteFile(path, []byte(strings.Join(steps, "\n\n")+"\n"), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			for _, throughSnapshots := range []bool{false, true} {
				for i, got := range play(newScript(t, throughSnapshots), steps) {
					if got != steps[i] {
						t.Fatalf("with snapshots=%v, got:\n%s\n\nwant:\n%s", throughSnapshots, got, steps[i])
					}
				}
			}
		})
	}
}

// play returns the steps with their actual output.
func play(s *script, steps []string) (played []string) {
	const rule = "\n----"
	for _, step := range steps {
		input, _, _ := strings.Cut(step, rule)
		s.printed = nil
		for text := range strings.SplitSeq(input, "\n") {
			if !strings.HasPrefix(text, "#") {
				s.run(parseLine(s.tb, text))
			}
		}
		played = append(played, strings.Join(append([]string{input + rule}, s.printed...), "\n"))
	}
	return played
}
