package e2e

import (
	"testing"

	"github.com/drover/drover"
)

func TestFleetRunsTheRestOfAQueueAfterACancel(t *testing.T) {
	f := newFleet(t)
	big := f.worker("big", "maxRunning: 1")
	hold, release := big.hold()
	f.laptop.awaitTask(f.laptop.send("*", hold), drover.TaskRunning) // so the queue has its consumer
	before, cancelled, after := f.laptop.send("*", "true"), f.laptop.send("*", "touch ran"), f.laptop.send("*", "true")
	eventually(t, "three tickets", func() bool { return f.server.messages("DROVER_QUEUE") == 3 })
	f.laptop.mcp().process("kill", cancelled)
	release()
	f.laptop.awaitTask(before, drover.TaskSucceeded)
	f.laptop.awaitTask(after, drover.TaskSucceeded)
	equal(t, "the cancelled task", f.laptop.task(cancelled).Status, drover.TaskCancelled)
}

func TestFleetStopKillEndsWhatLingersOnAWorker(t *testing.T) {
	f := newFleet(t)
	big := f.worker("big", "")
	r := f.laptop.mcp().exec("sleep 600 >/dev/null 2>&1 & echo $! >pid", on("big"), toItsEnd)
	equal(t, "what lingers", len(r.Lingering), 1)
	lingering := big.pidIn("pid")
	equal(t, "what stop complains of", f.laptop.cli("stop", "--kill").stderr, "")
	awaitGone(t, lingering)
}

func TestFleetWorkCanBeReadAndStoppedUnderBrokenConfigurations(t *testing.T) {
	f := newFleet(t)
	big := f.worker("big", "")
	id := f.laptop.send("big", "echo started; echo $$ >pid; exec sleep 600")
	running := big.pidIn("pid")
	for _, n := range []*node{big, f.laptop} {
		n.configure("{fleet: {")
		n.crash()
		n.join()
	}
	m := f.laptop.mcp()
	contains(t, m.process("log", id).Text, "started")
	equal(t, "the status", m.process("kill", id).Status, drover.Killed)
	awaitGone(t, running)
}
