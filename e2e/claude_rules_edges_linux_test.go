package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTrustKeepsAGuardWithSeveralMatchersAndEverySafetyCheck(t *testing.T) {
	guard := obj{"matcher": "mcp__other__run|Bash", "hooks": []obj{{"type": "command", "command": "true"}}}
	u := newRuledUser(t, obj{"hooks": obj{"PreToolUse": []obj{guard}}}, "--trust")
	must(t, os.Mkdir(filepath.Join(u.work, ".git"), 0o700))
	c := u.converse()

	c.expect(asks, "exec", obj{"command": "$X", "env": obj{"X": "true"}})
	c.expectExec(asks, strings.Repeat("sh a.sh\n", 201)+"echo >.git/config")
	c.expectExec(asks, "sh x >.git/config")
	c.expect(asks, "exec", obj{"command": "echo >config", "workdir": ".git"})

	// The schedule does not exist, so a call that needs no prompt ends in drover's own error.
	c.expect(isRefused, "cron", obj{"action": "update", "id": "missing", "enabled": false})
	contains(t, c.result, "no schedule")
	c.expect(asks, "cron", obj{"action": "update", "id": "missing", "enabled": true})
	c.expect(asks, "cron", obj{"action": "run", "id": "missing", "enabled": false})
}

func TestTrustLetsACommandWriteInItsWorkdir(t *testing.T) {
	u := newRuledUser(t, obj{"permissions": obj{
		"deny": []string{"Edit(./sub/denied)"},
		"ask":  []string{"Bash(git push:*)"},
	}}, "--trust")
	must(t, os.Mkdir(filepath.Join(u.work, "sub"), 0o700))
	c := u.converse()
	for command, want := range map[string]fate{
		"echo built >log":              runs,
		"touch made":                   runs,
		"echo >denied":                 isRefused,
		"echo >other; echo >denied":    isRefused,
		"echo >other && git push":      asks,
		"echo >other; echo >.mcp.json": asks,
		"cd .. && echo >.git/config":   asks,
	} {
		c.expect(want, "exec", obj{"command": command, "workdir": "sub"})
	}
	equal(t, "the log", u.read("sub/log"), "built\n")
}
