package shell

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Startup is what start-up files have set up. It does not change once in use, and a nil one has nothing.
type Startup struct {
	// A profile's variables are defaults, since the client may have been started with others on
	// purpose. Those of a script or a prompt's hook, such as direnv, are overrides.
	defaults, overrides Env
	unset               []string
	// agreed names the client's variables that the files left as they were, now or in an earlier run.
	agreed map[string]bool

	path []string
	// offPath has the folders that a prompt's hook took off PATH, as direnv does outside their project.
	offPath []string
	// scriptsPathFor is the caller's PATH from which a script made path. It is
	// empty if no script changed PATH.
	scriptsPathFor string

	// The rest is code for this shell alone: see definitions.go.
	shell         string
	aliases       map[string]string // from a name to its value
	functions     map[string]string // from a name to its definition
	functionNames []string          // in the shell's order
	variables     []variable
	options       []string
	settings      string
}

// A variable is one that start-up files did not export.
type variable struct {
	name       string
	entry      string // NAME=value
	definition string
}

// Follow makes edits to the start-up files take effect for variables that the
// client got from them. A client that was started in a terminal has the profile's
// values of that time, which would otherwise override the new ones for good.
func (s *Startup) Follow(earlier *Startup) {
	if earlier == nil {
		return
	}
	maps.Copy(s.agreed, earlier.agreed)
	for _, entry := range s.defaults {
		if name, _, _ := strings.Cut(entry, "="); s.agreed[name] {
			s.overrides = append(s.overrides, entry)
		}
	}
}

// VariablesOnly returns a copy without aliases, functions and options, which would
// change the meaning of a command's words.
func (s *Startup) VariablesOnly() *Startup {
	isFunction := func(entry string) bool { return strings.HasPrefix(entry, "BASH_FUNC_") }
	return &Startup{
		defaults:  slices.DeleteFunc(slices.Clone(s.defaults), isFunction),
		overrides: slices.DeleteFunc(slices.Clone(s.overrides), isFunction),
		unset:     s.unset, agreed: s.agreed,
		path: s.path, offPath: s.offPath, scriptsPathFor: s.scriptsPathFor,
	}
}

// Unexported returns the variables that a command may get besides its environment. Some may be secrets.
func (s *Startup) Unexported() (env Env) {
	if s == nil {
		return nil
	}
	for _, v := range s.variables {
		env = append(env, v.entry)
	}
	return env
}

// Export returns a copy of a caller's environment, with the variables added.
func (s *Startup) Export(caller Env) Env {
	env := slices.Clone(caller)
	if s == nil {
		return env
	}
	for _, entry := range s.defaults {
		if name, _, _ := strings.Cut(entry, "="); env.index(name) < 0 {
			env = append(env, entry)
		}
	}
	for _, entry := range s.overrides {
		name, value, _ := strings.Cut(entry, "=")
		env.Set(name, value)
	}
	for _, name := range s.unset {
		env.Unset(name)
	}
	env.Set("PATH", strings.Join(s.pathFor(caller.Get("PATH")), ":"))
	return env
}

// pathFor merges the start-up files' PATH into the caller's. It keeps the order of
// the caller's folders, so that an active virtual environment stays ahead of what
// a profile adds again. A new folder goes before them if the files put it before
// /usr/bin, and otherwise after them.
func (s *Startup) pathFor(callers string) []string {
	if callers == s.scriptsPathFor {
		return s.path
	}
	var first []string
	isRemoved := func(dir string) bool { return slices.Contains(s.offPath, dir) }
	rest := slices.DeleteFunc(filepath.SplitList(callers), isRemoved)
	system := slices.Index(s.path, "/usr/bin")
	for i, dir := range s.path {
		switch {
		case dir == "" || slices.Contains(first, dir) || slices.Contains(rest, dir):
		case system < 0 || i < system:
			first = append(first, dir)
		default:
			rest = append(rest, dir)
		}
	}
	return append(first, rest...)
}
