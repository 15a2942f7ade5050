package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/keeper/protocol"
)

// Startup is what start-up files have set up. It never changes, and a nil one has nothing.
type Startup struct {
	// A profile's variables are defaults, since the client may have been started with others on
	// purpose. Those of a script or a prompt's hook, such as direnv, are overrides.
	defaults, overrides Env
	unset               []string
	path                []string
	// scriptsPathFor is the PATH that a script has made path of, if one has.
	scriptsPathFor string

	aliases    map[string]string // from a name to the line that defines it
	functions  string
	isFunction map[string]bool
}

// VariablesOnly returns it without what would change the meaning of a command's words.
func (s *Startup) VariablesOnly() *Startup {
	isFunction := func(entry string) bool { return strings.HasPrefix(entry, "BASH_FUNC_") }
	return &Startup{
		defaults: slices.DeleteFunc(slices.Clone(s.defaults), isFunction), overrides: slices.DeleteFunc(slices.Clone(s.overrides), isFunction),
		unset: s.unset, path: s.path, scriptsPathFor: s.scriptsPathFor,
	}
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
		env = slices.DeleteFunc(env, defines(name))
	}
	env.Set("PATH", strings.Join(s.pathFor(caller.Get("PATH")), ":"))
	return env
}

// pathFor keeps the order of the caller's folders, so that an active virtual environment stays ahead
// of what a profile adds once more. A new folder goes before or after them, as it stood to the system's.
func (s *Startup) pathFor(callers string) []string {
	if callers == s.scriptsPathFor {
		return s.path
	}
	var first []string
	rest, system := filepath.SplitList(callers), slices.Index(s.path, "/usr/bin")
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

// Program is the function of that name, with the definitions that the command may use.
func (s *Startup) Program(command string, env *Env) (protocol.Program, error) {
	return program(s.definitionsFor(command), command, env)
}

// definitionsFor spares most commands the parsing of thousands of lines. Functions come all
// or not at all, since they compute each other's names, and so does any text that is sourced.
func (s *Startup) definitionsFor(command string) string {
	if s == nil || s.functions == "" {
		return ""
	}
	var aliases []string
	needsFunctions := false
	for texts := []string{command}; len(texts) > 0; texts = texts[1:] {
		for word := range strings.FieldsFuncSeq(texts[0], func(c rune) bool { return strings.ContainsRune(" \t\n;&|()<>{}'\"`=\\", c) }) {
			needsFunctions = needsFunctions || s.isFunction[word] || word == "source" || word == "." || word == "eval"
			if line := s.aliases[word]; line != "" && !slices.Contains(aliases, line) {
				aliases, texts = append(aliases, line), append(texts, line)
			}
		}
	}
	// Functions go first: the aliases that applied to them have been expanded already.
	if needsFunctions {
		return s.functions + strings.Join(aliases, "")
	}
	return strings.Join(aliases, "")
}
