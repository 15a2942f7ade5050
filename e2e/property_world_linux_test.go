package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover"
)

// world is the property test's three daemons, and its model of the work that they have.
type world struct {
	*hostedBox // the requester's
	fleet      *fleet
	requester  *node
	idleWorker *node
	// busyWorker has no room until freeBusyWorker is called, so what is sent to it waits in the queue.
	busyWorker     *node
	freeBusyWorker func()

	random *rand.Rand
	steps  []string
	// owners are the sessions that start work. ownersMade counts them along with the deleted ones.
	owners     []string
	ownersMade int
	work       []*work
	// heard counts, by task id, the notices that owners have read and acknowledged.
	heard map[string]int
	// firstEvent is the id from which checkHistory reads.
	firstEvent int64
}

// bystander is a session that owns no work.
const bystander = "agent:main:bystander"

// work is the model of one piece of work.
type work struct {
	name  string
	kind  *workKind
	owner string
	code  int // what its command exits with

	runID   string // of its task
	release func() // waits until it is at work, and lets it end

	awaitsApproval bool
	// ending is the status that its task must have, or empty while it must be live.
	ending drover.TaskStatus
	// isDueNotice is false if its owner stopped it or is gone. Even then, it may give one notice at most.
	isDueNotice bool
	// hasLostOwner says that its owner was deleted, perhaps with the notice unread.
	hasLostOwner bool
	// isKnownGone says that its processes have been looked for since its end.
	isKnownGone bool
}

func (piece *work) String() string {
	return fmt.Sprintf("%s (%s, of %s)", piece.name, piece.kind.name, piece.owner)
}

func (piece *work) stopped(bySomebodyElse bool) {
	piece.ending = drover.TaskCancelled
	piece.isDueNotice = bySomebodyElse
}

// workKind is one way to start work. A new kind of work needs only an entry in workKinds.
type workKind struct {
	name string
	// start sets the work's runID and release.
	start    func(*world, *work)
	asks     bool // it waits for an approval
	isQueued bool // it waits for the busy worker
	isAgent  bool // it is a run, and so has no id for `process`
	// hasNoCommand says that it does not run workScript.
	hasNoCommand bool
}

var workKinds = []*workKind{
	{name: "local", start: startCommandOn("")},
	{name: "awaiting approval", start: startCommandOn(""), asks: true},
	{name: "remote", start: startCommandOn("idle")},
	{name: "queued", start: startCommandOn("busy"), isQueued: true},
	{name: "scheduled", start: startScheduled},
	{name: "scheduled, awaiting approval", start: startScheduled, asks: true},
	{name: "sub-agent in a turn", start: startPausedAgent, isAgent: true, hasNoCommand: true},
	{name: "sub-agent with a command", start: startAgentWithCommand, isAgent: true},
}

// workScript takes a name and an exit code. It notes each of its runs, and has a child that waits to be released.
const workScript = `#!/bin/sh
cd "${0%/*}"
echo $$ >>"$1.runs"
cat "$PWD/$1.gate"
echo "$1 is done"
exit "$2"
`

// commandOf returns the shell text of a piece of work, and sets its release. Only "listed" is on the allowlist.
func (w *world) commandOf(piece *work) string {
	_, piece.release = w.barrier(piece.name + ".gate")
	script := "listed"
	if piece.kind.asks {
		script = "unlisted"
	}
	return fmt.Sprintf("%s %s %d", filepath.Join(w.box.work, script), piece.name, piece.code)
}

func startCommandOn(node string) func(*world, *work) {
	return func(w *world, piece *work) {
		command := drover.Command{Line: w.commandOf(piece), Node: node}
		started, err := w.as(piece.owner).Exec(w.ctx(), command, drover.ExecOptions{Background: true})
		must(w.t, err)
		piece.runID = "exec:" + started.ID
	}
}

func startScheduled(w *world, piece *work) {
	owner := w.as(piece.owner)
	schedule, err := owner.AddSchedule(w.ctx(), drover.ScheduleSpec{
		Name:    piece.name,
		Timing:  drover.Timing{EveryMs: (24 * time.Hour).Milliseconds()},
		Payload: drover.Payload{Command: w.commandOf(piece)},
	})
	must(w.t, err)
	piece.runID, err = owner.RunSchedule(w.ctx(), schedule.ID)
	must(w.t, err)
}

func startPausedAgent(w *world, piece *work) {
	pause, reached, resume := w.pause()
	piece.release = func() {
		reached()
		resume()
	}
	w.spawnAgent(piece, pause+"@@say done")
}

func startAgentWithCommand(w *world, piece *work) {
	w.spawnAgent(piece, inBackground(w.commandOf(piece))+"@@later say done\n@@say started")
}

