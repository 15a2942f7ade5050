package install

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/drover/drover/internal/command/shell"
)

// These variables describe one shell, terminal or agent, or drover sets them itself. No command needs them forwarded.
const (
	transientNames = `_ PWD OLDPWD SHLVL PS1 PS2 PROMPT_COMMAND LINES COLUMNS LS_COLORS WINDOWID STY MOTD_SHOWN
		SSH_CLIENT SSH_CONNECTION SSH_TTY PAGER EDITOR VISUAL GIT_EDITOR PYTHONUNBUFFERED`
	transientPrefixes = `_ TERM_ TMUX ITERM_ KITTY_ VTE_ VSCODE_ XDG_SESSION_
		ANTHROPIC_ CLAUDE CODEX_ OPENAI_ GEMINI_ OPENCODE OPENCLAW_ CURSOR_`
)

// variables returns the sorted names of the variables in env that a command may need.
func variables(env shell.Env) (names []string) {
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		startsName := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		isTransient := among(transientNames, name) || slices.ContainsFunc(strings.Fields(transientPrefixes), startsName)
		if syntax.ValidName(name) && !isTransient {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func among(words, word string) bool { return slices.Contains(strings.Fields(words), word) }
