// Package version names this build.
package version

import "runtime/debug"

// String returns the module's version, which for a build from a checkout names the commit.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
