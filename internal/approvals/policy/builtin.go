package policy

import (
	"slices"
	"strings"
)

// The tables are strings of words, not maps, so that a process that never checks a
// command does not pay to build them.
const (
	// harmless builtins neither assign, evaluate nor write, whatever their arguments.
	harmless = " : true false echo pwd type times kill help dirs umask ulimit "
	builtins = harmless + ` . [ alias bg bind break builtin caller cd command compgen complete compopt continue
		coproc declare disown enable eval exec exit export fc fg getopts hash history jobs let local logout mapfile
		popd printf pushd read readarray readonly return set shift shopt source suspend test trap typeset unalias
		unset wait chdir `
	zshBuiltins = ` - autoload bindkey bye compadd compctl disable echotc echoti emulate end float foreach
		functions getln integer limit log nocorrect noglob print private pushln r rehash repeat run-help sched setopt
		ttyctl unfunction unhash unlimit unsetopt vared whence where which which-command zcompile zformat zle
		zmodload zparseopts zregexparse zstyle `
)

// inTable reports whether a word is in a table.
func inTable(table, word string) bool {
	for entry := range strings.FieldsSeq(table) {
		if entry == word {
			return true
		}
	}
	return false
}

func (j *judge) isBuiltin(name string) bool {
	return inTable(builtins, name) || j.isZsh() && inTable(zshBuiltins, name)
}

// builtin judges a shell builtin. Every builtin but cd needs a rule, and no rule
// admits one that could change the meaning of the rest of the command.
func (j *judge) builtin(args []arg, depth int) outcome {
	name, rest := args[0].text, args[1:]
	p := &program{name: name}
	switch name {
	case "cd":
		j.changesDir = true
		return outcome{rule: "cd needs no rule"}
	case "pushd", "popd":
		j.changesDir = true
	case "command", "builtin", "exec":
		if len(rest) > 0 && rest[0].is("--") {
			rest = rest[1:]
		}
		switch {
		case len(rest) == 0, name == "command" && (rest[0].is("-v") || rest[0].is("-V")):
			return j.byRules(p, args)
		case rest[0].known && strings.HasPrefix(rest[0].text, "-"):
			return missed("its options change what runs")
		case name == "exec" && j.Shell == "bash", name == "command" && j.isZsh():
			return combine(outcome{program: p}, j.asProgram(rest, depth+1), rest[0].text)
		}
		return combine(outcome{program: p}, j.inShell(rest, depth+1), rest[0].text)
	}
	if why := j.builtinHazard(name, rest); why != "" {
		return missed(why)
	}
	if j.match(p, rest) == nil && inTable("echo printf test [ true false pwd kill", name) {
		// A pattern for the file of the same name is meant for the builtin too.
		if file, why := j.locate(name); why == "" && j.match(file, rest) != nil {
			p = file
		}
	}
	return j.byRules(p, args)
}

// builtinHazard returns why no rule may admit a builtin with these arguments, or "".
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
		isRiskyOption := func(a arg) bool { return a.mayStartWith("-") && (!a.known || !inTable("-n -l -r", a.text)) }
		if slices.ContainsFunc(args, isRiskyOption) {
			return "its options may assign or run something"
		}
	case "set":
		for _, text := range texts {
			isFlags := len(text) > 1 && (text[0] == '-' || text[0] == '+') && strings.Trim(text[1:], "euxvo") == ""
			known = known && (isFlags || inTable("pipefail errexit nounset xtrace", text))
		}
		if !known {
			return "it may change how the shell reads the rest"
		}
	case "read", "unset":
		if !known {
			return "it changes a variable whose name is computed"
		}
		for _, text := range texts {
			if why := j.variableHazard(text); why != "" && text != "-r" {
				return why
			}
		}
	default:
		if !inTable(harmless, name) {
			return "this builtin can run text or change what other commands mean"
		}
	}
	return ""
}

// isPlainFormat reports whether a printf format only prints. %n assigns a
// variable, and zsh evaluates the argument of a numeric verb as arithmetic.
func (j *judge) isPlainFormat(format string) bool {
	flags, verbs := "-+ #0123456789.*", "sbqc%diouxXeEfFgG"
	if j.isZsh() {
		flags, verbs = "-0123456789.", "sbqc%"
		withoutPlainEscapes := strings.NewReplacer(`\n`, "", `\t`, "").Replace(format)
		if strings.Contains(withoutPlainEscapes, `\`) {
			return false // an escape may spell a %
		}
	}
	for {
		_, rest, found := strings.Cut(format, "%")
		if !found {
			return true
		}
		rest = strings.TrimLeft(rest, flags)
		if rest == "" || !strings.Contains(verbs, rest[:1]) {
			return false
		}
		format = rest[1:]
	}
}

// testHazard returns why a test command could run code, or "". Operators such as
// -v evaluate their operand, and so run any command in its array subscript.
func (j *judge) testHazard(args []arg) string {
	for i, a := range args {
		mayEvaluate := a.is("-v") || a.is("-R") || a.is("-t") || !a.known && a.mayStartWith("-")
		if a.many {
			return "an unquoted expansion may become an operator that evaluates; quote it"
		} else if mayEvaluate && i+1 < len(args) {
			next := args[i+1]
			isOperator := inTable("] = == != -eq -ne -lt -le -gt -ge", next.text)
			isArithmetic := j.isZsh() && !isDigits(next.text) && !isOperator
			if !next.known || strings.Contains(next.text, "[") || isArithmetic {
				return "it may evaluate its operand"
			}
		}
	}
	return ""
}
