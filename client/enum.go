package client

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/lists"
)

// An enum names the values of a type.
type enum[T ~int] map[T]string

func (e enum[T]) name(value T) string {
	if name, ok := e[value]; ok {
		return name
	}
	return fmt.Sprintf("%T(%d)", value, int(value))
}

// parse reads a name in any case. Its error says that the name is not what.
func (e enum[T]) parse(name, what string) (T, error) {
	for value, known := range e {
		if strings.EqualFold(name, known) {
			return value, nil
		}
	}
	names := lists.Map(slices.Sorted(maps.Keys(e)), e.name)
	last := len(names) - 1
	return 0, failf(ErrInvalid, "%.64q is not %s; use %s or %s", name, what, strings.Join(names[:last], ", "), names[last])
}
