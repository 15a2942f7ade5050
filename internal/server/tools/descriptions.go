package tools

import (
	"github.com/drover/drover/internal/api"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/config"
)

const execDescription = "" +
	"Run a shell command and get its output and exit code. If it is still running after yieldMs (10 s), it goes " +
	"on in the background and you get a sessionId for the process tool.\n" +
	"- Build or test that takes a while: raise yieldMs, or go on; its ending comes by itself, as a notice or a " +
	"wake. Never sleep or poll in a loop: for later work use cron.\n" +
	"- Server or watcher: give untilPort or until, and the call returns once it is up. No & or nohup is needed.\n" +
	"- Work to do alongside: background:true.\n" +
	"- REPL, editor or password prompt: pty:true; the call returns when it asks for input.\n" +
	"Long output is cut to its start, its end and its error lines, so do not pipe through tail; process log has " +
	"all of it."

const synchronousDescription = "" +
	"Run a shell command to its end and get its output and exit code. Long output is cut to its start, its end " +
	"and its error lines."

const processDescription = "" +
	"Act on a session that exec started. Its ending comes by itself, as a notice or a wake; for later checks use " +
	"cron.\n" +
	"- wait: block until it exits, asks for input, or an until* holds; returns the new output. Use one long wait, " +
	"not repeated polls.\n" +
	"- poll: the new output, at once. log: page or grep the whole output, at any time.\n" +
	"- submit (a line and Enter), write (raw text, eof), send-keys, paste: type into it. Add timeout or an " +
	"until*, and the same call returns the program's answer.\n" +
	"- screen: what a pty shows now. resize: its size.\n" +
	"- signal; extend: move the deadline; kill: end it and all its children.\n" +
	"- list; clear: forget a finished session; remove: kill and forget."

func describeExec(settings config.Settings) api.ToolInfo {
	if isSynchronous(settings) {
		return api.ToolInfo{
			Description: synchronousDescription, NamesShell: true, AlwaysLoad: true,
			Without: []string{"yieldMs", "background", "until", "untilPort", "untilQuietMs"},
		}
	}
	return api.ToolInfo{Description: execDescription, NamesShell: true, AlwaysLoad: true}
}

func describeProcess(config.Settings) api.ToolInfo {
	const largestPageWithNotes = 250_000
	return api.ToolInfo{Description: processDescription, AlwaysLoad: true, MaxResultChars: largestPageWithNotes}
}

// isSynchronous reports whether the caller has no way to come back to a command.
func isSynchronous(settings config.Settings) bool { return settings.Denied(wire.ProcessTool) != "" }
