package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/keeper/jobdir"
	"github.com/drover/drover/internal/testing/fakemodel"
	"github.com/drover/drover/internal/testing/testenv"
)

func TestHostedSessionStaysWarmAndRemembers(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		first := b.outcome(b.send("Main", "the word is plover\n@@tokens 1000 50\n@@say hello there"))
		equal(t, "the reply", first.Reply, "hello there")
		equal(t, "the session", first.SessionKey, "agent:main:main")
		equal(t, "the tokens", [2]int64{first.Usage.InputTokens, first.Usage.OutputTokens}, [2]int64{1000, 50})
		equal(t, "it has times and a cost", first.StartedAt > 0 && first.EndedAt >= first.StartedAt && first.Usage.CostUSD > 0, true)
		warm := b.cliOf("main")
		second := b.outcome(b.send("main", "@@tokens 1000 50\n@@recall plover"))
		equal(t, "whether it remembers", second.Reply, "yes")
		equal(t, "the tokens of the second turn alone", second.Usage.InputTokens, 1000)
		equal(t, "the process", b.cliOf("main"), warm)
		equal(t, "whether another session knows", b.say("other", "@@recall plover"), "no")

		must(t, b.call("sessions.patch", obj{"key": "main", "model": "anthropic/claude-haiku-4-5"}, nil))
		contains(t, b.say("main", "@@model"), "claude-haiku-4-5")
		equal(t, "the old process lives", warm.process.Alive(), false)
		equal(t, "the extra system prompt", b.say("main", "@@system be terse", obj{"extraSystemPrompt": "be terse"}), "yes")
		equal(t, "the same in the next run", b.say("main", "@@system be terse"), "no")
		equal(t, "whether it still remembers", b.say("main", "@@recall plover"), "yes")
		equal(t, "the transcript", b.transcriptOf("main"), "user|hello there|user|yes|user|claude-haiku-4-5|user|yes|user|no|user|yes")
	})
}

func TestHostedSessionKeepsItsFirstCallersFolder(t *testing.T) {
	b := newBox(t).hostFake("agents: {defaults: {maxConcurrent: 1}}")
	first := b.op.As(drover.Caller{Session: "main", Dir: b.work, Env: append([]string{"WHO=first"}, b.env...)})
	second := b.op.As(drover.Caller{Session: "main", Dir: b.root, Env: append([]string{"WHO=second"}, b.env...)})
	where := func(client *drover.Client) *drover.Run {
		run, err := client.SendPrompt(b.ctx(), drover.Prompt{Text: fakemodel.Bash("echo $PWD $WHO")})
		must(t, err)
		return b.outcome(run.ID)
	}
	equal(t, "the first reply", where(first).Reply, "RESULT: "+b.work+" first")
	equal(t, "the second reply", where(second).Reply, "RESULT: "+b.work+" first")
	equal(t, "the files with the caller's variable", len(filesWith(b.home, "WHO=first")), 0)

	pause, reached, resume := b.pause()
	b.send("main", pause)
	reached()
	queued := b.send("main", fakemodel.Bash("echo $PWD $WHO"))
	unstarted, err := first.SendPrompt(b.ctx(), drover.Prompt{SessionKey: "other", Text: fakemodel.Bash("echo $PWD $WHO")})
	must(t, err)
	b.crash()
	resume()
	run := b.outcome(queued)
	equal(t, "the reply after a restart", run.Reply, "RESULT: "+b.work+" first")
	equal(t, "its warning", run.Warning, "")
	equal(t, "the files with the variable then", len(filesWith(b.home, "WHO=first")), 0)
	run = b.outcome(unstarted.ID)
	equal(t, "the reply of a session that had no process", run.Reply, "RESULT: "+b.work)
	contains(t, run.Warning, "restarted", "environment")
}

