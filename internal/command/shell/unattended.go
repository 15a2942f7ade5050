package shell

import (
	"runtime"
	"slices"
	"strings"

	"github.com/drover/drover/internal/sys/lazyregexp"
)

// paneVariables name the window or pane that the caller runs in.
var paneVariables = strings.Fields(`TMUX TMUX_PANE STY ZELLIJ ZELLIJ_PANE_ID WINDOWID
	KITTY_WINDOW_ID WEZTERM_PANE ALACRITTY_WINDOW_ID ITERM_SESSION_ID TERM_SESSION_ID`)

// terminalDevice leaves out serial ports, such as /dev/ttyUSB0, which a command may well be meant to use.
var terminalDevice = lazyregexp.New(`^/dev/(pts/|ttys?)\d+$`)

// Unattended sets what keeps a command from waiting for a person who is not there, or from drawing on
// that person's screen: pagers, buffering, the caller's terminal and, without a terminal, editors.
func (e *Env) Unattended(command string, terminal bool) {
	*e = slices.DeleteFunc(*e, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return namesTerminal(entry) || slices.Contains(paneVariables, name)
	})
	for name := range strings.FieldsSeq("PAGER GIT_PAGER GH_PAGER MANPAGER SYSTEMD_PAGER AWS_PAGER PSQL_PAGER") {
		e.Set(name, "cat")
	}
	e.Set("PYTHONUNBUFFERED", "1")
	if !terminal {
		e.replaceEditors(command)
		return
	}
	e.restoreEditors()
	e.Set("TERM", "xterm-256color")
	// These would override the terminal's own size.
	e.Unset("COLUMNS")
	e.Unset("LINES")
}

// namesTerminal reports whether an entry is one like GPG_TTY=$(tty), made with a terminal or without.
func namesTerminal(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	if name == "GPG_TTY" || name == "SSH_TTY" || value == "not a tty" {
		return true
	}
	return (strings.Contains(name, "TTY") || strings.Contains(name, "TERM")) && terminalDevice().MatchString(value)
}

// DefaultToUTF8 sets a locale if none is chosen, since programs would then take all text for ASCII.
func (e *Env) DefaultToUTF8() {
	switch {
	case e.Get("LC_ALL") != "" || e.Get("LC_CTYPE") != "" || e.Get("LANG") != "":
	case runtime.GOOS == "darwin": // older versions have no C.UTF-8
		e.Set("LC_CTYPE", "UTF-8")
	default:
		e.Set("LANG", "C.UTF-8")
	}
}
