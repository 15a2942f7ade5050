// Package policy judges a shell command against an allowlist, from its parse.
//
// It knows the constructs that are safe, and everything else is a miss. It
// runs nothing, and reads the disk only to find programs.
package policy

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/drover/drover/internal/command/shell"
)

const (
	// maxBytes also bounds the parser's recursion.
	maxBytes = 64 << 10
	maxParts = 1000
)

// Command is a command and what it would run in.
type Command struct {
	Line string
	// Shell is bash, zsh or sh.
	Shell string
	// Dir is where it starts. Relative rules start at Workspace.
	Dir, Workspace string
	// Env is its whole environment, which is trusted but for the names in Added.
	Env      shell.Env
	Added    []string
	Terminal bool
	// Adrift says that it may start in another folder than Dir.
	Adrift bool
}

// Part is a simple command, or something else that misses.
type Part struct {
	Text string
	// Rule admits it, or else Miss says why nothing does.
	Rule, Miss string
	// Save is set if that exact rule would admit it.
	Save *Exact
}

// Verdict has the parts of a command.
type Verdict []Part

// Misses returns the parts that nothing admits. The command is allowed if there are none.
func (v Verdict) Misses() Verdict {
	return slices.DeleteFunc(slices.Clone(v), func(p Part) bool { return p.Miss == "" })
}

// Saves returns the exact rules that together would admit the command, or none if none could.
func (v Verdict) Saves() (saves []Exact) {
	for _, part := range v.Misses() {
		if part.Save == nil {
			return nil
		}
		if !slices.ContainsFunc(saves, part.Save.equals) {
			saves = append(saves, *part.Save)
		}
	}
	return saves
}

// judge is the state of one reading of a command.
type judge struct {
	Command
	rules     []Rule
	saved     []Exact
	parts     Verdict
	functions []string
	actions   int // of find
	// moves says that the command changes its folder somewhere, and usedDir that a verdict relied on Dir.
	moves, usedDir bool
}

// Check judges a command.
func Check(command Command, rules []Rule, saved []Exact) (verdict Verdict) {
	defer func() {
		if cause := recover(); cause != nil {
			verdict = Verdict{{Text: command.Line, Miss: fmt.Sprintf("it cannot be parsed: %v", cause)}}
		}
	}()
	file, why := parse(command)
	if why != "" {
		return Verdict{{Text: command.Line, Miss: why}}
	}
	j := &judge{Command: command, rules: rules, saved: saved, moves: command.Adrift}
	j.statements(file.Stmts)
	if j.moves && j.usedDir { // in a loop or a function, a cd may run before what is written first
		j.parts, j.functions, j.actions = nil, nil, 0
		j.statements(file.Stmts)
	}
	for _, name := range command.Added {
		if why := j.variable(name); why != "" {
			j.parts = append(j.parts, Part{Text: "env " + name, Miss: why})
		}
	}
	if len(j.parts) > maxParts {
		return Verdict{{Text: command.Line, Miss: fmt.Sprintf("it has more than %d parts", maxParts)}}
	}
	return j.parts
}

// parse also turns down the texts that the parser and a shell may split differently.
func parse(command Command) (file *syntax.File, why string) {
	line := command.Line
	if len(line) > maxBytes {
		return nil, fmt.Sprintf("it is longer than %d KiB", maxBytes>>10)
	}
	if strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		return nil, "it has a control character"
	}
	hasDocument := strings.Contains(line, "<<")
	for text := range strings.Lines(line) {
		if strings.HasSuffix(text, "\\\n") && (!strings.HasSuffix(text, " \\\n") || strings.Contains(text, "#") || hasDocument) {
			return nil, "it continues a line within a word, after a # or near a here-document"
		}
	}
	dialects := []syntax.LangVariant{syntax.LangBash}
	switch command.Shell {
	case "bash":
	case "zsh":
		dialects = []syntax.LangVariant{syntax.LangZsh, syntax.LangBash}
	default:
		dialects = append(dialects, syntax.LangPOSIX)
	}
	for _, dialect := range dialects {
		var err error
		if file, err = syntax.NewParser(syntax.Variant(dialect)).Parse(strings.NewReader(line), ""); err != nil {
			return nil, "it cannot be parsed: " + err.Error()
		}
	}
	return file, ""
}

func (j *judge) isZsh() bool { return j.Shell == "zsh" }

func (j *judge) text(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(j.Line))
	return j.Line[min(int(node.Pos().Offset()), end):end]
}

// miss records why a node misses, unless why is empty.
func (j *judge) miss(node syntax.Node, why string) {
	if why != "" {
		j.parts = append(j.parts, Part{Text: j.text(node), Miss: why})
	}
}