func TestAChildThatIsWokenAfterARestartHasItsCallersEnvironment(t *testing.T) {
	b := newBox(t).hostFake("")
	lead := b.op.As(drover.Caller{Session: "lead", Dir: b.work, Env: append([]string{"WHO=lead"}, b.env...)})
	child, err := lead.Spawn(b.ctx(), drover.Assignment{Task: inBackground("until [ -e go ]; do sleep 0.02; done") +
		"@@later " + strings.TrimPrefix(fakemodel.Bash("echo it is $WHO"), "@@")})
	must(t, err)
	b.awaitHolding(child.RunID)
	b.crash()
	must(t, os.WriteFile(filepath.Join(b.work, "go"), nil, 0o600))
	run := b.outcome(child.RunID)
	equal(t, "the reply", run.Reply, "RESULT: it is lead")
	equal(t, "its warning", run.Warning, "")
}

func TestHostedOperationsRefuseBadInput(t *testing.T) {
	b := newBox(t).hostFake(`agents: {defaults: {models: ["small", "large"], model: "small"}, entries: {lost: {runtime: "nowhere"}}}`)
	must(t, b.call("sessions.patch", obj{"key": "child", "spawnedBy": "parent"}, nil))
	command := b.spawn(testSession, "true")
	for _, tt := range []struct {
		operation string
		arguments obj
		code      error
		message   string
	}{
		{"agent", obj{"message": "hi"}, drover.ErrInvalid, "idempotencyKey"},
		{"agent", obj{"message": "hi", "idempotencyKey": " "}, drover.ErrInvalid, "idempotencyKey"},
		{"agent", obj{"message": " \n", "idempotencyKey": "k"}, drover.ErrInvalid, "message"},
		{"agent", obj{"message": strings.Repeat("x", 8<<20+1), "idempotencyKey": "k"}, drover.ErrInvalid, "8 MiB"},
		{"agent", obj{"message": "hi", "idempotencyKey": "k", "lane": "fast"}, drover.ErrInvalid, "lane"},
		{"agent", obj{"message": "hi", "idempotencyKey": "k", "timeout": -1}, drover.ErrInvalid, "timeout"},
		{"agent", obj{"message": "hi", "idempotencyKey": "k", "deliver": true}, drover.ErrInvalid, "announce.webhook"},
		{"agent", obj{"message": "hi", "idempotencyKey": "k", "sessionKey": "agent:lost:x"}, drover.ErrInvalid, `no runtime is named "nowhere"`},
		{"agent", obj{"message": "hi", "idempotencyKey": "exec:" + command}, drover.ErrInvalid, "exec:"},
		{"agent", obj{"message": "hi", "idempotencyKey": b.task(command).ID}, drover.ErrConflict, "another task"},
		{"agent.wait", obj{"runId": "k"}, drover.ErrNotFound, `no run "k"`},
		{"sessions.patch", obj{"key": "a", "model": "not a model"}, drover.ErrInvalid, "invalid model: not a model"},
		{"sessions.patch", obj{"key": "a", "model": "--flag"}, drover.ErrInvalid, "invalid model: --flag"},
		{"sessions.patch", obj{"key": "a", "model": "huge"}, drover.ErrInvalid, "model not allowed: huge"},
		{"sessions.patch", obj{"key": "child", "spawnedBy": "other"}, drover.ErrConflict, "cannot be changed"},
		{"sessions.patch", obj{"key": "parent", "spawnedBy": "child"}, drover.ErrInvalid, "its own ancestor"},
		{"sessions.delete", obj{"key": " "}, drover.ErrInvalid, "key"},
		{"chat.abort", obj{"sessionKey": ""}, drover.ErrInvalid, "sessionKey"},
		{"exec.approval.resolve", obj{"id": "x", "decision": "deny"}, drover.ErrNotFound, "no approval"},
		{"exec.approval.resolve", obj{"id": "x", "decision": "maybe"}, drover.ErrInvalid, "allow-once"},
	} {
		if err := b.ask(b.op, tt.operation, tt.arguments, nil); !errors.Is(err, tt.code) || !strings.Contains(err.Error(), tt.message) {
			t.Errorf("%s %.100v gave %v, want %v with %q", tt.operation, tt.arguments, err, tt.code, tt.message)
		}
	}
	var answer json.RawMessage
	for operation, want := range map[string]string{
		"chat.abort":      `{"ok":true,"aborted":false,"runIds":[]}`,
		"chat.history":    `{"sessionKey":"agent:main:a","messages":[]}`,
		"sessions.delete": `{"ok":true,"key":"agent:main:a","deleted":false}`,
	} {
		must(t, b.ask(b.op, operation, obj{"sessionKey": "a"}, &answer))
		equal(t, operation+" of no session", string(answer), want)
	}
	equal(t, "the default model", b.say("a", "@@model"), "small")
	for model, want := range map[string]string{"large": "large", "default": "small"} {
		must(t, b.call("sessions.patch", obj{"key": "a", "model": model}, nil))
		equal(t, "the model "+model, b.say("a", "@@model"), want)
	}
}

