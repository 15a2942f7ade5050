package shell

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/keeper/protocol"
)

// Profile is the source that stands for the user's own start-up files. Any other is a script's path.
const Profile = "profile"

// A Capture is one run of start-up files, to learn what they set up.
type Capture struct {
	Source string
	// Env is what they start with.
	Env Env
}

// A dialect is the parts of a capture that differ between shells.
type dialect struct {
	// asTerminal are the flags, and files the text, with which it reads what it would in a terminal.
	plain, asTerminal []string
	files             string
	// prompt does what precedes a prompt, which is where direnv and its like work.
	prompt      string
	definitions string
}

// A system's profile may replace PATH, which must not cost the client its own.
const systemProfile = `__path=$PATH; if [ -r /etc/profile ]; then . /etc/profile; fi; PATH=$__path:$PATH` + "\n"

func dialectOf(name string) dialect {
	switch name {
	case "bash":
		return dialect{
			plain: []string{"--norc"}, asTerminal: []string{"--norc", "-i"},
			files: systemProfile + `__rc=~/.bashrc
				for __file in ~/.bash_profile ~/.bash_login ~/.profile; do
					if [ -r "$__file" ]; then case $(<"$__file") in *.bashrc*) __rc=;; esac; . "$__file"; break; fi
				done
				if [ -r "$__rc" ]; then . "$__rc"; fi`,
			prompt: `HISTFILE=/dev/null; for __hook in ${PROMPT_COMMAND+"${PROMPT_COMMAND[@]}"}; do eval "$__hook"; done`,
			definitions: `set -f; IFS=$'\n'
				printf 'option\0\0'; shopt -p extglob; printf '\0'
				for __name in $(compgen -A function); do printf 'function\0%s\0' "$__name"; declare -f -- "$__name"; printf '\0'; done
				for __name in $(compgen -a); do printf 'alias\0%s\0' "$__name"; alias -- "$__name"; printf '\0'; done`,
		}
	case "zsh":
		return dialect{
			plain: []string{"-f"}, asTerminal: []string{"-l", "-i"}, files: ":",
			prompt: `unset HISTFILE; for __hook in precmd ${precmd_functions[@]}; do if typeset -f $__hook >/dev/null; then $__hook; fi; done`,
			definitions: `emulate zsh; printf 'option\0\0'; typeset -p fpath; printf '\0'
				for __name in ${(k)functions}; do printf 'function\0%s\0' $__name; typeset -f -- $__name; printf '\0'; done
				for __name in ${(k)aliases}; do printf 'alias\0%s\0' $__name; alias -L -- $__name; printf '\0'; done`,
		}
	}
	return dialect{files: systemProfile + `if [ -r ~/.profile ]; then . ~/.profile; fi`, prompt: ":", definitions: ":"}
}

// Program returns the process that runs the files, and writes its report to a path.
func (c Capture) Program(report string) (protocol.Program, error) {
	env := slices.Clone(c.Env)
	path, err := find(&env)
	if err != nil {
		return protocol.Program{}, err
	}
	d := dialectOf(filepath.Base(path))
	flags, first, second := d.asTerminal, d.files, d.prompt
	if c.Source != Profile {
		flags, first, second = d.plain, ":", ". "+quote(c.Source)
	}
	// The braces have it all parsed before there is any alias. An interactive shell would ignore SIGTERM.
	script := fmt.Sprintf(`{ trap 'exit 143' TERM
		%s
		{ /usr/bin/env -0; printf '\0'; } >>%[4]s
		%[2]s
		set +eu; trap - DEBUG EXIT 2>/dev/null
		{ /usr/bin/env -0; printf '\0'; %[3]s; printf 'end\0\0\0'; } >>%[4]s; }`, first, second, d.definitions, quote(report))
	env.Set("DROVER_SHELL_INIT", "1")
	return protocol.Program{
		Path: path, Args: slices.Concat([]string{filepath.Base(path)}, flags, []string{"-c", script}), Env: []byte(strings.Join(env, "\x00")),
	}, nil
}

// Files returns the usual paths of what it runs, for noticing a change.
func (c Capture) Files() (paths []string) {
	if c.Source != Profile {
		return []string{c.Source}
	}
	for name := range strings.FieldsSeq(".profile .bash_profile .bash_login .bashrc .zshenv .zprofile .zshrc") {
		paths = append(paths, filepath.Join(c.Env.Get("HOME"), name))
	}
	return paths
}

// ErrCutShort means that the shell did not get to write all of its report.
var ErrCutShort = errors.New("the shell did not reach the end of its start-up files")

// Read makes sense of a report: the variables after each of the two stages, and then the definitions.
func (c Capture) Read(report string) (*Startup, error) {
	first, rest, _ := strings.Cut(report, "\x00\x00")
	second, rest, _ := strings.Cut(rest, "\x00\x00")
	if !strings.HasSuffix(rest, "end\x00\x00\x00") {
		return nil, ErrCutShort
	}
	before, between, after := byName(c.Env), byName(strings.Split(first, "\x00")), byName(strings.Split(second, "\x00"))
	s := &Startup{aliases: map[string]string{}, isFunction: map[string]bool{}}
	for _, entry := range strings.Split(second, "\x00") {
		name, _, _ := strings.Cut(entry, "=")
		switch {
		case name == "PATH":
			s.path = filepath.SplitList(after[name][len("PATH="):])
		case isShellsOwn(name):
		case entry != between[name]:
			s.overrides = append(s.overrides, entry)
		case entry != before[name]:
			s.defaults = append(s.defaults, entry)
		}
	}
	if c.Source != Profile && after["PATH"] != before["PATH"] {
		s.scriptsPathFor = c.Env.Get("PATH")
	}
	for name := range between {
		if after[name] == "" && !isShellsOwn(name) {
			s.unset = append(s.unset, name)
		}
	}
	var functions strings.Builder
	for record := range slices.Chunk(strings.Split(rest, "\x00"), 3) {
		switch {
		case len(record) < 3:
		case record[0] == "alias":
			s.aliases[record[1]] = record[2]
		case record[0] == "function", record[0] == "option":
			s.isFunction[record[1]] = true
			functions.WriteString(record[2])
		}
	}
	s.functions = functions.String()
	return s, nil
}

func isShellsOwn(name string) bool {
	return slices.Contains([]string{"_", "SHLVL", "PWD", "OLDPWD", "PS1", "PROMPT_COMMAND", "HISTFILE", "DROVER_SHELL_INIT"}, name)
}

// byName maps each variable's name to its whole entry, so that an empty value differs from none.
func byName(env Env) map[string]string {
	entries := map[string]string{}
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		entries[name] = entry
	}
	return entries
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
