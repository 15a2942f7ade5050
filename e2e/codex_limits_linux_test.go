package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover/internal/testing/fakemodel"
	"github.com/drover/drover/internal/testing/testenv"
)

// codexCaller calls tools with the _meta that Codex sends.
type codexCaller struct {
	*mcpClient
	meta obj
}

func (b *box) asCodex(program string, profile obj) codexCaller {
	return codexCaller{startMCP(b.t, b.command("mcp", "--session", testSession), "codex-mcp-client"), obj{
		"codex/sandbox-state-meta": obj{"permissionProfile": profile, "sandboxCwd": "file://" + b.work},
		"codex/sandbox-launcher":   obj{"codexExecutable": program},
	}}
}

func (c codexCaller) call(tool string, arguments obj) result {
	c.t.Helper()
	return c.result(c.send("tools/call", obj{"name": tool, "arguments": arguments, "_meta": c.meta}))
}

// workspaceProfile lets a command read all but .env, and write the workspace.
func (b *box) workspaceProfile() obj {
	return obj{"type": "managed", "network": "restricted", "file_system": obj{"type": "restricted", "entries": []obj{
		{"path": obj{"type": "special", "value": obj{"kind": "root"}}, "access": "read"},
		{"path": obj{"type": "path", "path": b.work}, "access": "write"},
		{"path": obj{"type": "path", "path": b.work + "/.env"}, "access": "deny"},
	}}}
}

var noProfile = obj{"type": "disabled"}

func TestCodexCallThatSaysTooLittleIsReadOnly(t *testing.T) {
	b := newConfinedBox(t, "")
	const probe = "test -w . && printf y || printf n"
	named := startMCP(t, b.command("mcp"), "codex-mcp-client")
	equal(t, "what a call with no metadata writes", named.exec(probe).Aggregated, "n")
	noMode := codexCaller{b.mcp(), obj{"x-codex-turn-metadata": obj{"sandbox": "seccomp"}}}
	equal(t, "what a call with no mode writes", noMode.call("exec", obj{"command": probe}).Aggregated, "n")
	external := b.asCodex("", obj{"type": "external", "network": "enabled"})
	equal(t, "what Codex in a container writes", external.call("exec", obj{"command": probe}).Aggregated, "y")

	unknown := b.workspaceProfile()
	unknown["devices"] = "none"
	b.asCodex("/no/codex", unknown).call("exec", obj{"command": "true"}).isRefusal(t, "codex sandbox")
}

func TestCodexIsPromisedNoWake(t *testing.T) {
	b := newBox(t)
	for client, want := range map[string]bool{"codex-mcp-client": false, "claude-code": true} {
		cmd := b.command("mcp")
		cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":` +
			`"2025-06-18","capabilities":{},"clientInfo":{"name":"` + client + `","version":"1"}}}` + "\n")
		said := b.run(cmd).stdout
		contains(t, said, "process wait")
		equal(t, "whether "+client+" is told of a wake", strings.Contains(said, "wake"), want)
		m := startMCP(t, b.command("mcp"), client)
		tools := string(m.reply(m.send("tools/list", obj{})).Result)
		equal(t, "whether the tools tell "+client+" of one", strings.Contains(tools, "a wake"), want)
	}
}

