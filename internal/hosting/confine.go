package hosting

import (
	"fmt"

	"github.com/drover/drover/internal/agent"
	"github.com/drover/drover/internal/config"
	"github.com/drover/drover/internal/sandbox"
	"github.com/drover/drover/internal/sessionkey"
	"github.com/drover/drover/internal/wire"
)

// rights are what the session was given, within the configuration as it is now.
func (s *sessionRecord) rights(file *config.Config) sandbox.Rights {
	key := sessionkey.Key(s.Key)
	if settings := file.For(key.Agent(), nil).Sandbox; settings.Confines(key.IsDelegate()) {
		return sandbox.Configured(s.Granted, settings, s.BaseEnv.Get("HOME"))
	}
	return s.Granted
}

// checkRights refuses a run that would have more rights than its requester, or that could not be held to its own.
func (s *sessionRecord) checkRights(file *config.Config, requester sandbox.Rights) error {
	switch rights := s.rights(file); {
	case !sandbox.Covers(requester, rights):
		return wire.Refuse(wire.Denied, "the session %.200q has rights that this caller's sandbox lacks", s.Key)
	case rights.Confined && s.Kind != config.ClaudeKind && s.Remote == nil: // another node checks its own runtime
		return wire.Refuse(wire.Denied, "this session is confined, but the runtime %q cannot be: "+
			"an ACP agent may use its own tools without asking; use a runtime of the kind %q", s.Runtime, config.ClaudeKind)
	}
	return nil
}

// permitConfined holds the agent's own tools, which run on the host, to the session's sandbox.
func (s *session) permitConfined(file *config.Config, call agent.ToolCall) error {
	stored, err := s.host.readSession(s.key)
	if err != nil {
		return err
	}
	rights, use := stored.rights(file), sandbox.Write
	switch {
	case !rights.Confined:
		return nil
	case !call.Reach.Known:
		return fmt.Errorf("this call of %s would work outside the session's sandbox; use drover's exec, or give a file tool an absolute path", call.Name)
	case (call.Class == "web_fetch" || call.Class == "web_search") && !rights.Network:
		return fmt.Errorf("%s is denied: the session's sandbox has no network", call.Name)
	case call.Reach.Path == "":
		return nil
	case call.Reach.Below:
		use = sandbox.Search
	case call.Class == "read":
		use = sandbox.Read
	}
	if err := sandbox.Check(file.Home(), rights, use, call.Reach.Path); err != nil {
		return fmt.Errorf("%s is denied: %w", call.Name, err)
	}
	return nil
}
