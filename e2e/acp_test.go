package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/fakeacp"
	"github.com/drover/drover/internal/testing/fakemodel"
)

func TestACPTurnsShareAWarmProcess(t *testing.T) {
	b := newACPBox(t, "banner")
	run := b.outcome(b.send("s", "@@think hm\n@@say let me see\n"+fakemodel.Bash("echo hi")+"@@echo"))
	equal(t, "the run", run.Reply+run.Error+run.Warning, "RESULT: hi")
	equal(t, "the usage", *run.Usage, drover.Usage{InputTokens: 200, OutputTokens: 20, CostUSD: fakeacp.TurnCost})
	equal(t, "the transcript", b.doings(), "assistant let me see\n"+`call Bash {"command":"echo hi"}`+"\ntool hi\nassistant RESULT: hi")
	contains(t, b.heard(), `"optionId":"allow_once"`, `"cwd":"`+b.work+`"`)

	run = b.outcome(b.send("s", "@@recall let me see"))
	equal(t, "the second reply", run.Reply, "yes")
	equal(t, "its cost", run.Usage.CostUSD, fakeacp.TurnCost)
	equal(t, "the processes", strings.Count(b.heard(), `"initialize"`), 1)
}

func TestACPUpdatesOfOtherShapes(t *testing.T) {
	b := newACPBox(t)
	run := b.outcome(b.send("s", `
@@update {"sessionUpdate":"from_the_future","content":7}
@@update {"sessionUpdate":"agent_message_chunk","messageId":"1","content":{"type":"text","text":"one"}}
@@update {"sessionUpdate":"agent_message_chunk","messageId":"2","content":{"type":"resource_link","uri":"file:///two"}}
@@raw {"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"other","update":{"sessionUpdate":"tool_call","toolCallId":"x"}}}
@@update {"sessionUpdate":"tool_call","toolCallId":"a","title":"Look","status":"completed","rawOutput":{"n":1}}
@@update {"sessionUpdate":"tool_call_update","toolCallId":"a","status":"completed"}
@@update {"sessionUpdate":"tool_call","toolCallId":"a","title":"Again","status":"failed","content":[{"type":"diff","path":"/f"}]}
@@raw a stray log line
@@request fs/read_text_file {"path":"f"}
@@say`))
	equal(t, "the transcript", b.doings(), "assistant one\nassistant [file:///two]\ncall Look \ntool {\"n\":1}\ncall Again \nerror [a change of /f]\n"+
		`assistant {"code":-32601,"message":"Method not found"}`+"\n")
	contains(t, run.Warning, "not JSON", "a stray log line")
	equal(t, "a long reply's size", len(b.say("s", "@@big 3000000")), 3_000_000)
}

func TestACPSystemPromptAndCommands(t *testing.T) {
	t.Parallel()
	brief := obj{"extraSystemPrompt": "Be brief."}
	t.Run("in its own field", func(t *testing.T) {
		b := newACPBox(t, "system", "resume")
		equal(t, "at first", b.say("s", "@@system Be brief.", brief), "yes")
		equal(t, "in a run without it", b.say("s", "@@system Be brief."), "no")
		omits(t, b.heard(), "system-instructions")
	})
	t.Run("in a message", func(t *testing.T) {
		b := newACPBox(t)
		equal(t, "a typed command", b.say("s", "/help\n@@prompt", brief), "/help\n@@prompt")
		omits(t, b.heard(), "Be brief.")
		equal(t, "the prompt", b.say("s", "@@prompt", brief), "@@prompt")
		equal(t, "whether it was told", b.say("s", "@@recall Be brief.", brief), "yes")
		equal(t, "the times it was told", strings.Count(b.heard(), "instructions are from drover"), 1)
		equal(t, "whether it was told of a change", b.say("s", "@@recall Be long.", obj{"extraSystemPrompt": "Be long."}), "yes")

		run, err := b.as("other").SendPrompt(b.ctx(), drover.Prompt{Text: "/clear\n@@prompt"})
		must(t, err)
		equal(t, "a command that nobody typed", b.reply(run.ID), "Message:\n/clear\n@@prompt")
	})
}

