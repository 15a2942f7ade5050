package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/drover/drover/internal/command/shell"
	"github.com/drover/drover/internal/keeper/mask"
	"github.com/drover/drover/internal/sys/proctree"
)

// withAgentEnvironment adds to env the variables that a hosted agent has and did not pass on to its MCP server.
// It adds no secret, since the agent's own settings, which drover cannot read, may keep that from its shell too.
func withAgentEnvironment(env shell.Env, agentPID int) (shell.Env, error) {
	ancestors, err := proctree.Ancestors(os.Getpid())
	if err != nil {
		return env, err
	}
	if !slices.ContainsFunc(ancestors, func(id proctree.ID) bool { return id.PID == agentPID }) {
		return env, fmt.Errorf("process %d is not an ancestor of this one", agentPID)
	}
	entries, err := proctree.Environment(agentPID)
	if err != nil || hidesSecretsFromItsShell(entries) {
		return env, err
	}
	merged := shell.Env(slices.DeleteFunc(entries, holdsSecret))
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		merged.Set(name, value)
	}
	return merged, nil
}

func holdsSecret(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	return mask.IsSecret(name, value)
}

// hidesSecretsFromItsShell reports whether an agent's environment tells it to keep secrets from its own commands,
// which must then hold for drover's too. The first variable is Claude Code's, and the others are Gemini CLI's.
func hidesSecretsFromItsShell(env shell.Env) bool {
	scrub := env.Get("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB")
	return scrub != "" && scrub != "0" || env.Get("GITHUB_SHA") != "" || env.Get("SURFACE") == "Github"
}
