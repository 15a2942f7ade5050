package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/sys/crashpoint"
	"github.com/drover/drover/internal/testing/fakemodel"
)

func TestAReturnedReplyIsNotAnnounced(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		m := b.mcp()
		script := "@@system survey\n@@system " + testSession + "\n@@system client: \"test\"\n@@system :subagent:\n@@system plain answer"
		child := m.spawn(script, awaited, obj{"label": " survey "})
		equal(t, "the status", child.Status, drover.RunOK)
		equal(t, "the parts that its system prompt has", strings.Count(b.transcriptOf(child.SessionKey), "yes"), 5)
		contains(t, child.text, `"survey" completed`, "yes", "tokens", "cost $")
		equal(t, "its key has a uuid", regexp.MustCompile(`^agent:main:subagent:[0-9a-f-]{36}$`).MatchString(child.SessionKey), true)
		equal(t, "its prompts", spaced(b.promptsOf(child.SessionKey)...), script)

		task := b.taskOfRun(child.RunID)
		equal(t, "its task", spaced(task.Runtime, task.Label, task.OwnerKey, task.ChildSessionKey, task.NotifyPolicy, task.Description),
			spaced("subagent", "survey", testSession, child.SessionKey, "done_only", script))
		sessions, err := b.op.Sessions(b.ctx(), drover.SessionFilter{})
		must(t, err)
		equal(t, "its session", spaced(sessions[0].SpawnedBy, sessions[0].Dir), spaced(testSession, b.work))
		equal(t, "it is archived in about an hour", time.Until(sessions[0].ArchiveAt.Time()) > 50*time.Minute, true)
		equal(t, "the notices", len(child.notices)+len(m.exec("true").Notices), 0)
		b.awaitDelivery(child.RunID, "delivered")
	})
}

func TestAChildIsAnnouncedOnceAcrossCrashes(t *testing.T) {
	b := newBox(t).hostFake("")
	m := b.mcp()
	pause, reached, resume := b.pause()
	crashed := b.crashAt(crashpoint.ReplyReady)
	child := m.spawn(pause+"@@say late-answer", obj{"label": "survey", "cleanup": "delete"})
	crashed()
	equal(t, "the status", child.Status, drover.RunAccepted)
	equal(t, "the children of a call that was tried again", len(b.ownedBy(testSession, "agent")), 1)
	equal(t, "the delivery", b.taskOfRun(child.RunID).DeliveryStatus, "pending")
	reached()
	b.crash()
	resume()
	notice := b.announcementOf(child.RunID)
	contains(t, notice.Text, "survey", "completed", "late-answer")
	b.crash()
	equal(t, "the notice", b.announcementOf(child.RunID), notice)
	equal(t, "the transcript", len(b.promptsOf(child.SessionKey)), 0)
	equal(t, "the notices that ride", fmt.Sprint(m.exec("true").Notices), fmt.Sprint([]drover.Notice{notice}))
	b.awaitDelivery(child.RunID, "delivered")
}

func TestAWaitGoesOnAcrossACrash(t *testing.T) {
	b := newBox(t).hostFake("")
	m := b.mcp()
	pause, reached, resume := b.pause()
	call := m.begin("sessions_spawn", obj{"task": pause + "@@say done", "timeoutSeconds": "60", "cleanup": "delete"})
	reached()
	crashed := b.crashAt(crashpoint.ReplyReady)
	resume()
	crashed()
	child := m.spawned(m.result(call))
	equal(t, "the reply", child.Reply, "done")
	equal(t, "the notices", len(child.notices), 0)
	b.awaitDelivery(child.RunID, "delivered")
}

func TestACancelledWaitLeavesTheChildToItsNotice(t *testing.T) {
	b := newBox(t).hostFake("")
	m := b.mcp()
	pause, reached, resume := b.pause()
	call := m.begin("sessions_spawn", obj{"task": pause + "@@say unheard", "timeoutSeconds": 60})
	reached()
	m.cancel(call)
	m.exec("true")
	must(t, m.cmd.Process.Kill())
	_ = m.cmd.Wait() // it was killed
	resume()
	contains(t, b.announcementOf(b.ownedBy(testSession, "agent")[0].RunID).Text, "unheard")
}

