package codex

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover/drover/internal/command/shell"
)

// environmentPolicy is Codex's shell_environment_policy.
type environmentPolicy struct {
	Inherit               string
	IgnoreDefaultExcludes *bool `toml:"ignore_default_excludes"`
	Exclude               []string
	IncludeOnly           []string `toml:"include_only"`
	// Filters is the newer form of the two lists. It maps a pattern to "exclude" or "include".
	Filters map[string]string
	Set     map[string]string
}

var (
	// coreVariables are those that inherit = "core" keeps.
	coreVariables = strings.Fields("HOME LANG LC_ALL LC_CTYPE LOGNAME PATH SHELL TEMP TMP TMPDIR USER")
	// defaultExcludes apply with ignore_default_excludes = false.
	defaultExcludes = []string{"*KEY*", "*SECRET*", "*TOKEN*"}
)

// Environment applies Codex's policy to env. A variable that any layer hides is hidden.
func Environment(origin Origin, env shell.Env) (shell.Env, error) {
	layers, err := readLayers(origin)
	if err != nil || len(layers) == 0 {
		return env, err
	}
	env = slices.Clone(env)
	for _, l := range layers {
		env = keep(env, l.Environment.inherits)
	}
	for _, l := range layers {
		for _, name := range slices.Sorted(maps.Keys(l.Environment.Set)) {
			env.Set(name, l.Environment.Set[name])
		}
	}
	for _, l := range layers {
		if only := l.Environment.included(); len(only) > 0 {
			env = keep(env, func(name string) bool { return matchesAny(only, name) })
		}
	}
	return env, nil
}

func keep(env shell.Env, wanted func(name string) bool) shell.Env {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !wanted(name)
	})
}

func (p environmentPolicy) inherits(name string) bool {
	if p.Inherit == "none" || p.Inherit == "core" && !matchesAny(coreVariables, name) {
		return false
	}
	return !matchesAny(p.excluded(), name)
}

func (p environmentPolicy) hides() bool {
	return p.Inherit == "none" || p.Inherit == "core" || len(p.excluded())+len(p.included()) > 0
}

func (p environmentPolicy) excluded() []string {
	patterns := slices.Concat(p.Exclude, p.filtered("exclude"))
	if p.IgnoreDefaultExcludes != nil && !*p.IgnoreDefaultExcludes {
		patterns = append(patterns, defaultExcludes...)
	}
	return patterns
}

func (p environmentPolicy) included() []string {
	return slices.Concat(p.IncludeOnly, p.filtered("include"))
}

func (p environmentPolicy) filtered(action string) (patterns []string) {
	for pattern, given := range p.Filters {
		if given == action {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// matchesAny matches as Codex does: in any case, and with * and ? as the only wildcards.
func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = strings.ReplaceAll(strings.ReplaceAll(pattern, `\`, `\\`), "[", `\[`)
		matches, _ := path.Match(strings.ToUpper(pattern), strings.ToUpper(name)) // what is escaped is well formed
		return matches
	})
}