func (w *world) spawnAgent(piece *work, script string) {
	child, err := w.as(piece.owner).Spawn(w.ctx(), drover.Assignment{Task: script, Label: piece.name})
	must(w.t, err)
	if child.Status != drover.RunAccepted {
		w.t.Fatalf("the sub-agent was not accepted: %+v", child)
	}
	piece.runID = child.RunID
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		hostedBox: newBox(t).hostFake(""),
		fleet:     &fleet{t: t, server: startNATS(t, "")},
		random:    rand.New(rand.NewPCG(seed, 0)),
		heard:     map[string]int{},
	}
	w.idleWorker = w.fleet.worker("idle", "maxRunning: 100")
	w.busyWorker = w.fleet.worker("busy", "maxRunning: 1")
	w.occupyBusyWorker()

	w.write("listed", workScript)
	w.write("unlisted", workScript)
	w.requester = w.fleet.node(w.box, "laptop", "")
	w.reconfigure(w.requester.settings(fmt.Sprintf(`
		tools: {exec: {security: "allowlist", ask: "on-miss", allowlist: ["true", %q]}},
		agents: {defaults: {subagents: {maxConcurrent: 20}}}`, filepath.Join(w.box.work, "listed"))))
	w.requester.join()

	w.owners = []string{w.newOwner(), w.newOwner()}
	w.firstEvent = w.markHistory()
	return w
}

// newOwner returns a new session's key. Every other owner is a hosted session, though one that
// never has a turn, so that its notices wake nothing and wait for hear.
func (w *world) newOwner() string {
	w.ownersMade++
	key := fmt.Sprint("agent:main:owner-", w.ownersMade)
	if w.ownersMade%2 == 0 {
		must(w.t, w.ask(w.as(key), "sessions.patch", obj{"key": key}, nil))
	}
	return key
}

// occupyBusyWorker has that worker fill its one place itself, where no stop of the requester's reaches.
func (w *world) occupyBusyWorker() {
	hold, release := w.busyWorker.hold()
	id := w.busyWorker.send("busy", hold)
	w.busyWorker.awaitTask(id, drover.TaskRunning)
	w.freeBusyWorker = release
}

func (w *world) step(format string, arguments ...any) {
	at := time.Now().Format("15:04:05.000") // to find the step in the daemons' logs
	w.steps = append(w.steps, fmt.Sprintf("%4d. %s %s", len(w.steps)+1, at, fmt.Sprintf(format, arguments...)))
}

func (w *world) live() []*work {
	return slices.DeleteFunc(slices.Clone(w.work), func(piece *work) bool { return piece.ending != "" })
}

// pickLive returns nil if no live work fits.
func (w *world) pickLive(fits func(*work) bool) *work {
	return pick(w.random, slices.DeleteFunc(w.live(), func(piece *work) bool { return !fits(piece) }))
}

func (w *world) taskOf(piece *work) *drover.Task { return w.taskOfRun(piece.runID) }

// runs counts the marks that its command has left.
func (w *world) runs(piece *work) int { return len(strings.Fields(w.read(piece.name + ".runs"))) }

func (piece *work) isIn(command string) bool { return strings.Contains(command, " "+piece.name+" ") }

// rowOf waits until a command is in its owner's list. A schedule starts its command only after it has answered.
func (w *world) rowOf(piece *work) (row drover.Job) {
	eventually(w.t, piece.name+" to be listed", func() bool {
		list, err := w.as(piece.owner).List(w.ctx(), 0)
		must(w.t, err)
		i := slices.IndexFunc(list.Jobs, func(job drover.Job) bool { return piece.isIn(job.Command) })
		if i >= 0 {
			row = list.Jobs[i]
		}
		return i >= 0
	})
	return row
}

func (w *world) approvals() []drover.Approval {
	waiting, err := w.op.Approvals(w.ctx())
	must(w.t, err)
	return waiting
}

// approvalOf waits for a command's request, and returns its id.
func (w *world) approvalOf(piece *work) (id string) {
	eventually(w.t, "the request of "+piece.name, func() bool {
		for _, approval := range w.approvals() {
			if piece.isIn(approval.Command) {
				id = approval.ID
			}
		}
		return id != ""
	})
	return id
}

func (w *world) subagentsOf(owner string) string {
	listed, err := w.as(owner).Call(w.ctx(), "subagents", []byte(`{"action": "list"}`))
	must(w.t, err)
	return string(listed)
}

// hear reads and acknowledges an owner's notices.
func (w *world) hear(owner string) {
	notices, err := w.as(owner).Notices(w.ctx(), 0)
	must(w.t, err)
	for _, notice := range notices {
		w.heard[notice.TaskID]++
		must(w.t, w.as(owner).Acknowledge(w.ctx(), notice.ID))
	}
}

// commandLines returns those of the live processes in the requester's folder, where all work runs.
func (w *world) commandLines() (lines []string) {
	for _, ids := range w.processes() {
		for _, id := range ids {
			line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", id.PID)) // one that has just ended has none
			lines = append(lines, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return lines
}
