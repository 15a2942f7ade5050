package e2e

import (
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/sys/crashpoint"
	"github.com/drover/drover/internal/sys/proctree"
)

// hosting gives a node the fake CLI.
func (n *node) hosting() *hostedBox { return n.hostFake(n.settings("")) }

func TestFleetSpawnsOnAnotherNode(t *testing.T) {
	f := newFleet(t)
	big := f.worker("big", `labels: {os: "linux"}`).hosting()
	m := f.laptop.mcp() // which has no runtime of its own
	child := m.spawn(useDrover("exec", obj{"command": "pwd"}), on("os=linux"), awaited, obj{"label": "far"})
	equal(t, "the status", child.Status, drover.RunOK)
	contains(t, child.Reply, big.work)
	equal(t, "it has a cost", child.Usage.OutputTokens > 0, true)
	task, err := f.laptop.op.Task(f.laptop.ctx(), child.RunID)
	must(t, err)
	equal(t, "its task", spaced(task.Runtime, task.Node, task.OwnerKey), "subagent big "+testSession)

	again := m.spawned(m.tool("sessions_send", obj{"sessionKey": child.SessionKey, "message": "@@recall pwd"}, awaited))
	equal(t, "it remembers", again.Reply, "yes")
	contains(t, m.tool("sessions_history", obj{"sessionKey": child.SessionKey}).Text, big.work, "[assistant] yes")

	long := m.spawn("@@big 1500000", on("big"), awaited)
	run, err := f.laptop.op.WaitRun(f.laptop.ctx(), long.RunID, 0)
	must(t, err)
	equal(t, "a reply above the message limit", len(run.Reply), 1_500_000)

	contains(t, m.spawn("@@say x", on("big"), awaited, obj{"runtime": "none"}).Error, "on node big", "none")
	m.tool("sessions_spawn", obj{"task": "x"}, on("bog")).isRefusal(t, "no node")
	f.laptop.awaitEmptyInbox()
	big.awaitEmptyInbox()
}

func TestFleetSubagentsQueueCancelAndSurviveKills(t *testing.T) {
	f := newFleet(t)
	big := f.worker("big", "maxRunning: 1").hosting()
	laptop, m := &hostedBox{ledgerBox: f.laptop.ledgerBox}, f.laptop.mcp()
	script, reached, resume := big.pause()
	first := m.spawn(script+"@@say first", on("big"), obj{"label": "first"})
	reached()
	second, dropped := m.spawn("@@say second", on("*"), obj{"label": "second"}), m.spawn("@@say never", on("big"), obj{"label": "dropped"})
	equal(t, "a queued task", laptop.taskOfRun(second.RunID).Status, drover.TaskQueued)
	equal(t, "the cancel", m.runsIn(m.tool("subagents", obj{"action": "cancel", "runIds": dropped.RunID})), "dropped:error:")
	laptop.awaitEmptyInbox()

	f.server.kill()
	big.crash()
	laptop.crash()
	resume()
	big.daemon()
	f.server.start()
	equal(t, "the replies", laptop.reply(first.RunID)+" "+laptop.reply(second.RunID), "first second")
	equal(t, "the notices", len(laptop.inbox()), 2)
	page, err := big.op.Tasks(big.ctx(), drover.TaskFilter{})
	must(t, err)
	equal(t, "the runs on the worker", len(page.Tasks), 2)

	script, reached, _ = big.pause()
	stopped := m.spawn(script, on("big"))
	reached()
	m.tool("subagents", obj{"action": "cancel", "runIds": stopped.RunID})
	equal(t, "a cancelled task", laptop.taskOfRun(stopped.RunID).Status, drover.TaskCancelled)
	equal(t, "the worker's load", f.laptop.sees("big").Running, 0)
}

func TestFleetCommandsBelongToTheSubagentThatAsked(t *testing.T) {
	f := newFleet(t)
	big, laptop := f.worker("big", ""), f.laptop.hosting()
	m := laptop.mcp()
	hold, release := big.hold()
	child := m.spawn(useDrover("exec", obj{"command": hold + "; echo far-away", "node": "big", "background": true}) + "@@say started\n@@later prompt")
	laptop.awaitHolding(child.RunID)
	release()
	contains(t, laptop.reply(child.RunID), "far-away")

	server := useDrover("exec", obj{"command": "echo up; exec sleep 600", "node": "big", "until": "up", "yieldMs": patience.Milliseconds()})
	equal(t, "one that leaves a service", m.spawn(server+"@@say served", awaited).Reply, "served")

	child = m.spawn(useDrover("exec", obj{"command": "echo $$ >pid; exec sleep 600", "node": "big", "background": true}) + "@@say started")
	process := big.pidIn("pid")
	laptop.awaitHolding(child.RunID)
	equal(t, "the cancel", strings.Contains(m.tool("subagents", obj{"action": "cancel", "runIds": child.RunID}).Text, "cancelled"), true)
	equal(t, "its command lives", process.Alive(), false)
}

func TestFleetCancelReachesASubagentWhoseWorkerCrashedAsItStarted(t *testing.T) {
	f := newFleet(t)
	big, m := f.worker("big", "").hosting(), f.laptop.mcp()
	script, _, _ := big.pause()
	crashed := big.crashAt(crashpoint.GuestJobSubmitted)
	watchdog, err := proctree.Ancestors(big.daemon().PID)
	must(t, err)
	killNow(t, watchdog[0]) // so that it stays down
	child := m.spawn(script, on("big"))
	crashed()
	m.tool("subagents", obj{"action": "cancel", "runIds": child.RunID})
	eventually(t, "the worker to cancel its run", func() bool {
		page, err := big.op.Tasks(big.ctx(), drover.TaskFilter{})
		must(t, err)
		return len(page.Tasks) == 1 && page.Tasks[0].Status == drover.TaskCancelled
	})
}
