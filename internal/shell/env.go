package shell

import (
	"os"
	"slices"
	"strings"
)

// Env is an environment: NAME=value entries.
type Env []string

// Get returns a variable's value, or "".
func (e *Env) Get(name string) string {
	if i := e.index(name); i >= 0 {
		return (*e)[i][len(name)+1:]
	}
	return ""
}

// Set gives a variable a value.
func (e *Env) Set(name, value string) {
	*e = append(slices.DeleteFunc(*e, defines(name)), name+"="+value)
}

// index finds the last entry for name, which is the one that a shell uses.
func (e *Env) index(name string) int {
	matches := defines(name)
	for i, entry := range slices.Backward(*e) {
		if matches(entry) {
			return i
		}
	}
	return -1
}

func defines(name string) func(entry string) bool {
	return func(entry string) bool {
		return len(entry) > len(name) && entry[len(name)] == '=' && strings.HasPrefix(entry, name)
	}
}

// Base returns the base of this process's environment. It is what a caller that sends none gets.
func Base() Env { return new(Env(os.Environ())).Base() }

// Unattended sets what keeps programs from waiting for a person who is not
// there: pagers, buffering and, without a terminal, editors.
func (e *Env) Unattended(terminal bool) {
	for _, name := range []string{"PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER", "AWS_PAGER", "PSQL_PAGER"} {
		e.Set(name, "cat")
	}
	e.Set("PYTHONUNBUFFERED", "1")
	if terminal {
		e.Set("TERM", "xterm-256color")
		// These would override the terminal's own size.
		*e = slices.DeleteFunc(slices.DeleteFunc(*e, defines("COLUMNS")), defines("LINES"))
		return
	}
	// git's variables beat core.editor and sequence.editor, which beat EDITOR. The
	// second is left alone: `git -c sequence.editor=: rebase -i` is meant to work.
	for _, name := range []string{"EDITOR", "VISUAL", "GIT_EDITOR"} {
		e.Set(name, "false")
	}
}
