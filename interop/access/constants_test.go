package access_test

import (
	"go/ast"
	"go/build"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"testing"
)

// constantsOf reads the constants of one type from a door's source, since the door exports none.
func constantsOf(t *testing.T, door, typeName string) map[string]uint32 {
	folder, err := build.ImportDir(filepath.Join("..", "..", "transport", door), 0)
	check(t, err)
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range folder.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(folder.Dir, name), nil, parser.SkipObjectResolution)
		check(t, err)
		files = append(files, file)
	}
	// Its imports are not loaded, so there are errors. These constants depend on none.
	checked, _ := (&types.Config{IgnoreFuncBodies: true, Error: func(error) {}}).Check(door, positions, files, nil)
	values := map[string]uint32{}
	for _, name := range checked.Scope().Names() {
		if c, is := checked.Scope().Lookup(name).(*types.Const); is && c.Type().String() == door+"."+typeName {
			value, _ := constant.Uint64Val(c.Val())
			values[name] = uint32(value)
		}
	}
	return values
}
