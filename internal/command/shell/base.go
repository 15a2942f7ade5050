package shell

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/sys/self"
)

// Base returns the part of an environment that is no secret and that any command needs.
func (e *Env) Base() Env {
	return slices.DeleteFunc(slices.Clone(*e), func(entry string) bool { return !self.IsBaseVariable(entry) })
}

// BaseWithZone returns the base, and the variables that choose a time zone.
// Those are no part of the base, since a daemon must not take its starter's zone for the machine's.
func (e *Env) BaseWithZone() Env {
	base := e.Base()
	for _, name := range []string{"TZ", "TZDIR"} {
		if i := e.index(name); i >= 0 {
			base = append(base, (*e)[i])
		}
	}
	return base
}

// LookPath finds a program as a shell with this environment would, but never in a relative folder.
func (e *Env) LookPath(name string) (string, error) {
	if strings.Contains(name, "/") {
		if !isProgram(name) {
			return "", fmt.Errorf("%s is not the absolute path of a program", name)
		}
		return name, nil
	}
	for _, dir := range filepath.SplitList(e.Get("PATH")) {
		if path := filepath.Join(dir, name); isProgram(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not found on PATH", name)
}