func TestHostedSessionsAreListedAndScoped(t *testing.T) {
	b := newBox(t).hostFake("")
	listed := func(client *drover.Client, filter obj) string {
		var list struct {
			Count    int
			Sessions []drover.Session
		}
		must(t, b.ask(client, "sessions.list", filter, &list))
		text := fmt.Sprint(list.Count)
		for _, s := range list.Sessions {
			text += " " + s.Key + map[bool]string{true: "(busy)"}[s.Busy]
		}
		return text
	}
	must(t, b.call("sessions.patch", obj{"key": " Agent:Build Bot:Old ", "label": " nightly ", "spawnedBy": "boss"}, nil))
	id := b.send("mine", askColour)
	question := b.openQuestion()
	equal(t, "all", listed(b.op, obj{}), "2 agent:main:mine(busy) agent:build-bot:old")
	for _, filter := range []obj{{"agentId": "Build Bot"}, {"label": "nightly"}, {"spawnedBy": "boss"}} {
		equal(t, fmt.Sprint(filter), listed(b.op, filter), "1 agent:build-bot:old")
	}
	equal(t, "the first", listed(b.op, obj{"limit": 1, "activeMinutes": 5}), "1 agent:main:mine(busy)")

	for stranger, sees := range map[string]string{"agent:build-bot:x": "1 agent:build-bot:old", "agent:main:subagent:1": "0"} {
		client := b.as(stranger)
		equal(t, "the list of "+stranger, listed(client, obj{}), sees)
		for _, operation := range []string{"chat.abort", "chat.history", "sessions.patch", "sessions.delete"} {
			equal(t, operation+" is denied", errors.Is(b.ask(client, operation, obj{"sessionKey": "agent:main:mine"}, nil), drover.ErrDenied), true)
		}
		_, err := client.SendPrompt(b.ctx(), drover.Prompt{SessionKey: "agent:main:mine", Text: "hi"})
		equal(t, "sending is denied", errors.Is(err, drover.ErrDenied), true)
		_, err = client.WaitRun(b.ctx(), id, 0)
		equal(t, "the run is not found", errors.Is(err, drover.ErrNotFound), true)
		for _, err := range client.FollowRun(b.ctx(), id) {
			equal(t, "its stream is not found", errors.Is(err, drover.ErrNotFound), true)
		}
		waiting, err := client.Approvals(b.ctx())
		must(t, err)
		equal(t, "its approvals", len(waiting), 0)
	}
	_, err := b.as("agent:build-bot:x").SendPrompt(b.ctx(), drover.Prompt{RunID: id, Text: "hi"})
	equal(t, "another agent's key is a conflict", errors.Is(err, drover.ErrConflict), true)
	equal(t, "only the operator decides", errors.Is(b.as("mine").ResolveApproval(b.ctx(), question.ID, drover.Deny, nil), drover.ErrDenied), true)
	run, err := b.as("agent:main:sibling").WaitRun(b.ctx(), id, 0)
	must(t, err)
	equal(t, "a wait that ends first", run.Status, drover.RunUnfinished)
	equal(t, "the task after all that", b.taskOfRun(id).Status, drover.TaskRunning)
}

func TestHostedRunsKeepTheirOrderAndRunOnce(t *testing.T) {
	b := newBox(t).hostFake("")
	pause, reached, resume := b.pause()
	b.send("main", pause)
	reached()
	sendAll := func() {
		for _, key := range []string{"a", "b", "c", "d"} {
			equal(t, "the run's id", b.send("main", fakemodel.Bash("echo "+key+" >>runs"), obj{"idempotencyKey": key}), key)
		}
	}
	sendAll()
	ids, err := b.op.AbortRuns(b.ctx(), "main", "b")
	must(t, err)
	equal(t, "the aborted runs", spaced(ids...), "b")
	b.crash()
	sendAll()
	resume()
	b.reply("d")
	b.crash()
	sendAll()
	b.say("main", "last")
	equal(t, "the runs", b.read("runs"), "a\nc\nd\n")
	equal(t, "the aborted task", b.taskOfRun("b").Status, drover.TaskCancelled)
}

