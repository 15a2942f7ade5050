package shell

import (
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/keeper/protocol"
)

// Profile is the source that stands for the user's own start-up files. Any other is a script's path.
const Profile = "profile"

// The pipes in a capture's Folder that the shell writes to.
const (
	// ReportPipe gets what the files have set up.
	ReportPipe = "report"
	// TracePipe gets the commands that they ran.
	TracePipe = "trace"
)

// The scripts that do a capture. Each starts with these variables:
//
//	__source     the script to run, or nothing for the profile
//	__report     the path of ReportPipe
//	__trace      the path of TracePipe
//	__variables  listVariables
//	__sockets    listSockets
var (
	//go:embed scripts/capture.bash
	bashCapture string
	//go:embed scripts/capture.zsh
	zshCapture string
	//go:embed scripts/capture.fish
	fishCapture string
	//go:embed scripts/capture.sh
	shCapture string
)

const (
	listVariables = `/usr/bin/env -0; printf '\0'`
	// listSockets reports the variables that hold a socket's path, alone or in an address such as D-Bus has.
	listSockets = `/usr/bin/env | while IFS== read -r name value; do
		path=/${value#*/}; path=${path%%[:,;]*}
		if [ -S "$path" ]; then printf 'socket\0%s\0%s\0' "$name" "$path"; fi
	done`
	// endOnTerm is needed since an interactive shell ignores SIGTERM.
	endOnTerm = "trap 'exit 143' TERM\n"
)

// A Capture is one run of start-up files, to learn what they set up.
type Capture struct {
	Source string
	// Env is what they start with, and Dir is where.
	Env Env
	Dir string
	// Confined says that they run in a sandbox.
	Confined bool
}

// shell returns the path of the shell that reads the files. That may be fish, though no command runs in it.
func (c Capture) shell() (string, error) {
	if path := c.Env.Get("SHELL"); c.Source == Profile && filepath.Base(path) == "fish" && isProgram(path) {
		return path, nil
	}
	return find(&c.Env)
}

// Program returns the process that runs the files. The folder is a temporary one that has ReportPipe and TracePipe.
func (c Capture) Program(folder string) (protocol.Program, error) {
	path, err := c.shell()
	if err != nil {
		return protocol.Program{}, err
	}
	// Without this, a start-up file could ask for a passphrase on the caller's terminal.
	env := slices.DeleteFunc(slices.Clone(c.Env), namesTerminal)
	env.Set("DROVER_SHELL_INIT", "1")
	name := filepath.Base(path)
	preamble := c.preamble(name, folder)

	// The braces around a script make the shell parse all of it before the user's
	// files define any alias.
	var args []string
	switch {
	case name == "fish":
		env.Set("fish_trace", "1")
		env.DefaultToUTF8() // or fish picks a locale that may not be installed
		args = []string{"-l", "-i", "--debug-output", filepath.Join(folder, TracePipe), "-c", preamble + fishCapture}
	case name == "zsh" && c.Source == Profile:
		// zsh reads its files before any command. The first of them is the only place to prepare it.
		first := preamble + zshCapture + restoreZdotdir(env)
		if err := os.WriteFile(filepath.Join(folder, ".zshenv"), []byte(first), 0o600); err != nil {
			return protocol.Program{}, err
		}
		env.Set("ZDOTDIR", folder)
		args = []string{"-l", "-i", "-c", `__prompt; __write_report >>"$__report"`}
	case name == "zsh":
		args = []string{"-f", "-c", preamble + zshCapture + `__prompt; . "$__source"; __write_report >>"$__report"`}
	case name == "bash" && c.Source == Profile:
		args = []string{"--norc", "-i", "-c", "{\n" + preamble + bashCapture + "}"}
	case name == "bash":
		args = []string{"--norc", "-c", "{\n" + preamble + bashCapture + "}"}
	default:
		args = []string{"-c", "{\n" + preamble + shCapture + "}"}
	}
	return protocol.Program{
		Path: path, Args: append([]string{name}, args...), Env: []byte(strings.Join(env, "\x00")), Dir: []byte(c.Dir),
	}, nil
}

// preamble sets the variables that the scripts start with.
func (c Capture) preamble(shell, folder string) string {
	source := c.Source
	if source == Profile {
		source = ""
	}
	var text strings.Builder
	for _, variable := range []struct{ name, value string }{
		{"__source", source},
		{"__report", filepath.Join(folder, ReportPipe)},
		{"__trace", filepath.Join(folder, TracePipe)},
		{"__variables", listVariables},
		{"__sockets", listSockets},
	} {
		if shell == "fish" { // its single quotes do not protect a backslash
			text.WriteString("set " + variable.name + " " + Quote(strings.ReplaceAll(variable.value, `\`, `\\`)) + "\n")
		} else {
			text.WriteString(variable.name + "=" + Quote(variable.value) + "\n")
		}
	}
	if shell != "fish" {
		text.WriteString(endOnTerm)
	}
	return text.String()
}

// restoreZdotdir ends the stand-in for .zshenv: it sends zsh on to the user's own files.
func restoreZdotdir(env Env) string {
	restore := "unset ZDOTDIR\n"
	if dir := env.Get("ZDOTDIR"); dir != "" {
		restore = "ZDOTDIR=" + Quote(dir) + "\n"
	}
	return restore + `if [[ -r ${ZDOTDIR:-$HOME}/.zshenv ]]; then source "${ZDOTDIR:-$HOME}/.zshenv"; fi` + "\n"
}
