package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/drover/drover"
)

// These tests start real processes of the release, and then have them work with the binary under test.

// answer returns what the box's command line prints for an operation, less its text, whose wording is no promise.
func (b *box) answer(operation string, arguments obj) obj {
	b.t.Helper()
	var result obj
	must(b.t, b.call(operation, arguments, &result))
	delete(result, "text")
	return result
}

func (b *ledgerBox) hasNoComplaints() {
	b.t.Helper()
	status, err := b.op.Status(b.ctx())
	must(b.t, err)
	equal(b.t, "the daemon's warnings", spaced(status.Warnings...), "")
	omits(b.t, b.daemonLog(), "ERROR")
}

func TestUpgradeKeepsAHome(t *testing.T) {
	const chat, asker = "agent:main:chat", "agent:asker:main"
	b := newBox(t).installRelease().hostFake(`agents: {entries: {asker: {tools: {exec: {ask: "always"}}}}}`)
	failed := b.leaveNotice("echo no rule; exit 2")
	schedule := b.schedule(nextWeek, drover.Payload{Command: "echo scheduled | tee -a runs"})
	b.say(chat, "the password is heron")
	b.spawn(asker, "echo allowed | tee -a runs")
	approval := b.asked()

	questions := []recordedAnswer{
		{Operation: "tasks.get", Arguments: obj{"id": "exec:" + failed}},
		{Operation: "tasks.list", Arguments: obj{"status": "succeeded"}},
		{Operation: "process", Arguments: obj{"action": "log", "sessionId": failed}},
		{Operation: "inbox.list", Arguments: obj{"all": true}},
		{Operation: "cron.list", Arguments: obj{}},
		{Operation: "exec.approval.list", Arguments: obj{}},
		{Operation: "chat.history", Arguments: obj{"sessionKey": chat}},
	}
	for i, question := range questions {
		questions[i].Result = b.answer(question.Operation, question.Arguments)
	}
	b.upgrade()
	for _, question := range questions {
		hasAll(t, question.Operation, b.answer(question.Operation, question.Arguments), question.Result)
	}

	contains(t, b.news(), failed, "no rule")
	b.resolve(approval.ID, drover.AllowOnce)
	contains(t, b.news(), "allowed")
	b.retime(schedule)
	contains(t, b.news(), "scheduled")
	equal(t, "what ran", b.read("runs"), "allowed\nscheduled\n")
	equal(t, "whether the hosted agent remembers", b.say(chat, "@@recall heron"), "yes")
	b.hasNoComplaints()
}

func TestUpgradeKeepsAgentsAtWork(t *testing.T) {
	b := newBox(t).installRelease().hostFake("")
	pause, reached, resume := b.pause()
	turn := b.send("agent:main:chat", pause+useDrover("exec", obj{"command": "echo turn | tee -a runs"}))
	reached()
	hold, release := b.hold()
	child := b.mcp().spawn(inBackground(hold+"; echo child | tee -a runs") + "@@later say built\n@@say started")
	b.awaitHolding(child.RunID)

	b.upgrade()
	resume()
	contains(t, b.reply(turn), "RESULT: turn")
	b.awaitHolding(child.RunID)
	release()
	contains(t, b.announcementOf(child.RunID).Text, "completed", "built")
	equal(t, "what ran", b.read("runs"), "turn\nchild\n")
	b.hasNoComplaints()
}

