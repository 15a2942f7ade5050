package policy

import (
	"slices"
	"strings"
)

// The tables are texts, so that a process that judges nothing builds nothing.
const (
	// harmless builtins neither assign, evaluate nor write, whatever their arguments.
	harmless = " : true false echo pwd type times kill help dirs umask ulimit "
	builtins = harmless + ` . [ alias bg bind break builtin caller cd command compgen complete compopt continue coproc declare disown
		enable eval exec exit export fc fg getopts hash history jobs let local logout mapfile popd printf pushd read readarray
		readonly return set shift shopt source suspend test trap typeset unalias unset wait chdir `
	zshBuiltins = ` - autoload bindkey bye compadd compctl disable echotc echoti emulate end float foreach functions getln integer
		limit log nocorrect noglob print private pushln r rehash repeat run-help sched setopt ttyctl unfunction unhash unlimit
		unsetopt vared whence where which which-command zcompile zformat zle zmodload zparseopts zregexparse zstyle `
)

// among reports whether a word is in a table.
func among(table, word string) bool {
	for entry := range strings.FieldsSeq(table) {
		if entry == word {
			return true
		}
	}
	return false
}

func (j *judge) isBuiltin(name string) bool {
	return among(builtins, name) || j.isZsh() && among(zshBuiltins, name)
}

// builtin judges a command of the shell's own. All but cd need a rule, and no
// rule admits one that could change what the rest of the text means.
func (j *judge) builtin(args []arg, depth int) outcome {
	name, rest := args[0].text, args[1:]
	p := &program{name: name}
	switch name {
	case "cd":
		j.moves = true
		return outcome{rule: "cd needs no rule"}
	case "pushd", "popd":
		j.moves = true
	case "command", "builtin", "exec":
		if len(rest) > 0 && rest[0].is("--") {
			rest = rest[1:]
		}
		switch {
		case len(rest) == 0, name == "command" && (rest[0].is("-v") || rest[0].is("-V")):
			return j.listed(p, args)
		case rest[0].known && strings.HasPrefix(rest[0].text, "-"):
			return missed("its options change what runs")
		case name == "exec" && j.Shell == "bash", name == "command" && j.isZsh():
			return around(outcome{program: p}, j.asProgram(rest, depth+1), rest[0].text)
		}
		return around(outcome{program: p}, j.inShell(rest, depth+1), rest[0].text)
	}
	if why := j.builtinHazard(name, rest); why != "" {
		return missed(why)
	}
	if j.match(p, rest) == nil && among("echo printf test [ true false pwd kill", name) {
		// A pattern for the file of the same name is meant for the builtin too.
		if file, why := j.locate(name); why == "" && j.match(file, rest) != nil {
			p = file
		}
	}
	return j.listed(p, args)
}

func (j *judge) builtinHazard(name string, args []arg) string {
	texts, known := literal(args)
	switch name {
	case "pushd", "popd", "which", "whence", "where":
	case "printf":
		if len(args) > 0 && args[0].is("--") {
			args = args[1:]
		} else if len(args) > 0 && args[0].mayStartWith("-") {
			return "printf -v assigns a variable"
		}
		if len(args) > 0 && (!args[0].known || !j.isPlainFormat(args[0].text)) {
			return "its format may assign or evaluate"
		}
	case "test", "[":
		return j.testHazard(args)
	case "exit", "return", "break", "continue", "shift":
		if j.isZsh() && (!known || len(texts) > 0 && !isDigits(strings.Join(texts, ""))) {
			return evaluates
		}
	case "wait", "jobs", "disown":
		if slices.ContainsFunc(args, func(a arg) bool { return a.mayStartWith("-") && (!a.known || !among("-n -l -r", a.text)) }) {
			return "its options may assign or run something"
		}
	case "set":
		for _, text := range texts {
			isFlags := len(text) > 1 && (text[0] == '-' || text[0] == '+') && strings.Trim(text[1:], "euxvo") == ""
			known = known && (isFlags || among("pipefail errexit nounset xtrace", text))
		}
		if !known {
			return "it may change how the shell reads the rest"
		}
	case "read", "unset":
		if !known {
			return "it changes a variable whose name is computed"
		}
		for _, text := range texts {
			if why := j.variable(text); why != "" && text != "-r" {
				return why
			}
		}
	default:
		if !among(harmless, name) {
			return "this builtin can run text or change what other commands mean"
		}
	}
	return ""
}

// isPlainFormat turns down %n, which assigns, and in zsh numbers, which it evaluates.
func (j *judge) isPlainFormat(format string) bool {
	flags, verbs := "-+ #0123456789.*", "sbqc%diouxXeEfFgG"
	if j.isZsh() {
		if flags, verbs = "-0123456789.", "sbqc%"; strings.Contains(strings.NewReplacer(`\n`, "", `\t`, "").Replace(format), `\`) {
			return false // an escape may spell a %
		}
	}
	for {
		_, rest, found := strings.Cut(format, "%")
		if !found {
			return true
		}
		if rest = strings.TrimLeft(rest, flags); rest == "" || !strings.Contains(verbs, rest[:1]) {
			return false
		}
		format = rest[1:]
	}
}

// testHazard looks for a word that may be -v, before one that may have a subscript.
func (j *judge) testHazard(args []arg) string {
	for i, a := range args {
		mayEvaluate := a.is("-v") || a.is("-R") || a.is("-t") || !a.known && a.mayStartWith("-")
		if a.many {
			return "an unquoted expansion may become an operator that evaluates; quote it"
		} else if mayEvaluate && i+1 < len(args) {
			next := args[i+1]
			if !next.known || strings.Contains(next.text, "[") || j.isZsh() && !isDigits(next.text) && !among("] = == != -eq -ne -lt -le -gt -ge", next.text) {
				return "it may evaluate its operand"
			}
		}
	}
	return ""
}
