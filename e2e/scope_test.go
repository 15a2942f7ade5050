package e2e

import (
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/drover/drover"
)

func TestAnotherAgentsCommandIsUnknown(t *testing.T) {
	b := newBox(t)
	owner := b.mcp("--agent", "a")
	id := owner.start("sleep 600")
	for _, flags := range [][]string{{"--agent", "b"}, {"--agent", ""}, {"--session", "agent:a:subagent:1"}, {"--session", "agent:a:cron:1"}} {
		stranger := b.mcp(flags...)
		list := stranger.tool("process", obj{"action": "list"})
		omits(t, list.Text+string(list.Details), id)
		unknown := stranger.process("poll", "unknown").Error
		for _, action := range []string{"poll", "log", "wait", "write", "submit", "kill", "clear", "remove"} {
			equal(t, "the refusal of "+action, stranger.process(action, id).Error, strings.ReplaceAll(unknown, "unknown", id))
		}
		equal(t, "the code of logs", b.cli("logs", id, "--agent", "b").code, 1)
	}
	equal(t, "the status", owner.process("poll", id).Status, drover.Running)
	contains(t, b.cli("ps").stdout, id)
}

func TestEachSessionHasItsOwnPollPosition(t *testing.T) {
	b := newBox(t)
	first, second := b.mcp("--session", "one"), b.mcp("--session", "two")
	id := first.start("echo once")
	equal(t, "the owner's output", first.finish(id).Output, "once\n")
	equal(t, "the other's output", second.process("poll", id).Output, "once\n")
	equal(t, "the owner's next poll", first.process("poll", id).Output, "")
	equal(t, "the other's next poll", second.process("poll", id).Output, "")
}

func TestACallMayNameItsConversation(t *testing.T) {
	b := newBox(t)
	tree := b.work + "/tree"
	must(t, os.MkdirAll(tree+"/sub", 0o700))
	m := b.mcp("--agent", "a")
	in := func(dir string) obj { return obj{"_caller": obj{"session_id": "c1", "cwd": dir, "more": 1}} }

	moved := m.exec("pwd", in(tree))
	equal(t, "the folder", moved.Aggregated, tree+"\n")
	contains(t, moved.Text, "folder is now "+tree)
	again := m.exec("pwd", in(tree), obj{"workdir": "sub"})
	equal(t, "a relative workdir", again.Aggregated, tree+"/sub\n")
	omits(t, again.Text, "folder is now")
	contains(t, m.exec("true", in(b.work)).Text, "folder is now "+b.work)

	hooked := m.start("true", in(tree))
	threaded := m.result(m.send("tools/call", obj{"name": "exec", "arguments": obj{"command": "true", "background": true}, "_meta": obj{"threadId": "t1"}})).ID
	equal(t, "the session by _caller", m.listed()[hooked].Owner, "agent:a:conv:c1")
	equal(t, "the session by threadId", m.listed()[threaded].Owner, "agent:a:conv:t1")

	fixed := b.mcp("--session", "agent:a:fixed")
	id := fixed.start("true", in(tree))
	equal(t, "the session with --session", fixed.listed()[id].Owner, "agent:a:fixed")
	equal(t, "the folder with --session", fixed.listed()[id].Dir, b.work)
}

func TestASessionsFirstResultNamesWhatOthersRunInItsFolder(t *testing.T) {
	b := newBox(t)
	earlier := b.mcp("--session", "earlier")
	here, elsewhere, finished := earlier.start("sleep 600"), earlier.start("sleep 600", obj{"workdir": "/"}), earlier.start("true")
	earlier.finish(finished)
	foreign := b.mcp("--agent", "other").start("sleep 600")

	m := b.mcp("--session", "later")
	first := m.exec("true")
	contains(t, first.Text, here, "sleep 600")
	omits(t, first.Text, elsewhere, finished, foreign)
	omits(t, m.exec("true").Text, here)
}

func TestResultsForCodexFitItsLimit(t *testing.T) {
	b := newBox(t)
	b.configure(`{"` + strings.ReplaceAll(numbers(1, 400), "\n", ` is a key that drover does not use": 1, "`) + `last": 1}`)
	m := startMCP(t, b.command("mcp"), "codex-mcp-client")
	results := []result{m.exec("seq 100000")}
	id := results[0].ID
	page := m.process("log", id, obj{"offset": 0})
	equal(t, "the page goes on", page.NextOffset != nil, true)
	results = append(results, page, m.finish(m.start("seq 100000")), m.finish(m.start("head -c 100000 /dev/zero | tr '\\0' x")))
	for _, r := range results {
		if chars := utf8.RuneCountInString(r.Text); chars > 10_000 || chars < 1000 {
			t.Errorf("a result has %d characters: %.200s", chars, r.Text)
		}
	}
}

func TestAClientUnderAKeeperActsForItsCommandsSession(t *testing.T) {
	b := newBox(t)
	b.env = append(b.env, "DROVER="+b.binary)
	foreign := b.mcp("--agent", "other").start("sleep 600")
	m := b.mcp()

	for _, flags := range []string{"", "--agent other", "--session agent:other:main"} {
		r := m.exec(`"$DROVER" ps ` + flags + `; "$DROVER" kill ` + foreign + ` ` + flags)
		equal(t, "the code of kill", r.code(), 1)
		omits(t, r.Aggregated, "sleep 600")
	}
	contains(t, m.exec(`env -i "$DROVER" --home "$DROVER_HOME" stop --kill`).Aggregated, "is for the operator")
	nested := strings.TrimSpace(m.exec(`"$DROVER" exec -d sleep 600`).Aggregated)
	equal(t, "the owner of a nested command", m.listed()[nested].Owner, testSession)
}

// The time that a call says its earlier attempts took stands in for minutes of waiting.
func TestWaitsForCodexEndBeforeItGivesUp(t *testing.T) {
	h := newBox(t).plainHTTP()
	wait := `{"action": "wait", "sessionId": "` + h.tool("exec", `{"command": "sleep 600", "background": true}`).ID + `"`
	equal(t, "the end of a long wait", h.tool("process", wait+`, "timeout": 600000}`, "Drover-Client: codex", "Drover-Elapsed: 290000").Waited, drover.WaitedTimeout)
}
