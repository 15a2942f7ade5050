package self

import (
	"slices"
	"strings"
)

// IsBaseVariable reports whether a NAME=value entry is one that is no secret and that any command needs.
func IsBaseVariable(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	names := []string{"PATH", "HOME", "SHELL", "USER", "LANG", "TMPDIR"}
	return strings.HasPrefix(name, "LC_") || slices.Contains(names, name)
}
