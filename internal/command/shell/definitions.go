package shell

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/drover/drover/internal/sys/lazyregexp"
)

// reservedWords are those of bash and zsh that someone might make an alias of. A capture drops aliases of builtins.
var reservedWords = strings.Fields("time do done if then else fi for in while until case select function")

var (
	// runsOtherText finds a command that runs text which cannot be seen here, and which may call any function.
	runsOtherText = lazyregexp.New(`(?m)(^|[;&|({]|\b(then|do|else))\s*\.\s|\b(source|eval)\s`)
	// functionHeader finds the names of the functions that a command defines.
	functionHeader = lazyregexp.New(`([\w.:-]+)\s*\(\s*\)`)
	variableUse    = lazyregexp.New(`\$\{?[#!]?(\w+)`)
	// declaresMap matches the definition of an associative array.
	declaresMap = lazyregexp.New(`^(declare|typeset)( -\w+)* -\w*A`)
)

// usage is the part of a Startup's definitions that one command needs.
// Finding it spares most commands the parsing of thousands of lines.
type usage struct {
	*Startup
	// namedAliases and namedFunctions are those that the command names, itself or through an alias.
	namedAliases, namedFunctions []string
	// texts has the command, and the text of each of those.
	texts         []string
	runsOtherText bool
}

func wordsOf(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune(" \t\n;&|()<>{}'\"`=\\", c) })
}

// usedBy finds what a command needs when it runs in the shell of that name.
func (s *Startup) usedBy(command, shell string, env *Env) usage {
	if s == nil || s.shell != shell {
		return usage{}
	}
	u := usage{Startup: s, texts: []string{command}}
	// An alias would garble the definition of a function that has its name.
	seen := map[string]bool{}
	if len(s.aliases) > 0 && strings.Contains(command, "(") {
		for _, match := range functionHeader().FindAllStringSubmatch(command, -1) {
			seen[match[1]] = true
		}
	}
	for unread := []string{command}; len(unread) > 0; unread = unread[1:] {
		u.runsOtherText = u.runsOtherText || runsOtherText().MatchString(unread[0])
		for word := range wordsOf(unread[0]) {
			value, isAlias := s.aliases[word]
			definition, isFunction := s.functions[word]
			if !isAlias && !isFunction || seen[word] {
				continue
			}
			seen[word] = true
			if isAlias && !replacesProgram(word, env) {
				u.namedAliases = append(u.namedAliases, word)
				u.texts = append(u.texts, value)
				unread = append(unread, value)
			}
			if isFunction {
				u.namedFunctions = append(u.namedFunctions, word)
				u.texts = append(u.texts, definition)
			}
			if strings.Contains(definition, "eval ") { // its other aliases were expanded when it was defined
				unread = append(unread, definition)
			}
		}
	}
	return u
}

// replacesProgram reports whether an alias has the name of a program or a reserved
// word. The capture has checked this too, but the command's PATH may have more folders.
func replacesProgram(alias string, env *Env) bool {
	_, err := env.LookPath(alias)
	return err == nil || slices.Contains(reservedWords, alias)
}

// hasCommands reports whether the command names any alias or function.
func (u usage) hasCommands() bool { return len(u.namedAliases)+len(u.namedFunctions) > 0 }

// definitions returns the code that defines it all, or "" if there is nothing.
func (u usage) definitions(env *Env) string {
	if u.Startup == nil {
		return ""
	}
	var code strings.Builder
	if !u.hasCommands() && !u.runsOtherText {
		u.writeNamedVariables(&code, env)
		return code.String()
	}
	code.WriteString(u.settings)
	for _, v := range u.variables {
		if env.index(v.name) < 0 && !u.reuses(v.name, v.definition) {
			code.WriteString(v.definition)
		}
	}
	// Define all functions or none, since one may compute the name of another.
	// They go before the aliases, which are already expanded in their bodies.
	if len(u.namedFunctions) > 0 || u.runsOtherText {
		for _, name := range u.functionNames {
			u.writeFunction(&code, name, u.functions[name], slices.Contains(u.namedFunctions, name))
		}
	}
	for _, name := range u.namedAliases {
		u.writeAlias(&code, name)
	}
	return code.String()
}

// reuses reports whether the command takes the name of an associative array for a variable of its own.
// zsh refuses such an assignment, and Debian's zshrc leaves one behind that is called key.
func (u usage) reuses(name, definition string) bool {
	if !declaresMap().MatchString(definition) {
		return false
	}
	command := u.texts[0]
	for _, match := range assignment().FindAllStringSubmatch(command, -1) {
		if match[1] == name+"=" {
			return true
		}
	}
	return slices.Contains(declaredBy(command), name)
}

func (u usage) writeNamedVariables(code *strings.Builder, env *Env) {
	named := map[string]bool{}
	for _, match := range variableUse().FindAllStringSubmatch(u.texts[0], -1) {
		named[match[1]] = true
	}
	for _, v := range u.variables {
		if named[v.name] && env.index(v.name) < 0 && !u.reuses(v.name, v.definition) {
			code.WriteString(v.definition)
		}
	}
}

// writeFunction defines a function. The user's options, such as nullglob, must hold in it and not in the command.
// zsh does that itself (see loader). In bash, a function that the command calls
// gets a wrapper that sets them.
func (u usage) writeFunction(code *strings.Builder, name, definition string, isCalled bool) {
	if u.shell != "bash" || len(u.options) == 0 || !isCalled || !strings.HasPrefix(definition, name+" ()") {
		code.WriteString(definition)
		return
	}
	var enter strings.Builder
	for _, option := range u.options {
		fmt.Fprintf(&enter, "shopt -q %[1]s || { shopt -s %[1]s; __undo+='shopt -u %[1]s;'; }\n", option)
	}
	code.WriteString("__user_" + definition)
	fmt.Fprintf(code, `function %[1]s { local __undo=; %[2]s __user_%[1]s "$@"; eval "$__undo return $?"; }`+"\n",
		name, enter.String())
}

// writeAlias defines an alias. Its text would become part of the command, and be read under the command's options.
// So one whose meaning may depend on the user's options becomes a function.
func (u usage) writeAlias(code *strings.Builder, name string) {
	value := u.aliases[name]
	optionsDiffer := u.shell == "zsh" || len(u.options) > 0
	namesItself := slices.Contains(slices.Collect(wordsOf(value)), name) || u.functions[name] != ""
	if !optionsDiffer || namesItself || !strings.ContainsAny(value, `$*?[^(\`) {
		code.WriteString("builtin alias -- " + Quote(name+"="+value) + "\n")
		return
	}
	definition := fmt.Sprintf(`%s () { if (($#)); then eval %s '"$@"'; else eval %[2]s; fi; }`+"\n", name, Quote(value))
	u.writeFunction(code, name, definition, true)
}

// loader returns the line that evaluates definitionsText. Under zsh, functions get these options besides the user's.
func (u usage) loader(zshOptions []string) string {
	if u.shell != "zsh" {
		line := `eval "$` + definitionsText + `"`
		// Aliases stay off unless they are needed, or `source ~/.bashrc` would bring back those that replace programs.
		if len(u.namedAliases) > 0 {
			line = "shopt -s expand_aliases; " + line
		}
		return line
	}
	// zsh starts with two aliases, which a function may be named after.
	// A function that is defined under `emulate -c` has those options whenever it runs.
	line := "unalias -a; emulate -R zsh"
	for _, option := range slices.Concat(u.options, zshOptions) {
		line += " -o " + Quote(option)
	}
	return line + ` -c "$` + definitionsText + `"`
}