func TestHostedLanesBoundTurnsAcrossSessions(t *testing.T) {
	b := newBox(t).hostFake(`agents: {defaults: {maxConcurrent: 1}}`)
	pause, reached, resume := b.pause()
	b.send("first", pause+fakemodel.Bash("echo first >>runs"))
	reached()
	var ids []string
	for _, name := range []string{"a", "b", "c"} {
		ids = append(ids, b.send(name, fakemodel.Bash("echo "+name+" >>runs")))
	}
	b.crash()
	// A client's wait in the name of a session neither frees that one's seat nor loses it its place.
	for _, session := range []string{"first", "a"} {
		must(t, b.ask(b.as(session), "agent.wait", obj{"runId": ids[0], "timeoutMs": 50}, nil))
	}
	equal(t, "a turn in another lane", b.say("aside", "@@say through", obj{"lane": "cron"}), "through")
	equal(t, "a task in the full lane", b.taskOfRun(ids[2]).Status, drover.TaskQueued)
	resume()
	run, err := b.as("c").WaitRun(b.ctx(), ids[2], patience)
	must(t, err)
	equal(t, "the last run", run.Status, drover.RunOK)
	equal(t, "the order", b.read("runs"), "first\na\nb\nc\n")

	nested := fmt.Sprintf(`%[1]s call agent '{"sessionKey":"inner","message":"@@say inside","idempotencyKey":"in"}' --home %[2]s >/dev/null
%[1]s call agent.wait '{"runId":"in"}' --home %[2]s`, b.binary, b.home)
	contains(t, b.say("outer", fakemodel.Bash(nested)), "inside")
}

func TestHostedRunsAreTasksAndEvents(t *testing.T) {
	b := newBox(t).hostFake("")
	next, _ := b.follow(b.op, 0)
	id := b.send("main", "private words\n"+askColour, obj{"label": " colours "})
	question := b.openQuestion()
	busy := b.suspension("prepare", obj{"requestId": "a"})
	equal(t, "the suspension", fmt.Sprint(busy.Status, " ", busy.ActiveCount), "busy 1")
	must(t, b.op.ResolveApproval(b.ctx(), question.ID, drover.Deny, nil))
	b.reply(id)

	var seen []string
	for len(seen) < 8 {
		switch event := next(); {
		case event.Run != nil:
			seen = append(seen, "run "+string(event.Run.Status))
		case event.Task != nil:
			seen = append(seen, "task "+string(event.Task.Status))
		case event.Approval != nil:
			seen = append(seen, "approval "+string(event.Approval.Decision))
		}
	}
	equal(t, "the events", strings.Join(seen, ","), "task queued,run accepted,task running,run running,approval ,approval deny,task succeeded,run ok")
	task := b.taskOfRun(id)
	equal(t, "the task", spaced(task.RunID, task.Label, task.OwnerKey, task.Kind), spaced(id, "colours", "agent:main:main", "agent"))
	equal(t, "its usage", task.Detail.Usage.OutputTokens, 20)
	omits(t, fmt.Sprintf("%+v", task), "private words")

	equal(t, "the suspension with an idle agent", b.suspension("prepare", obj{"requestId": "a"}).Status, "ready")
	contains(t, fmt.Sprint(b.call("agent", obj{"message": "hi", "idempotencyKey": "k"}, nil)), "suspen")
}