func TestUpgradeKeepsCommandsRunning(t *testing.T) {
	b := newBox(t).installRelease().withLedger()
	older := b.mcp()
	piped := older.start(`echo before; read -r line; echo "got $line"; exit 3`)
	older.expect(piped, "before\n")
	terminal := older.start(`echo before; read -r line; echo "got $line $(stty size)"`, onPty)
	older.expect(terminal, "before\n")
	doomed := older.start("echo $$ >doomed; exec sleep 600")
	doomedProcess := b.pidIn("doomed")
	hold, release := b.hold()
	unread := older.start(hold + "; echo unread; exit 4")

	foreground := b.command("exec", `echo $$ >foreground; echo before; read -r line; echo "got $line"; exit 5`)
	var stdout, stderr strings.Builder
	foreground.Stdout = &stdout
	foreground.Stderr = &stderr
	stdin, err := foreground.StdinPipe()
	must(t, err)
	must(t, foreground.Start())
	b.pidIn("foreground")

	b.upgrade()
	newer := b.mcp()
	newer.process("write", piped, obj{"data": "bytes\n"})
	ended := newer.finish(piped)
	equal(t, "the piped command's output", ended.Aggregated, "before\ngot bytes\n")
	equal(t, "its code", ended.code(), 3)
	omits(t, ended.Output, "before") // the old daemon had handed that out

	newer.process("resize", terminal, obj{"cols": 90, "rows": 20})
	newer.process("submit", terminal, obj{"data": "keys"})
	equal(t, "the terminal's output", newer.finish(terminal).Aggregated, "before\nkeys\ngot keys 20 90\n")

	equal(t, "the killed command", newer.process("kill", doomed).Status, drover.Killed)
	equal(t, "its task", b.task(doomed).Status, drover.TaskCancelled)
	awaitGone(t, doomedProcess)

	_, err = io.WriteString(stdin, "input\n")
	must(t, err)
	_ = foreground.Wait() // its exit code is checked below
	got := ran{stdout.String(), stderr.String(), foreground.ProcessState.ExitCode()}
	equal(t, "drover exec", got, ran{"before\ngot input\n", "", 5})

	b.awaitEmptyInbox()
	release()
	equal(t, "the unread command's task", b.ended(unread).Status, drover.TaskFailed)
	contains(t, b.news(), unread, "code 4", "unread")
	b.hasNoComplaints()
}

func TestUpgradeKeepsAnOldMCPServerWorking(t *testing.T) {
	b := newBox(t).installRelease().hostFake("")
	older := b.mcp()
	hold, release := b.hold()
	line := "echo $$ >pid; echo x >>runs; " + hold + "; echo done"
	call := older.begin("exec", obj{"command": line, "yieldMs": 120_000})
	b.pidIn("pid")

	b.upgrade()
	release()
	equal(t, "the call in flight", older.result(call).Aggregated, "done\n")
	equal(t, "its runs", b.read("runs"), "x\n")
	contains(t, string(older.reply(older.send("tools/list", obj{})).Result), `"exec"`, `"process"`, `"sessions_spawn"`)
	older.exec("true", obj{"workdir": "missing"}).isRefusal(t, "does not exist")

	id := older.start(`read -r line; echo "got $line"; exit 3`)
	equal(t, "its row", older.listed()[id].Status, drover.Running)
	must(t, b.ask(b.op, "process", obj{"action": "write", "sessionId": id, "data": "it\n"}, nil))
	b.ended(id)
	told := older.exec("true")
	equal(t, "the notices", about(told.Notices), id)
	contains(t, told.Text, "code 3", "got it")
	b.awaitEmptyInbox() // so the new daemon has understood the old receipt

	equal(t, "a sub-agent's reply", older.spawn("@@say hello", awaited).Reply, "hello")
	var schedule drover.Schedule
	added := older.tool("cron", obj{"action": "add", "at": "7d", "text": "stand up"})
	must(t, json.Unmarshal(added.Details, &schedule))
	equal(t, "a schedule's owner", schedule.SessionKey, testSession)

	// The old server starts a daemon of its own version, which must be able to use the upgraded home.
	b.stopDaemon()
	contains(t, older.tool("cron", obj{"action": "list"}).Text, schedule.ID)
	between := older.start("read -r line; exit 4")
	b.upgrade()
	older.process("write", between, obj{"data": "\n"})
	equal(t, "the task of that daemon's command", b.ended(between).Status, drover.TaskFailed)
	b.hasNoComplaints()
}

