package disktest

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestCrashKeepsWhatIsSyncedAndAnyOfTheRest(t *testing.T) {
	files := New()
	file, err := files.Create("/a")
	if err != nil {
		t.Fatal(err)
	}
	fill := func(letter string) error {
		_, err := file.WriteAt(bytes.Repeat([]byte(letter), 2*sectorBytes), 0)
		return err
	}
	if err := errors.Join(fill("o"), file.Sync(), files.SyncFolder("/"), fill("n"), files.Rename("/a", "/b")); err != nil {
		t.Fatal(err)
	}

	random, outcomes := rand.New(rand.NewPCG(1, 0)), map[string]bool{}
	for range 200 {
		for name, n := range files.Clone().Crash(random).root.names {
			outcomes[name+" "+string(n.data[sectorBytes-1:sectorBytes+1])] = true
		}
	}
	want := []string{"a nn", "a no", "a on", "a oo", "b nn", "b no", "b on", "b oo"}
	if got := slices.Sorted(maps.Keys(outcomes)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
