// Package shell turns a command's text into the process that runs it.
package shell

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/keeper/protocol"
)

// maxInline is below the 128 KiB that Linux allows one argument or variable.
const maxInline = 96 << 10

// The shell finds the command in carrier, and moves it to script, which it does
// not export. The names are in its arguments, so they are no words that a
// `pkill -f` could be after.
const carrier, script = "__0", "__1"

// Program returns the process that runs command in env, which it may add to.
//
// The text stays out of the shell's arguments, where `pgrep -f` in the command
// would match it. A lone program is the exception: the shell replaces itself
// with it, so nothing is left to match and a fatal signal is seen as one.
func Program(command string, env *Env) (protocol.Program, error) { return program("", command, env) }

func program(definitions, command string, env *Env) (protocol.Program, error) {
	path, err := find(env)
	if err != nil {
		return protocol.Program{}, err
	}
	program := protocol.Program{Path: path, Args: []string{filepath.Base(path)}}
	readScript := `$(</dev/fd/3)`
	switch program.Args[0] {
	case "bash":
		program.Args = append(program.Args, "--norc") // over ssh, bash -c reads ~/.bashrc
	case "zsh":
		program.Args = append(program.Args, "-f")
	default:
		readScript = `$(command -p cat <&3)`
	}

	// The space keeps eval from taking a leading dash for an option.
	const run = `eval " $` + script + `"`
	switch {
	case definitions != "": // each is evaluated by itself, so that aliases apply and lines count from the command's first
		prepare := "shopt -s expand_aliases"
		if program.Args[0] == "zsh" {
			prepare = "unalias -a" // it starts with two, which a function may be named after
		}
		program.Script = []byte(carrier + "=" + quote(definitions) + " " + script + "=" + quote(command))
		command = prepare + `; eval "` + readScript + `"; exec 3<&-; eval "$` + carrier + `"; ` + run
	case len(command) > maxInline:
		program.Script = []byte(command)
		command = script + `=` + readScript + `; exec 3<&-; ` + run
	case !isLoneProgram(command):
		env.Set(carrier, command)
		command = script + `=$` + carrier + `; unset ` + carrier + `; ` + run
	}
	program.Args = append(program.Args, "-c", command)
	program.Env = []byte(strings.Join(*env, "\x00"))
	return program, nil
}

// find returns $SHELL if it is bash or zsh, else bash, else sh.
func find(env *Env) (string, error) {
	if path := env.Get("SHELL"); slices.Contains([]string{"bash", "zsh"}, filepath.Base(path)) && isProgram(path) {
		return path, nil
	}
	dirs := append(filepath.SplitList(env.Get("PATH")), "/bin", "/usr/bin")
	for _, name := range []string{"bash", "sh"} {
		for _, dir := range dirs {
			if path := filepath.Join(dir, name); isProgram(path) {
				return path, nil
			}
		}
	}
	return "", errors.New("cannot find bash or sh on PATH")
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && filepath.IsAbs(path) && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// keepsTheShell are the first words after which the shell stays, with the text in its arguments.
var keepsTheShell = []string{".", "source", "eval", "command", "builtin", "time", "trap", "coproc"}

// isLoneProgram reports whether command is one simple command of literal words.
// When in doubt it says no, which is always safe.
func isLoneProgram(command string) bool {
	words := firstWords(command)
	if len(words) == 0 || command[0] == '-' || command[0] == '+' || slices.Contains(keepsTheShell, words[0]) {
		return false
	}
	var quote byte
	for _, c := range []byte(strings.TrimRight(command, " \t\n")) {
		switch {
		case c == quote:
			quote = 0
		case quote == '\'':
		case c == '$' || c == '`' || c == '\\':
			return false
		case quote == '"':
		case c == '\'' || c == '"':
			quote = c
		case strings.IndexByte(";&|<>(){}!#\n", c) >= 0:
			return false
		}
	}
	return quote == 0
}