// TestUpgradeOfOneFleetNode upgrades one side while it has work, and then asks for more work across the two versions.
func TestUpgradeOfOneFleetNode(t *testing.T) {
	t.Parallel()
	for _, upgraded := range []string{"requester", "worker"} {
		t.Run(upgraded, func(t *testing.T) {
			t.Parallel()
			f := &fleet{t: t, server: startNATS(t, "")}
			worker := f.node(anotherBox(t).installRelease(), "big", "serve: true, maxRunning: 1").join()
			requester := f.node(anotherBox(t).installRelease(), "laptop", "").join()
			hold, release := worker.hold()
			running := requester.send("big", "echo running >>runs; "+hold+"; echo first; exit 2")
			requester.awaitTask(running, drover.TaskRunning)
			queued := requester.send("big", "echo queued >>runs; echo second")
			equal(t, "the second task", requester.task(queued).Status, drover.TaskQueued)

			nodes := map[string]*node{"requester": requester, "worker": worker}
			nodes[upgraded].upgrade()
			nodes[upgraded].join()
			release()
			requester.awaitTask(running, drover.TaskFailed)
			requester.awaitTask(queued, drover.TaskSucceeded)
			equal(t, "what ran", worker.read("runs"), "running\nqueued\n")
			equal(t, "the logs", requester.logOf(running)+requester.logOf(queued), "first\nsecond\n")
			notices := requester.inbox()
			equal(t, "the number of notices", len(notices), 2)
			contains(t, about(notices), running, queued)

			checkRemoteCommands(requester, worker)
		})
	}
}

// checkRemoteCommands uses exec, process and `drover exec --node`, one command at a time.
func checkRemoteCommands(requester, worker *node) {
	t := requester.t
	m := requester.mcp()
	input := obj{"env": obj{"SENT": "yes"}, "stdin": "fed\n"}
	r := m.exec(`echo "$SENT"; cat; exit 3`, on(worker.name), toItsEnd, input)
	equal(t, "the result of exec", fmt.Sprintf("%s %d %s", r.Node, r.code(), r.Aggregated), worker.name+" 3 yes\nfed\n")
	m.exec("true", on(worker.name), toItsEnd, obj{"workdir": "missing"}).isRefusal(t, "does not exist")

	const echoLines = `echo $$ >pid; echo ready; while read -r line; do echo "got $line $(stty size)"; done`
	id := m.exec(echoLines, on(worker.name), onPty, toItsEnd, obj{"until": "ready"}).ID
	process := worker.pidIn("pid")
	m.process("resize", id, obj{"cols": 90, "rows": 20})
	answered := m.process("submit", id, patiently, obj{"data": "one", "until": "got one.*\n"})
	contains(t, answered.Output, "got one 20 90")
	equal(t, "a second poll", m.process("poll", id).Output, "")
	contains(t, m.process("screen", id).Text, "got one")
	contains(t, m.process("log", id).Output, "ready", "got one")
	equal(t, "its row's node", m.listed()[id].Node, worker.name)
	equal(t, "its status after kill", m.process("kill", id).Status, drover.Killed)
	equal(t, "its task", requester.task(id).Status, drover.TaskCancelled)
	awaitGone(t, process)

	run := requester.command("exec", "--node", worker.name, "tr a-z A-Z; exit 5")
	run.Stdin = strings.NewReader("piped")
	piped := requester.run(run) // with an old worker, its stderr says that the two streams come as one
	equal(t, "the output of drover exec --node", piped.stdout, "PIPED")
	equal(t, "its code", piped.code, 5)

	id = requester.send(worker.name, "echo $$ >last; exec sleep 600")
	process = worker.pidIn("last")
	requester.awaitTask(id, drover.TaskRunning)
	equal(t, "the code of stop --kill", requester.cli("stop", "--kill").code, 0)
	equal(t, "whether its command lives", process.Alive(), false)
}