func TestHostedAbortLeavesNothingRunning(t *testing.T) {
	onBothCLIs(t, "", func(t *testing.T, b *hostedBox) {
		needSubreaper(t)
		b.say("main", "the word is plover")
		id := b.send("main", "@@say so far\n"+fakemodel.Bash("(setsid sh -c 'echo $$ >escaped; exec sleep 600' >/dev/null 2>&1 &); sleep 600"))
		escaped, cli, queued := b.pidIn("escaped"), b.cliOf("main"), b.send("main", fakemodel.Bash("echo x >runs"))
		ids, err := b.op.AbortRuns(b.ctx(), "main", "")
		must(t, err)
		equal(t, "the aborted runs", spaced(ids...), spaced(queued, id))
		equal(t, "something lives", escaped.Alive() || cli.process.Alive(), false)
		run := b.outcome(id)
		equal(t, "the run", fmt.Sprint(run.Status, ", ", run.Error, ", ", run.Reply, ", ", run.Partial), "error, Cancelled by operator, so far, true")

		id = b.send("main", fakemodel.Use("mcp__drover__exec", obj{"command": "echo $$ >foreground; sleep 600", "yieldMs": 120_000}))
		foreground := b.pidIn("foreground")
		must(t, b.call("tasks.cancel", obj{"taskId": b.taskOfRun(id).ID}, nil))
		equal(t, "the task", b.taskOfRun(id).Status, drover.TaskCancelled)
		awaitGone(t, foreground)
		equal(t, "whether it remembers", b.say("main", "@@recall plover"), "yes")
		equal(t, "the queued run's work", b.read("runs"), "")
	})
}

func TestHostedDeleteStopsTheWorkAndForgets(t *testing.T) {
	b := newBox(t).hostFake("")
	earlier := b.send("main", "the word is plover\n"+fakemodel.Use("mcp__drover__exec", obj{"command": "echo $$ >pid; sleep 600", "background": true}))
	b.reply(earlier)
	asking, queued := b.send("main", askColour), b.send("main", "queued")
	b.openQuestion()
	command, cli := b.pidIn("pid"), b.cliOf("main")
	must(t, b.op.DeleteSession(b.ctx(), "main"))

	equal(t, "something lives", command.Alive() || cli.process.Alive(), false)
	contains(t, b.failureOf(asking), "deleted")
	contains(t, b.failureOf(queued), "deleted")
	equal(t, "the earlier reply", b.outcome(earlier).Reply, "")
	equal(t, "the transcript", b.transcriptOf("main"), "")
	equal(t, "the approvals", b.cli("approvals").stdout, "")
	contains(t, b.cli("sessions", "--json").stdout, `"count": 0`)
	equal(t, "whether a new session of that name remembers", b.say("main", "@@recall plover"), "no")
}

func TestHostedIdleProcessesAreBounded(t *testing.T) {
	const bound = 8
	b := newBox(t).hostFake("")
	for i := range bound + 2 {
		b.say(fmt.Sprint("s", i), "the word is plover")
	}
	eventually(t, "the oldest to be closed", func() bool { return len(b.warmCLIs()) == bound })
	equal(t, "the oldest is warm", b.warmCLIs()["agent:main:s0"], warmCLI{})
	b.crash()
	equal(t, "whether it remembers", b.say("s0", "@@recall plover"), "yes")
	eventually(t, "the bound to hold after a restart", func() bool { return len(b.warmCLIs()) == bound && len(b.folders()) == bound })
}

func TestHostedLongLinesPassAndLeaveTheSpool(t *testing.T) {
	testenv.Slow(t, "its inputs are large")
	const size = 20 << 20
	b := newBox(t).hostFake("")
	b.configureRuntime(`args: ["--no-session-persistence"]`, "")
	shown := b.cli("agent", "--session", "main", fmt.Sprint("@@big ", size))
	equal(t, "the reply is whole", shown.stdout == strings.Repeat("x", size)+"\n", true)
	messages, err := b.op.SessionHistory(b.ctx(), "main", 1)
	must(t, err)
	equal(t, "the transcript's copy", fmt.Sprint(len(messages[0].Text), messages[0].Truncated), fmt.Sprint(1<<20, true))

	equal(t, "the next reply", b.say("main", "@@say plover"), "plover")
	stream := jobdir.StreamDir(b.dir().Job(b.cliOf("main").job))
	eventually(t, "what was read to go", func() bool { return bytesUnder(stream) <= 8<<20 && len(filesWith(stream, "plover")) == 0 })
	_, err = os.Stat(stream)
	must(t, err)
}
