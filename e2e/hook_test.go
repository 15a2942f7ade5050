package e2e

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
)

// hook returns what Claude Code would run at an event of a conversation.
func (b *box) hook(event obj) *exec.Cmd {
	input, err := json.Marshal(event)
	must(b.t, err)
	cmd := b.command("hook", "claude")
	cmd.Stdin = strings.NewReader(string(input))
	return cmd
}

// stops runs the hook at the end of a turn. The channel gets its ending.
func (b *box) stops(conversation string) <-chan ran {
	ended := make(chan ran, 1)
	go func() { ended <- b.run(b.hook(obj{"hook_event_name": "Stop", "session_id": conversation})) }()
	return ended
}

// waitingHook returns the one of two hooks that has replaced the other, and so is known to wait.
func (b *box) waitingHook(conversation string) <-chan ran {
	b.t.Helper()
	one, other := b.stops(conversation), b.stops(conversation)
	var replaced ran
	select {
	case replaced = <-one:
		one = other
	case replaced = <-other:
	}
	equal(b.t, "the hook that was replaced", replaced, ran{})
	return one
}

func inConversation(id string) obj { return obj{"_caller": obj{"session_id": id}} }

func TestASubagentWakesItsConversationOnce(t *testing.T) {
	b := newBox(t).hostFake("")
	pause, _, resume := b.pause()
	b.mcp("--agent", "main").tool("sessions_spawn", obj{"task": pause + "@@say surveyed"}, inConversation("parent"))
	equal(t, "another conversation's hook", <-b.stops("other"), ran{})
	waiting := b.waitingHook("parent")
	resume()
	woke := <-waiting
	equal(t, "the code", woke.code, 2)
	contains(t, woke.stderr, "surveyed")
	equal(t, "the next hook", <-b.stops("parent"), ran{})
}

func TestAHookOutlastsARestartButNotAStopOfEverything(t *testing.T) {
	b := newBox(t)
	m := b.mcp("--agent", "main")
	hold, release := b.hold()
	m.start(hold+"; echo built", inConversation("one"))
	m.start("sleep 600", inConversation("one"))
	waiting := b.waitingHook("one")
	equal(t, "restart's code", b.cli("restart").code, 0)
	release()
	contains(t, (<-waiting).stderr, "built")

	waiting = b.waitingHook("one")
	b.cli("stop", "--kill")
	equal(t, "the hook", <-waiting, ran{})
	equal(t, "the code of status", b.cli("status").code, 3)
}

func TestTheHookStampsACallAndDecidesNothing(t *testing.T) {
	b := newBox(t)
	done := b.run(b.hook(obj{"hook_event_name": "PreToolUse", "session_id": "one", "cwd": "/a b",
		"tool_input": obj{"yieldMs": json.Number("12345678901234567890"), "_caller": obj{"session_id": "the model's"}}}))
	equal(t, "the reply", done, ran{stdout: `{"hookSpecificOutput":{"hookEventName":"PreToolUse",` +
		`"updatedInput":{"_caller":{"session_id":"one","cwd":"/a b"},"yieldMs":12345678901234567890}}}` + "\n"})

	// Exit code 2 would wake the model, or block the call.
	equal(t, "the code without an event", b.cli("hook", "claude", "--newer-flag").code, 1)
	equal(t, "the code without a conversation", b.run(b.hook(obj{"hook_event_name": "Stop"})).code, 1)
}

func TestOnlyAHookInTheBackgroundWaitsForASchedule(t *testing.T) {
	b := newBox(t)
	b.mcp("--agent", "main").tool("cron", obj{"action": "add", "at": "24h", "text": "check the deploy"}, inConversation("one"))
	equal(t, "the hook of `claude -p`", <-b.stops("one"), ran{})

	b.env = append(b.env, "CLAUDE_CODE_SESSION_ATTENDED=1")
	waiting := b.waitingHook("one")
	var list wire.Schedules[drover.Schedule]
	must(t, b.call("cron.list", obj{}, &list))
	equal(t, "the code of a run", b.cli("cron", "run", list.Schedules[0].ID).code, 0)
	contains(t, (<-waiting).stderr, "check the deploy")
}
