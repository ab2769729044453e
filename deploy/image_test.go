//go:build interop && linux

package deploy_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// An instruction is a line of the Dockerfile.
type instruction struct{ verb, rest string }

// stages returns the Dockerfile's two.
func stages(t *testing.T) (build, final []instruction) {
	for line := range strings.Lines(read(t, "Dockerfile")) {
		if verb, rest, _ := strings.Cut(strings.TrimSpace(line), " "); verb == "FROM" {
			build, final = final, nil
		} else if verb != "" && verb != "#" {
			final = append(final, instruction{verb, rest})
		}
	}
	return build, final
}

var built struct {
	sync.Mutex
	root string
}

// buildImage follows the Dockerfile once, with this machine as the build's base, and returns the image's root.
// That is beside the test's binary, in a folder that `go test` deletes.
func buildImage(t *testing.T) string {
	built.Lock()
	defer built.Unlock()
	if built.root != "" {
		return built.root
	}
	source, root := t.TempDir(), filepath.Join(filepath.Dir(must.Get(os.Executable())(t)), "image")
	must.Succeed(t, proctest.Repository(source, "v1.2.3"))
	build, final := stages(t)
	for _, step := range build {
		if step.verb == "RUN" {
			run(t, "env", "--chdir="+source, "TARGETARCH="+runtime.GOARCH, "sh", "-c", step.rest)
		}
	}
	for _, step := range final {
		if step.verb != "COPY" {
			continue
		}
		words := strings.Fields(step.rest)
		from, to := strings.Replace(words[len(words)-2], "/src", source, 1), filepath.Join(root, words[len(words)-1])
		must.Succeed(t, os.MkdirAll(filepath.Dir(to), 0o755))
		run(t, "cp", "--recursive", "--no-target-directory", from, to)
		if owner, given := strings.CutPrefix(words[1], "--chown="); given {
			run(t, "chown", owner, to)
		}
	}
	built.root = root
	return root
}

// An image is what the Dockerfile says of running it.
type image struct {
	root, user, volume        string
	env, command, healthcheck []string
}

func ferryImage(t *testing.T) image {
	i := image{root: os.Getenv(imageVariable)}
	list := func(text string) (words []string) {
		_, items, _ := strings.Cut(text, "[")
		must.Succeed(t, json.Unmarshal([]byte("["+items), &words))
		return words
	}
	_, final := stages(t)
	for _, step := range final {
		switch step.verb {
		case "USER":
			i.user = step.rest
		case "VOLUME":
			i.volume = step.rest
		case "ENV":
			i.env = append(i.env, strings.Fields(step.rest)...)
		case "ENTRYPOINT", "CMD":
			i.command = append(i.command, list(step.rest)...)
		case "HEALTHCHECK":
			i.healthcheck = list(step.rest)
		case "COPY", "EXPOSE":
		default:
			t.Fatalf("the test cannot follow %s", step.verb)
		}
	}
	if user, _, _ := strings.Cut(cmp.Or(i.user, "0"), ":"); user == "0" {
		t.Fatal("the image runs as root")
	}
	return i
}

// newVolume starts as a copy of the image's folder, as Docker's does.
func (i image) newVolume(t *testing.T) string {
	volume := scratchFolder(t)
	run(t, "cp", "--archive", "--no-target-directory", filepath.Join(i.root, i.volume), volume)
	return volume
}
