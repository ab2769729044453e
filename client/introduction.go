package client

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
)

const modulePath = "github.com/ferrymq/ferry"

// ConnectionName is what operators find the connection by, as in `ferry connection list`. The default is the program's name.
// Only its first 255 bytes are kept.
func ConnectionName(name string) DialOption {
	return DialOption{func(t *target) { t.name = strings.ToValidUTF8(name, "?") }}
}

func programName() string {
	if len(os.Args) == 0 {
		return ""
	}
	return strings.ToValidUTF8(filepath.Base(os.Args[0]), "?")
}

// ownProperties have the names that AMQP clients use.
var ownProperties = sync.OnceValue(func() map[string]string {
	properties := map[string]string{"product": "Ferry Go client", "version": "(devel)", "platform": runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == modulePath && module.Version != "" {
				properties["version"] = module.Version
			}
		}
	}
	return properties
})
