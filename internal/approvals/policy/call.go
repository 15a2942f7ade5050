package policy

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// outcome is the verdict on one simple command.
type outcome struct {
	rule, miss string
	// savable says that the command's words fully determine what it does, so a
	// person may save a rule that always admits them.
	savable bool
	program *program
}

func missed(why string) outcome { return outcome{miss: why} }

func (j *judge) call(c *syntax.CallExpr) {
	for _, a := range c.Assigns {
		if a.Name.Value == "IFS" && a.Index == nil && a.Array == nil && len(c.Args) > 0 && c.Args[0].Lit() == "read" {
			j.word(a.Value)
		} else {
			j.assignment(a)
		}
	}
	args := j.words(c.Args)
	switch {
	case len(args) == 0:
	case args[0].known && slices.Contains(j.functions, args[0].text):
		j.record(c, args, outcome{rule: "a function whose body is judged"})
	default:
		j.record(c, args, j.inShell(args, 0))
	}
}

func (j *judge) record(node syntax.Node, args []arg, o outcome) {
	part := Part{Text: j.text(node), Rule: o.rule, Miss: o.miss}
	if argv, known := literal(args); known && o.savable {
		exact := Exact{Program: o.program.identity(), Argv: argv}
		if slices.ContainsFunc(j.saved, exact.equals) {
			part.Rule, part.Miss = "a saved rule", ""
		} else {
			part.Save = &exact
		}
	}
	j.parts = append(j.parts, part)
}

// maxWrappers is far above what anybody nests.
const maxWrappers = 16

// inShell judges words that the shell runs, as a builtin or as a program.
func (j *judge) inShell(args []arg, depth int) outcome {
	name := args[0].text
	switch {
	case !args[0].known || depth > maxWrappers:
		return missed("its name is computed")
	case j.Env.Get("BASH_FUNC_"+name+"%%") != "":
		return missed("the caller's environment has a function of this name")
	case j.isBuiltin(name):
		return j.builtin(args, depth)
	}
	return j.asProgram(args, depth)
}

// asProgram judges words that are run as a file.
func (j *judge) asProgram(args []arg, depth int) outcome {
	if !args[0].known || depth > maxWrappers {
		return missed("its name is computed")
	}
	p, why := j.locate(args[0].text)
	if why != "" {
		return missed(why)
	}
	kind := p.kind()
	if w, ok := wrapperOf(kind); ok {
		return j.wrapped(w, p, args, depth)
	}
	o := j.byRules(p, args)
	switch {
	case isShell(kind):
		if !namesScript(args[1:]) {
			return missed("it is a shell that takes its commands from an argument or its input")
		}
	case isInterpreter(kind):
		o.savable = o.savable && !readsProgramFromInput(args[1:])
	case kind == "find":
		return j.find(o, args, depth)
	case isOpaque(kind) && o.miss == "":
		if rule := j.match(p, args[1:]); len(rule.prefix) == 0 && rule.arguments == nil {
			const why = "it runs a command that is not judged, so its rule must give its arguments"
			return outcome{miss: why, savable: true, program: p}
		}
	}
	return o
}

// byRules judges a program by the allowlist alone, without looking at what it may run in turn.
func (j *judge) byRules(p *program, args []arg) outcome {
	if rule := j.match(p, args[1:]); rule != nil {
		return outcome{rule: rule.text, program: p}
	}
	why := "no rule matches it"
	if i := slices.IndexFunc(j.rules, func(r Rule) bool { return r.admitsProgram(j, p) }); i >= 0 {
		why = "its arguments are not known to match the rule " + j.rules[i].text
	} else if strings.Contains(p.name, "/") {
		why += "; a bare name in a rule admits only what PATH finds"
	}
	return outcome{miss: why, savable: true, program: p}
}

// combine merges the verdicts on a program and on a command that it runs.
func combine(outer, inner outcome, name string) outcome {
	switch {
	case inner.miss != "":
		// A saved rule is tied to the outer program's file only, so the inner
		// program must not depend on the working folder.
		isRelative := strings.IndexByte(name, '/') > 0
		savable := inner.savable && !isRelative && (outer.miss == "" || outer.savable)
		why := "it runs " + cmp.Or(name, "another command") + ": " + inner.miss
		return outcome{miss: why, savable: savable, program: outer.program}
	case outer.miss != "":
		return outer
	case outer.rule != "" && outer.rule != inner.rule:
		inner.rule = outer.rule + ", and " + inner.rule
	}
	return outcome{rule: inner.rule, program: outer.program}
}