func TestAWaitThatEndsFirstAbortsTheChild(t *testing.T) {
	b := newBox(t).hostFake("")
	m := b.mcp()
	var child spawned
	for seconds := 1.9; child.Reply == "" && seconds < 60; seconds *= 2 { // until the machine has had the time to start it
		child = m.spawn("@@say half-done\n@@hang", obj{"timeoutSeconds": seconds})
		equal(t, "the status", child.Status, drover.RunUnfinished)
	}
	equal(t, "the reply", fmt.Sprint(child.Reply, child.Partial), "half-donetrue")
	contains(t, child.text, "timed out", "Partial text")
	equal(t, "the task", b.taskOfRun(child.RunID).Status, drover.TaskTimedOut)
	b.awaitEmptyInbox()

	for _, seconds := range []float64{0.9, -5} {
		equal(t, fmt.Sprint("the status with ", seconds), m.spawn("@@hang", obj{"timeoutSeconds": seconds}).Status, drover.RunAccepted)
	}
}

func TestHowAChildFails(t *testing.T) {
	b := newBox(t).hostFake("")
	m := b.mcp()
	for _, c := range []struct {
		script    string
		arguments obj
		status    drover.TaskStatus
		cause     string
	}{
		{"@@http 401", nil, drover.TaskFailed, "401"},
		{"@@say all is well\n@@exit 0", nil, drover.TaskFailed, "exit"},
		{"@@hang", obj{"runTimeoutSeconds": 0.2}, drover.TaskTimedOut, "runTimeoutSeconds"},
	} {
		child := m.spawn(c.script, awaited, c.arguments)
		equal(t, "the status of "+c.script, child.Status, drover.RunError)
		contains(t, child.Error, c.cause)
		omits(t, child.text, "completed")
		equal(t, "the task", b.taskOfRun(child.RunID).Status, c.status)
	}

	m.tool("sessions_spawn", obj{"task": " \n"}).isRefusal(t, "task is empty")
	m.tool("sessions_spawn", obj{"task": "x", "runTimeoutSeconds": -1}).isRefusal(t, "runTimeoutSeconds")
	m.tool("sessions_spawn", obj{"task": "x", "agent": "b"}).isRefusal(t, `unknown argument "agent"`)
	b.program = "no-such-cli"
	b.reconfigure("")
	for cause, arguments := range map[string]obj{"no runtime is named": {"runtime": "other"}, "does not exist": {"workdir": "gone"}, "no-such-cli is not found": nil} {
		child := m.spawn("@@say x", arguments)
		equal(t, "the result", spaced(string(child.Status), child.RunID), "error ")
		contains(t, child.Error, cause)
	}
	equal(t, "the children", len(b.ownedBy(testSession, "agent")), 3)
}

func TestAChildsModelAndFolder(t *testing.T) {
	b := newBox(t).hostFake(`agents: {defaults: {models: ["large"], model: "usual", subagents: {model: "small"}}}`)
	m := b.mcp()
	for model, want := range map[string]string{
		"large": "large true ", "default": "small true ", "other": "small false model not allowed: other", "a b": "small false invalid model: a b",
	} {
		child := m.spawn("@@model", awaited, obj{"model": model})
		warning, _, _ := strings.Cut(child.Warning, ",")
		equal(t, "the result", fmt.Sprintf("%s %v %s", child.Reply, *child.ModelApplied, warning), want)
		contains(t, child.text, warning)
	}
	must(t, os.Mkdir(filepath.Join(b.work, "sub"), 0o700))
	child := m.spawn(useDrover("exec", obj{"command": "pwd"}), awaited, obj{"workdir": "sub"})
	contains(t, child.Reply, b.work+"/sub\n")
	equal(t, "modelApplied", child.ModelApplied, nil)
}

func TestAChildHasItsRequestersRights(t *testing.T) {
	b := newBox(t).hostFake(`agents: {entries: {reader: {tools: {deny: ["exec"]}}}}`)
	script := strings.Replace(fakemodel.Bash("touch ran"), "@@tool", "@@also", 1) + useDrover("exec", obj{"command": "touch ran"})
	child := b.mcp("--agent", "reader").spawn(script, awaited)
	contains(t, child.SessionKey, "agent:reader:subagent:")
	equal(t, "the refusals", strings.Count(child.Reply, "agents.entries.reader.tools.deny"), 2)
}

