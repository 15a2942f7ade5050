package install

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/drover/drover/internal/command/shell"
)

// The variables that describe one shell, terminal or agent, or that drover sets itself. No command misses them.
const (
	passingNames = `_ PWD OLDPWD SHLVL PS1 PS2 PROMPT_COMMAND LINES COLUMNS LS_COLORS WINDOWID STY MOTD_SHOWN
		SSH_CLIENT SSH_CONNECTION SSH_TTY PAGER EDITOR VISUAL GIT_EDITOR PYTHONUNBUFFERED`
	passingPrefixes = `_ TERM_ TMUX ITERM_ KITTY_ VTE_ VSCODE_ XDG_SESSION_ ANTHROPIC_ CLAUDE CODEX_ OPENAI_ GEMINI_ OPENCODE OPENCLAW_ CURSOR_`
)

// variables returns the sorted names of those that a command could miss.
func variables(env shell.Env) (names []string) {
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		isPassing := among(passingNames, name) ||
			slices.ContainsFunc(strings.Fields(passingPrefixes), func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if syntax.ValidName(name) && !isPassing {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func among(words, word string) bool { return slices.Contains(strings.Fields(words), word) }