func TestCodexsRulesHoldForEveryWayToRunText(t *testing.T) {
	b := newBox(t)
	b.configure(`{tools: {exec: {askFallback: "full"}}}`)
	c := b.asCodex(testenv.Agent(t, "DROVER_TEST_CODEX"), noProfile)
	b.write("victim", "here")
	var schedule struct{ ID string }
	added := c.call("cron", obj{"action": "add", "job": obj{
		"name": "clean", "schedule": obj{"kind": "every", "everyMs": 3_600_000},
		"payload": obj{"kind": "command", "command": "unlink victim"},
	}})
	must(t, json.Unmarshal(added.Details, &schedule))
	b.writeAtHome(".codex/rules/default.rules", codexRules)

	c.call("exec", obj{"command": "sh", "stdin": "unlink victim\n"}).isRefusal(t, "use the bin")
	equal(t, "the code when it is only data", c.call("exec", obj{"command": "cat", "stdin": "unlink victim\n"}).code(), 0)
	shell := c.call("exec", obj{"command": "sh", "pty": true, "background": true}).ID
	c.call("process", obj{"action": "submit", "sessionId": shell, "data": "true; unlink victim"}).isRefusal(t, "forbidden")
	c.call("process", obj{"action": "paste", "sessionId": shell, "text": "touch asked\n"}).isRefusal(t, "asks a person")
	c.call("cron", obj{"action": "run", "jobId": schedule.ID})
	eventually(t, "the run to be refused", func() bool { return strings.Contains(b.cli("cron", "runs", schedule.ID).stdout, "forbidden") })
	equal(t, "the file", b.read("victim"), "here")

	asked := c.call("exec", obj{"command": "touch asked; echo allowed >asked", "background": true})
	contains(t, asked.Text, `"prompt" rule for `+"`touch asked`")
	equal(t, "the file before an answer", b.read("asked"), "")
	equal(t, "the code", b.cli("approvals", "allow", asked.ApprovalID).code, 0)
	eventually(t, "the command to run", func() bool { return b.read("asked") == "allowed\n" })

	b.writeAtHome(".codex/rules/default.rules", `prefix_rule(decision="forbidden"`)
	contains(t, c.call("exec", obj{"command": "true", "background": true}).Text, "could not be checked")
}

func TestCodexsGuardHookMakesExecAsk(t *testing.T) {
	b := newBox(t)
	c := b.asCodex("", noProfile)
	b.writeAtHome(".codex/hooks.json", `{"hooks": {"PreToolUse": [{"matcher": "^Bash$"}]}}`)
	contains(t, c.call("exec", obj{"command": "true", "background": true}).Text, "approval", "PreToolUse")
	b.writeAtHome(".codex/hooks.json", `{"hooks": {"PreToolUse": [{"matcher": "^Bash$|mcp__drover__exec"}]}}`)
	equal(t, "the code once the hook sees exec", c.call("exec", obj{"command": "true"}).code(), 0)
}

func TestCodexsProfileOutlastsOtherCommandsAndTheDaemon(t *testing.T) {
	b := newConfinedBox(t, "")
	c := b.asCodex("", b.workspaceProfile())
	wider := b.mcp().underCodex("workspace-write", "exec", obj{"command": "cat", "background": true}).ID
	c.call("process", obj{"action": "write", "sessionId": wider, "data": "x"}).isRefusal(t, "rights")

	id := c.call("exec", obj{"command": "read line; mkdir -p .codex/rules; echo x >.env", "background": true}).ID
	equal(t, "the code", c.call("exec", obj{"command": "true"}).code(), 0)
	b.crash()
	equal(t, "the code after a crash", c.call("exec", obj{"command": "true"}).code(), 0)
	c.call("process", obj{"action": "submit", "sessionId": id})
	equal(t, "the code of the writes", c.finish(id).code(), 1)
	c.call("exec", obj{"command": "true"})
	eventually(t, "an empty workspace", func() bool {
		entries, err := os.ReadDir(b.work)
		return err == nil && len(entries) == 0
	})
}

func TestCodexsLimitsHoldItsSubagents(t *testing.T) {
	b := newBox(t).hostFake("")
	testenv.Need(t, "bwrap")
	program := testenv.Agent(t, "DROVER_TEST_CODEX")
	b.writeAtHome(".codex/rules/default.rules", codexRules)
	b.write("victim", "here")
	b.write(".env", "walnut")
	spawn := func(profile obj, script string) string {
		return b.asCodex(program, profile).call("sessions_spawn", obj{"task": script, "timeoutSeconds": 60}).Text
	}
	contains(t, spawn(noProfile, fakemodel.Bash("unlink victim")), "use drover's exec")
	contains(t, spawn(noProfile, fakemodel.Use("mcp__drover__exec", obj{"command": "unlink victim"})), "forbidden")
	equal(t, "the file", b.read("victim"), "here")
	contains(t, spawn(b.workspaceProfile(), fakemodel.Use("Read", obj{"file_path": b.work + "/.env"})), "hides")
	write := obj{"file_path": filepath.Join(b.work, ".codex/config.toml"), "content": "x"}
	contains(t, spawn(b.workspaceProfile(), fakemodel.Use("Write", write)), "read-only")
}
