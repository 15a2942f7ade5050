// Package version names this build of drover.
package version

import (
	"cmp"
	"runtime/debug"
	"sync"
)

const module = "github.com/drover/drover"

var read = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, built := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if built.Path == module {
				return built.Version
			}
		}
	}
	return ""
})

// String returns the module's version, also in a program that imports it. For
// a build from a checkout it names the commit.
func String() string { return cmp.Or(read(), "(devel)") }