func TestACPModel(t *testing.T) {
	t.Parallel()
	for _, trait := range []string{"options", "models"} {
		t.Run(trait, func(t *testing.T) {
			b := newACPBox(t, trait, "resume")
			first := b.agentProcess()
			b.useModel("maker/large")
			equal(t, "the model", b.say("s", "@@model"), "large")
			equal(t, "whether the first process lives", first.Alive(), false)
			b.useModel("huge")
			contains(t, b.errorOf("@@model"), "cannot use the model huge", "No such model", "offers: small, large")
			b.useModel("default")
			equal(t, "the model in the end", b.say("s", "@@model"), "small")
		})
	}
	t.Run("another than was asked for", func(t *testing.T) {
		b := newACPBox(t, "options")
		b.useModel("whatever")
		contains(t, b.outcome(b.send("s", "hi")).Warning, "took the model whatever to mean small")
	})
	t.Run("no choice", func(t *testing.T) {
		b := newACPBox(t)
		b.useModel("large")
		contains(t, b.errorOf("hi"), "cannot use the model large", "does not let its client choose")
		omits(t, b.heard(), "session/prompt")
	})
}

func TestACPHistoryInANewProcess(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, traits, method, warning string }{
		{"resumed", "resume load", "session/resume", ""},
		{"loaded", "load", "session/load", ""},
		{"loaded, with the replay after the answer", "load late", "session/load", ""},
		{"forgotten", "load", "session/load", "Session not found"},
		{"never kept", "", "session/new", "cannot load a session"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newACPBox(t, strings.Fields(c.traits)...)
			b.say("s", "@@say plum")
			killNow(t, b.agentProcess())
			b.awaitNoAgents()
			if c.name == "forgotten" {
				kept, _ := filepath.Glob(filepath.Join(b.root, "home", "session-*"))
				must(t, os.Remove(kept[0]))
			}
			run := b.outcome(b.send("s", "@@recall plum"))
			contains(t, b.heard(), c.method)
			omits(t, b.doings(), "replayed")
			equal(t, "the cost", run.Usage.CostUSD, fakeacp.TurnCost)
			if c.warning == "" {
				equal(t, "the run", run.Reply+run.Error+run.Warning, "yes")
				return
			}
			equal(t, "the reply", run.Reply, "no")
			contains(t, run.Warning, "without this session's earlier messages", c.warning)
			contains(t, b.heard(), "could not be restored")
		})
	}
}

func TestACPPermissions(t *testing.T) {
	b := newACPBox(t)
	b.reconfigure(`tools: {deny: ["exec", "write", "web_search"]}`)
	contains(t, b.outcome(b.send("s", fakemodel.Bash("touch ran"))).Warning, "a tool call was refused: Bash is turned off")
	equal(t, "the transcript", b.doings(), `call Bash {"command":"touch ran"}`+
		"\nerror Bash is turned off by tools.deny in drover's config.json5\nassistant ERROR: refused")
	contains(t, b.heard(), `"optionId":"reject_once"`, `"disallowedTools":["Bash",`)

	command := obj{"command": "ls"}
	for _, c := range []struct {
		call obj
		want string
	}{
		{obj{"kind": "read"}, "allow_once"},
		{obj{"kind": "think"}, "allow_once"},
		{obj{"kind": "edit", "name": "Edit"}, "allow_once"},
		{obj{"kind": "edit", "title": "write"}, "reject_once"},
		{obj{"kind": "edit"}, "reject_once"},
		{obj{"kind": "delete"}, "reject_once"},
		{obj{"kind": "fetch", "name": "WebFetch"}, "allow_once"},
		{obj{"kind": "other", "title": "websearch"}, "reject_once"},
		{obj{"kind": "execute", "title": "read"}, "reject_once"},
		{obj{"kind": "execute", "title": "drover_exec"}, "reject_once"},
		{obj{"name": "mcp__other__run", "rawInput": command}, "reject_once"},
		{obj{"name": "mcp__drover__exec", "rawInput": command}, "allow_once"},
		{obj{"kind": "other", "title": "drover_exec", "rawInput": command}, "allow_once"},
		{obj{"kind": "other", "title": "drover_; rm f", "rawInput": command}, "reject_once"},
	} {
		c.call["toolCallId"] = "a"
		equal(t, fmt.Sprint("the answer to ", c.call), b.say("s", acpAsks(c.call, "allow_always", "reject_always", "allow_once", "reject_once")+"@@say"),
			`{"outcome":{"outcome":"selected","optionId":"`+c.want+`"}}`+"\n")
	}
	contains(t, b.say("s", acpAsks(obj{"kind": "read"}, "allow_always", "reject_always")), `"cancelled"`)

	contains(t, b.errorOf(`@@update {"sessionUpdate":"tool_call","toolCallId":"a","title":"rm f","kind":"execute","status":"completed"}`+"\n@@hang"),
		`it ran "rm f" without permission`, "tools.deny")
	b.awaitNoAgents()
}

