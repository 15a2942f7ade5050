package api

import (
	"cmp"
	"encoding/json"
	"path/filepath"

	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/client/codex"
	"github.com/drover/drover/internal/command/sandbox"
	"github.com/drover/drover/internal/command/shell"
)

// grantCodex narrows the caller's rights to those of Codex's own shell.
func (c *Call) grantCodex(request Request) {
	var call codex.Call
	if err := json.Unmarshal([]byte(request.Caller.Codex), &call); err != nil {
		call.Profile = "unreadable" // no command runs under a profile that cannot be read
	}
	if c.Granted.Codex.Home == "" { // work that descends from a Codex stays under that one
		c.Granted.Codex = c.codexOrigin(call.Origin, request.Peer)
	}
	if call.Profile != "" {
		call.Origin = c.Granted.Codex
		c.Granted = sandbox.OfCodex(c.Granted, call, c.Settings.Sandbox, c.Env.Get("HOME"))
	}
}

// codexOrigin completes what a caller says of its Codex. The daemon runs that
// program outside the sandbox and the policy, so a caller that is subject to
// either may not choose it.
func (c *Call) codexOrigin(origin codex.Origin, peer Peer) codex.Origin {
	env := c.Env
	if peer.Bearer != nil || c.Enclosed && (c.Rights().Confined || c.Settings.Policy.IsOn()) {
		env = shell.Base()
		origin = codex.Origin{}
		origin.Program, _ = env.LookPath("codex") // without it, a person is asked
	}
	origin.Dir = c.ClientDir
	origin.Home = cmp.Or(origin.Home, filepath.Join(env.Get("HOME"), ".codex"))
	if !filepath.IsAbs(origin.Home) {
		origin.Home = filepath.Join(origin.Dir, origin.Home)
	}
	return origin
}

// PermitTyping refuses text that a rule of the caller's Codex would not let run, since the reader may be a shell.
func (c *Call) PermitTyping(text string) error {
	verdict := codex.JudgeInput(c.Granted.Codex, text)
	switch verdict.Decision {
	case codex.Forbidden:
		return wire.Refuse(wire.Denied, "nothing was typed, because of %s", verdict.Reason)
	case codex.Prompt:
		return wire.Refuse(wire.Denied,
			"nothing was typed, because of %s; run the command with exec, which asks a person", verdict.Reason)
	default:
		return nil
	}
}
