package api

import (
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command/sandbox"
)

// grant sets Granted. That is the rights of the command that the caller runs
// under, or else its client's folder as the workspace, narrowed by any sandbox
// that the caller declares.
func (c *Call) grant(request Request) {
	c.Granted.Workspace = request.Caller.Dir
	if request.Peer.Enclosing != "" {
		c.Granted = request.Peer.Rights
	}
	c.Granted = sandbox.Declared(c.Granted, request.Caller.Sandbox, c.Settings.Sandbox, c.Env.Get("HOME"))
	if request.Caller.Codex != "" {
		c.grantCodex(request)
	}
}

// Rights are those of the caller's commands.
func (c *Call) Rights() sandbox.Rights {
	if !c.Settings.Sandbox.Confines(c.Session.IsDelegate()) {
		return c.Granted
	}
	return sandbox.Configured(c.Granted, c.Settings.Sandbox, c.Env.Get("HOME"))
}

// ElevatedRights are those of a command that asks to run on the host.
func (c *Call) ElevatedRights() (sandbox.Rights, error) {
	switch rights := c.Rights(); {
	case rights.Declared:
		return rights, wire.Refuse(wire.Denied, "elevated cannot lift the client's own sandbox; "+
			"that needs tools.exec.inheritSandbox to be false in config.json5, "+
			"and tools.elevated.enabled to leave drover's")
	case rights.Confined && !c.Settings.Sandbox.Elevates():
		return rights, wire.Refuse(wire.Denied,
			"elevated needs tools.elevated.enabled in config.json5; without elevated, the command runs in the sandbox")
	default:
		return sandbox.Rights{Workspace: rights.Workspace, Codex: rights.Codex}, nil
	}
}

// canElevate reports whether elevated would change anything for the caller.
func (c *Call) canElevate() bool {
	_, err := c.ElevatedRights()
	return err == nil && c.Rights().Confined
}

// InheritedRights is what the caller grants a session or a schedule that it starts.
// The operator passes on no agent's settings: the new owner's apply to it anyway.
func (c *Call) InheritedRights() sandbox.Rights {
	if c.Operator {
		return c.Granted
	}
	return c.Rights()
}

// PermitInput refuses to let the caller type into a command that may do more than it may.
func (c *Call) PermitInput(command sandbox.Rights) error {
	if sandbox.Covers(c.InheritedRights(), command) || c.canElevate() {
		return nil
	}
	return wire.Refuse(wire.Denied,
		"that command has rights that this caller's sandbox lacks, so it takes no input from it")
}