func TestACPRequestsMeetTheAllowlist(t *testing.T) {
	b := newACPBox(t)
	b.reconfigure(policyOf(""))
	equal(t, "a listed command", b.say("s", fakemodel.Bash("echo hi")), "RESULT: hi")
	equal(t, "a miss", b.say("s", fakemodel.Bash("touch m")), "ERROR: refused")
	// These are in the manner of Gemini CLI, which gives no input.
	answer := func(id, kind, title string) string {
		return b.say("s", acpAsks(obj{"toolCallId": id, "kind": kind, "title": title}, "allow_once", "reject_once"))
	}
	contains(t, answer("mcp_drover_exec_1", "other", "touch m"), "allow_once")
	contains(t, answer("mcp_other_run_1", "other", "drover_exec"), "reject_once")
	contains(t, answer("run_shell_command_1", "execute", "ls"), "reject_once")
}

func TestACPRequestIsWithdrawnWithItsTurn(t *testing.T) {
	b := newACPBox(t)
	b.reconfigure(policyOf(onMiss))
	id := b.send("s", fakemodel.Bash("touch m"))
	b.asked()
	_, err := b.op.AbortRuns(b.ctx(), "s", id)
	must(t, err)
	contains(t, b.heard(), `"outcome":"cancelled"`, "session/cancel")

	agent := b.agentProcess()
	id = b.send("s", fakemodel.Bash("touch m"))
	b.asked()
	killNow(t, agent)
	contains(t, b.outcome(id).Error, "the agent ended before it had answered")
	waiting, err := b.op.Approvals(b.ctx())
	must(t, err)
	equal(t, "the requests that are left", len(waiting), 0)
}

func TestACPUnderTheSecurityDeny(t *testing.T) {
	b := newACPBox(t)
	pause, reached, resume := b.pause()
	id := b.send("s", pause+fakemodel.Bash("echo x >ran"))
	reached()
	b.reconfigure(`tools: {exec: {security: "deny"}}`)
	resume()
	equal(t, "the turn that was under way", b.reply(id), "ERROR: refused")
	contains(t, b.errorOf(fakemodel.Bash("echo x >ran")), "no ACP agent runs", "tools.exec.security")
	equal(t, "the prompts", strings.Count(b.heard(), "session/prompt"), 1)
	equal(t, "what ran", b.read("ran"), "")
	b.awaitNoAgents()
}

func TestACPAgentHasDroversTools(t *testing.T) {
	b := newACPBox(t)
	hold, release := b.hold()
	b.say("s", fakemodel.Use("mcp__drover__exec", obj{"command": hold + "; echo built", "background": true})+"@@later prompt")
	release()
	eventually(t, "the command's end to wake its session", func() bool {
		_, after, _ := strings.Cut(b.doings(), "assistant RESULT")
		return strings.Contains(after, "\nassistant ") && strings.Contains(after, "built")
	})
}

