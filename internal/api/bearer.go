package api

import (
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
)

// Bearer is the holder of an agent's token.
type Bearer struct{ Agent, Dir string }

// confine limits a token's caller to choosing among its agent's sessions. It also
// discards the folder and environment that the caller sent: the folder is what a
// sandbox lets it write, and the environment changes what runs.
func (b *Bearer) confine(caller *wire.Caller, named *conversation) error {
	if b == nil {
		return nil
	}
	namesOtherAgent := caller.Agent != "" && sessionkey.Agent(caller.Agent) != b.Agent
	if namesOtherAgent || sessionkey.Parse(caller.Session, b.Agent).Agent() != b.Agent {
		return wire.Refuse(wire.Denied, "this token acts only for the agent %q", b.Agent)
	}
	caller.Agent = b.Agent
	caller.Dir = b.Dir
	caller.Env = nil
	named.Dir = ""
	return nil
}
