package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Rule is an entry of the allowlist.
type Rule struct {
	text string
	// The program is name, or else matches glob. Either is relative to base.
	name string
	glob *regexp.Regexp
	base base
	// The arguments start with prefix, and match arguments.
	prefix    []string
	arguments *regexp.Regexp
}

// base is where the program of a rule is looked for.
type base int

const (
	onPath base = iota
	atRoot
	atHome
	atWorkspace
)

func splitBase(program string) (base, string) {
	switch {
	case !strings.Contains(program, "/"):
		return onPath, program
	case strings.HasPrefix(program, "/"), strings.HasPrefix(program, "**"):
		return atRoot, filepath.Clean(program)
	case strings.HasPrefix(program, "~/"):
		return atHome, filepath.Clean(program[2:])
	}
	return atWorkspace, filepath.Clean(program)
}

// Prefix returns the rule that admits the commands that start with these words, quoted as in a shell.
func Prefix(text string) (Rule, error) {
	j := &judge{Command: Command{Line: text, Shell: "bash", Env: []string{"HOME=~"}}}
	var words []string
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		if err != nil {
			return Rule{}, errors.New("it must be the first words of one command")
		}
		a := j.word(word)
		if !a.known {
			return Rule{}, errors.New("its words must be plain: any arguments may follow them, " +
				"and {pattern, argPattern} takes patterns")
		}
		words = append(words, a.text)
	}
	if len(words) == 0 || words[0] == "" {
		return Rule{}, errors.New("it names no program")
	}
	return prefixRule(text, words), nil
}

func prefixRule(text string, words []string) Rule {
	rule := Rule{text: text, prefix: words[1:]}
	rule.base, rule.name = splitBase(words[0])
	return rule
}

// Pattern returns a rule that admits a program that matches glob, if its
// arguments, joined by spaces, match the regexp arguments. An empty regexp matches any arguments.
func Pattern(glob, arguments string) (rule Rule, err error) {
	if glob == "" {
		return rule, errors.New("it names no program")
	}
	rule.text = glob
	rule.base, glob = splitBase(glob)
	wildcards := strings.NewReplacer(`\*\*/`, `(.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`)
	rule.glob, err = regexp.Compile("^" + wildcards.Replace(regexp.QuoteMeta(glob)) + "$")
	if err != nil || arguments == "" {
		return rule, err
	}
	rule.text += fmt.Sprintf(" with arguments /%s/", arguments)
	rule.arguments, err = regexp.Compile(arguments)
	return rule, err
}

func (r *Rule) names(text string) bool {
	if r.glob != nil {
		return r.glob.MatchString(text)
	}
	return r.name == text
}

func (r *Rule) admitsProgram(j *judge, p *program) bool {
	if r.base == onPath {
		return !strings.Contains(p.name, "/") && r.names(p.name)
	}
	return slices.ContainsFunc(p.paths(), func(path string) bool {
		root := j.Workspace
		switch r.base {
		case atRoot:
			return r.names(path)
		case atHome:
			root = j.Env.Get("HOME")
		}
		rest, isBelow := strings.CutPrefix(path, strings.TrimSuffix(root, "/")+"/")
		return root != "" && isBelow && r.names(rest)
	})
}

func (r *Rule) admitsArguments(args []arg) bool {
	if r.arguments != nil {
		texts, known := literal(args)
		return known && r.arguments.MatchString(strings.Join(texts, " "))
	}
	texts, known := literal(args[:min(len(args), len(r.prefix))])
	return known && slices.Equal(texts, r.prefix)
}

// match returns the rule that admits a program and says most about its arguments, or nil.
func (j *judge) match(p *program, args []arg) (best *Rule) {
	for i := range j.rules {
		r := &j.rules[i]
		if (best == nil || len(r.prefix) > len(best.prefix)) && r.admitsProgram(j, p) && r.admitsArguments(args) {
			best = r
		}
	}
	return best
}

// Exact is a saved rule: one program with one list of arguments.
type Exact struct {
	// Program is the file that Argv[0] named, or "" for a builtin.
	Program string
	Argv    []string
}

func (e Exact) equals(other Exact) bool {
	return e.Program == other.Program && slices.Equal(e.Argv, other.Argv)
}