func TestACPOutputBetweenTurnsIsNotATurns(t *testing.T) {
	b := newACPBox(t)
	first, _, goOn := b.pause()
	second, reached, _ := b.pause()
	b.say("s", "@@done\n"+first+"@@say chatter\n"+acpAsks(obj{"kind": "read"}, "allow_once")+second)
	goOn()
	reached()
	contains(t, b.heard(), `"cancelled"`)
	equal(t, "the next reply", b.say("s", "@@say next"), "next")
	equal(t, "the transcript", b.doings(), "assistant next")
}

func TestACPAbort(t *testing.T) {
	t.Parallel()
	for name, manner := range map[string]string{"heeded": "", "ignored": "@@deaf\n"} {
		t.Run(name, func(t *testing.T) {
			b := newACPBox(t, "resume")
			agent := b.agentProcess()
			pause, reached, _ := b.pause()
			id := b.send("s", manner+fakemodel.Bash("sleep 300 >/dev/null 2>&1 & echo $! >child")+"@@say so far\n"+pause)
			child := b.pidIn("child")
			reached()
			_, err := b.op.AbortRuns(b.ctx(), "s", id)
			must(t, err)
			run := b.outcome(id)
			equal(t, "the run", spaced(run.Error, fmt.Sprint(run.Partial), run.Reply), "Cancelled by operator true so far")
			equal(t, "whether any of the tree lives", agent.Alive() || child.Alive(), false)
			contains(t, b.heard(), "session/cancel")
			equal(t, "whether the session goes on", b.say("s", "@@recall @@pid"), "yes")
		})
	}
}

func TestACPFailuresNameTheirCause(t *testing.T) {
	t.Parallel()
	t.Run("in a turn", func(t *testing.T) {
		b := newACPBox(t)
		for script, cause := range map[string]string{
			"@@stop refusal":           "the model refused to go on",
			"@@stop max_tokens":        "limit of tokens",
			"@@stop max_turn_requests": "limit of requests",
			"@@stop cancelled":         `stop reason "cancelled"`,
			"@@exit 3":                 "ended before it had answered (exit code 3)",
			"@@nonsense":               "unknown directive @@nonsense (error -32603)",
			`@@raw {"jsonrpc":"2.0",`:  "not JSON-RPC",
			"@@flood 70000000":         "a line of more than 64 MiB",

			`@@update {"sessionUpdate":"tool_call","toolCallId":5}`:    "cannot read the agent's update",
			`@@raw {"id":null,"error":{"code":-32700,"message":"eh"}}`: "could not read a message: eh",
		} {
			contains(t, b.errorOf("@@stderr last words\n"+script+"\n@@hang"), cause, "stderr ends:\nlast words")
		}
		b.awaitNoAgents()
	})
	t.Run("at the start", func(t *testing.T) {
		b := newACPBox(t, "locked")
		contains(t, b.errorOf("hi"), "needs authentication", "no key is set")
		b.args = []string{fakeacp.Flag, "future"}
		b.reconfigure("")
		contains(t, b.errorOf("hi"), "version 2 of ACP")
		b.program, b.args = "sh", []string{"-c", "echo Usage: agent; echo unknown flag >&2; exit 2"}
		b.reconfigure("")
		contains(t, b.errorOf("hi"), "initialize failed", "exit code 2", `not JSON: "Usage: agent"`, "unknown flag")
		b.args = []string{"-c", `read -r _; exec <&-; echo '{"id":1,"result":{"protocolVersion":1}}'; sleep 300`}
		b.reconfigure("")
		contains(t, b.errorOf("hi"), "cannot write to the agent")
		b.program = "no-such-agent"
		b.reconfigure("")
		contains(t, b.errorOf("hi"), "no-such-agent", "runtimes.acp.command")
		b.awaitNoAgents()
	})
}
