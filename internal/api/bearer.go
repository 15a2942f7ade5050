package api

import (
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
)

// Bearer is the holder of an agent's token.
type Bearer struct{ Agent, Dir string }

// confine leaves of a caller's claims only the choice among its agent's sessions. Its folder
// and environment go too: one is what a sandbox lets it write, and the other changes what runs.
func (b *Bearer) confine(caller *wire.Caller, named *conversation) error {
	if b == nil {
		return nil
	}
	if caller.Agent != "" && sessionkey.Agent(caller.Agent) != b.Agent || sessionkey.Parse(caller.Session, b.Agent).Agent() != b.Agent {
		return wire.Refuse(wire.Denied, "this token acts only for the agent %q", b.Agent)
	}
	caller.Agent, caller.Dir, caller.Env, named.Dir = b.Agent, b.Dir, nil, ""
	return nil
}