func TestSilentChildren(t *testing.T) {
	b := newBox(t).hostFake("")
	m := b.mcp()
	skipped := m.spawn("@@say ANNOUNCE_SKIP")
	b.outcome(skipped.RunID)
	equal(t, "the delivery", b.taskOfRun(skipped.RunID).DeliveryStatus, "not_applicable")
	pause, _, resume := b.pause()
	child := m.spawn(pause + "@@say NO_REPLY")
	resume()
	omits(t, b.announcementOf(child.RunID).Text, "NO_REPLY")
}

func TestLongRepliesAreCut(t *testing.T) {
	b := newBox(t).hostFake(`tools: {exec: {pendingMaxOutputChars: 12000}}`)
	child := b.mcp().spawn("@@big 50000", awaited)
	equal(t, "the reply", fmt.Sprint(len(child.Reply), child.Truncated), "12000 true")
	contains(t, child.text, "sessions_history")
	contains(t, b.mcp().tool("sessions_history", obj{"sessionKey": child.SessionKey}).Text, strings.Repeat("x", 50_000))

	codex := startMCP(t, b.command("mcp", "--session", testSession), "codex-mcp-client")
	for _, text := range []string{
		codex.spawn("@@big 50000", awaited).text,
		codex.tool("sessions_history", obj{"sessionKey": child.SessionKey}).Text,
		codex.tool("subagents", obj{"action": "wait", "runIds": []string{child.RunID, b.ownedBy(testSession, "agent")[0].RunID}}).Text,
	} {
		if length := utf8.RuneCountInString(text); length < 5000 || length > 10_000 {
			t.Errorf("Codex is given %d characters", length)
		}
	}
}

func TestCodexsWaitEndsWithoutAbortingTheChild(t *testing.T) {
	b := newBox(t).hostFake("")
	pause, _, resume := b.pause()
	// As if its earlier attempts had taken the 290 s.
	r := b.plainHTTP().tool("sessions_spawn", fmt.Sprintf(`{"task": %q, "timeoutSeconds": 600}`, pause+"@@say patient"),
		"Drover-Client: codex", "Drover-Elapsed: 290000", "Drover-Session: "+testSession)
	equal(t, "the status", string(r.Status), "accepted")
	resume()
	contains(t, b.announcementOf(b.ownedBy(testSession, "agent")[0].RunID).Text, "completed", "patient")
}

func TestSpawnFromTheCommandLine(t *testing.T) {
	b := newBox(t).hostFake(`tools: {exec: {pendingMaxOutputChars: 1000}}`)
	equal(t, "an answer", b.cli("spawn", "--wait", "1m", "@@big 2000"), ran{stdout: strings.Repeat("x", 2000) + "\n"})
	equal(t, "the code of a failure", b.cli("spawn", "--wait", "1m", "@@http 401").code, 1)
	equal(t, "the code of a timeout", b.cli("spawn", "--wait", "10ms", "@@hang").code, 124)

	b.reconfigure(`agents: {defaults: {subagents: {maxSpawnDepth: 2}}}`)
	hold, release := b.hold()
	script := "@@cost 0.5\n" + useDrover("sessions_spawn", obj{"task": "@@cost 0.25\n@@say x", "label": "inner", "timeoutSeconds": 60}) +
		"@@cost 0\n" + inBackground("true build; "+hold) + "@@cost 0\n@@say started"
	id := strings.TrimSpace(b.cli("spawn", "--session", "lead", "--label", "outer", script).stdout)
	b.awaitHolding(id)
	tree := b.cli("tasks", "--tree", "--session", "lead").stdout
	want := `^TASK .*\nagent:main:lead *\n└─ outer +running +\w+ +\$0.7500 +` + id + ` +Waiting.*\n` +
		`   ├─ inner +succeeded +\w+ +\$0.2500 .*\n   └─ \$ true build; .* running +\w+ +exec:.*\n$`
	if !regexp.MustCompile(want).MatchString(tree) {
		t.Errorf("the tree is:\n%s", tree)
	}
	contains(t, b.cli("tasks", "--tree", "--json").stdout, `"costUsd": 0.75`, `"children"`)
	release()
}
