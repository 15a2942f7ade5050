package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/drover/drover/internal/agent"
	"github.com/drover/drover/internal/client/install"
	"github.com/drover/drover/internal/command/sandbox"
	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/config"
)

func (e *exam) checkConfig(context.Context) {
	var unusable []error
	path := e.home.Config()
	e.settings, unusable, e.configErr = ReadConfig(e.file, e.env.Get("HOME"))
	if e.configErr != nil {
		e.fail(e.configErr.Error(), "mend the file, since nothing runs until then; `drover config check` tries it")
		return
	}
	for _, err := range unusable {
		e.fail(err.Error(), "provide that, or change the setting in "+path)
	}
	for _, warning := range e.settings.Warnings() {
		e.warn(warning, "remove what has no effect from "+path)
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		e.ok("there is no " + path + ", so the defaults apply")
	} else if len(unusable)+len(e.settings.Warnings()) == 0 {
		e.ok(path + " is valid")
	}
}

func (e *exam) checkShell(context.Context) {
	env := slices.Clone(e.env)
	program, err := shell.Program("true", &env)
	switch {
	case err != nil:
		e.fail(err.Error(), "install bash")
	case filepath.Base(program.Path) == "sh":
		e.warn("commands run in "+program.Path+", and models write for bash", "install bash")
	case e.env.Get("SHELL") != "" && e.env.Get("SHELL") != program.Path:
		e.ok("commands run in " + program.Path + ", since SHELL is no bash or zsh that can be run")
	default:
		e.ok("commands run in " + program.Path)
	}
}

func (e *exam) checkSandbox(ctx context.Context) {
	const fix = "on Linux, install bubblewrap and allow it user namespaces " +
		"(on Ubuntu, by an AppArmor profile for bwrap); "
	everyone := e.settings.Everyone()
	isCodex := func(s install.Status) bool { return s.Client == "codex" && s.Configured }
	err := sandbox.Probe(ctx)
	switch {
	case err == nil:
		e.ok("bubblewrap can confine commands")
	case slices.ContainsFunc(everyone, func(s config.Settings) bool { return s.Sandbox.Confines(true) }):
		e.fail(err.Error(), fix+"or turn off sandbox.mode")
	case everyone[0].Sandbox.Inherit && slices.ContainsFunc(install.Inspect(e.env), isCodex):
		e.warn("Codex's commands are refused while its own sandbox is on: "+err.Error(),
			fix+"or turn off tools.exec.inheritSandbox")
	default:
		e.skip("it is off, and would not work: " + err.Error())
	}
}

// checkRuntimes only finds each program, since to start an agent may cost money or ask for a login.
func (e *exam) checkRuntimes(context.Context) {
	runtimes := e.settings.Runtimes()
	for _, name := range slices.Sorted(maps.Keys(runtimes)) {
		located, err := agent.Locate(e.file, runtimes[name], e.env)
		switch {
		case err == nil:
			e.ok(name + " is " + located.Command)
		case name == config.ClaudeKind && runtimes[name].Command == config.ClaudeKind:
			// The default runtime may be missing, because only hosted agents need it.
			e.skip(fmt.Sprintf("%v, so sub-agents cannot use it", err))
		default:
			e.fail(fmt.Sprintf("%s cannot start: %v", name, err), "install it, or set runtimes."+name+".command")
		}
	}
}
