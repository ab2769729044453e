//go:build interop

package console

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	_ "github.com/ferrymq/ferry/api" // Its descriptors.
)

// TestTypes has tsc check the scripts against the API as it is now, so a renamed field fails here rather than in a browser.
func TestTypes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("typescript")))
	check(t, os.CopyFS(filepath.Join(dir, "assets"), os.DirFS("../../transport/console/assets")))
	check(t, os.WriteFile(filepath.Join(dir, "ferry.d.ts"), []byte(declarations()), 0o600))
	for _, command := range []string{"npm ci --ignore-scripts --no-audit --no-fund --prefer-offline", "node node_modules/typescript/bin/tsc --checkJs --noEmit"} {
		words := strings.Fields(command)
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
}

// declarations describes the API's JSON. A field that is a message counts as present, as most are in responses.
func declarations() string {
	var types, methods strings.Builder
	protoregistry.GlobalFiles.RangeFilesByPackage("ferry.v1", func(file protoreflect.FileDescriptor) bool {
		for _, enum := range listed(file.Enums()) {
			fmt.Fprintf(&types, "type %s =", enum.Name())
			for _, value := range listed(enum.Values()) {
				fmt.Fprintf(&types, " | %q", value.Name())
			}
			fmt.Fprintln(&types, ";")
		}
		for _, message := range listed(file.Messages()) {
			fmt.Fprintf(&types, "interface %s {\n", message.Name())
			for _, field := range listed(message.Fields()) {
				fmt.Fprintf(&types, "  %s;\n", declareField(field))
			}
			fmt.Fprintln(&types, "}")
		}
		for _, service := range listed(file.Services()) {
			for _, method := range listed(service.Methods()) {
				fmt.Fprintf(&methods, "  '%s/%s': [%s, %s];\n", service.Name(), method.Name(), method.Input().Name(), method.Output().Name())
			}
		}
		return true
	})
	return fmt.Sprintf(`declare namespace Api {
type Int64 = string & { int64?: true };
type Given<T> = T extends string ? 'int64' extends keyof T ? string | number : T : T extends object ? { [K in keyof T]?: Given<T[K]> } : T;
%sinterface Methods {
%s}
}
`, &types, &methods)
}

func listed[T any](list interface {
	Len() int
	Get(int) T
}) (all []T) {
	for i := range list.Len() {
		all = append(all, list.Get(i))
	}
	return all
}

func declareField(field protoreflect.FieldDescriptor) string {
	switch name := field.JSONName(); {
	case field.IsMap():
		return fmt.Sprintf("%s: { [name: string]: %s }", name, typeOf(field.MapValue()))
	case field.IsList():
		return name + ": " + typeOf(field) + "[]"
	case field.ContainingOneof() != nil:
		return name + "?: " + typeOf(field)
	default:
		return name + ": " + typeOf(field)
	}
}

func typeOf(field protoreflect.FieldDescriptor) string {
	switch kind := field.Kind(); {
	case kind == protoreflect.BoolKind:
		return "boolean"
	case kind == protoreflect.EnumKind:
		return string(field.Enum().Name())
	case kind == protoreflect.MessageKind && field.Message().ParentFile().Package() == "ferry.v1":
		return string(field.Message().Name())
	case kind == protoreflect.MessageKind, kind == protoreflect.StringKind, kind == protoreflect.BytesKind: // With times and durations.
		return "string"
	case strings.HasSuffix(kind.String(), "64"):
		return "Int64"
	}
	return "number"
}
