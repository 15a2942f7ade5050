package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/drover/drover"
)

var (
	propertySeed  = flag.Uint64("property.seed", 1, "chooses the steps of the property test")
	propertySteps = flag.Int("property.steps", 100, "how many random steps the property test takes")
)

// TestProperty takes random steps over every kind of work, and compares drover with a model of what it promises:
// each piece of work is listed and can be stopped, runs at most once, ends once, gives its owner one notice,
// and leaves nothing behind.
//
// The steps depend on the seed alone, and never on what drover answers, so a seed repeats them on any machine.
// A start does not wait for a process, so the next step may meet the work at any point of its launch.
func TestProperty(t *testing.T) {
	w := newWorld(t, *propertySeed)
	defer func() {
		if t.Failed() || testing.Verbose() {
			t.Logf("the steps of -property.seed=%d:\n%s", *propertySeed, strings.Join(w.steps, "\n"))
		}
	}()
	for len(w.steps) < *propertySteps {
		w.takeRandomStep()
		w.checkTasks()
	}
	// Whatever the seed has left out, each kind of work meets each way to end.
	for _, end := range []func(){w.kill, w.cancelTask, w.deleteSession, w.stopEverything, w.approveAndFinish} {
		for _, kind := range workKinds {
			w.start(kind)
		}
		for len(w.live()) > 0 {
			end()
			w.checkTasks()
		}
	}
	w.step("check the history, and that nothing is left")
	w.checkHistory()
	w.checkNothingIsLeft()
}

// takeRandomStep may choose a step that has no work to act on. That step does nothing.
func (w *world) takeRandomStep() {
	var choices []func()
	for _, choice := range []struct {
		weight int
		step   func()
	}{
		{16, w.startAnyKind}, {5, w.finish}, {2, w.approve}, {1, w.deny},
		{4, w.kill}, {4, w.cancelTask}, {1, w.deleteSession}, {1, w.stopEverything},
		{3, w.restart}, {2, w.list}, {2, w.poll}, {2, w.readInbox},
	} {
		choices = append(choices, slices.Repeat([]func(){choice.step}, choice.weight)...)
	}
	pick(w.random, choices)()
}

// pick returns the zero value if there is nothing to pick from.
func pick[T any](random *rand.Rand, from []T) (picked T) {
	if len(from) == 0 {
		return picked
	}
	return from[random.IntN(len(from))]
}

func (w *world) startAnyKind() { w.start(pick(w.random, workKinds)) }

func (w *world) start(kind *workKind) {
	piece := &work{
		name:  fmt.Sprint("w", len(w.work)),
		kind:  kind,
		owner: pick(w.random, w.owners),
		code:  w.random.IntN(2),
	}
	piece.awaitsApproval = piece.kind.asks
	w.work = append(w.work, piece)
	w.step("start %v", piece)
	piece.kind.start(w, piece)
}

// finish lets a piece of work end by itself, at times with a crash of the daemon just as it does.
func (w *world) finish() {
	piece := w.pickLive(func(piece *work) bool { return !piece.awaitsApproval })
	if piece == nil {
		return
	}
	if piece.kind.isQueued {
		w.drainQueue()
		return
	}
	crashes := w.random.IntN(4) == 0
	w.step("finish %v (with a crash: %t)", piece, crashes)
	piece.release()
	if crashes {
		w.crash()
		w.requester.join()
	}
	w.awaitOwnEnding(piece)
}

// drainQueue gives the busy worker room until all queued work has run, in whichever order it takes that.
func (w *world) drainQueue() {
	queued := slices.DeleteFunc(w.live(), func(piece *work) bool { return !piece.kind.isQueued })
	w.step("finish all that is queued")
	w.freeBusyWorker()
	for len(queued) > 0 {
		var next int
		eventually(w.t, "queued work to start", func() bool {
			next = slices.IndexFunc(queued, func(piece *work) bool { return w.runs(piece) > 0 })
			return next >= 0
		})
		queued[next].release()
		w.awaitOwnEnding(queued[next])
		queued = slices.Delete(queued, next, next+1)
	}
	w.occupyBusyWorker()
}

func (w *world) awaitOwnEnding(piece *work) {
	piece.ending = drover.TaskSucceeded
	if piece.code != 0 && !piece.kind.isAgent {
		piece.ending = drover.TaskFailed
	}
	piece.isDueNotice = true
	eventually(w.t, "the end of "+piece.name, func() bool { return w.taskOf(piece).Status.Ended() })
}

func (w *world) approve() {
	piece := w.pickLive(func(piece *work) bool { return piece.awaitsApproval })
	if piece == nil {
		return
	}
	w.step("allow %v", piece)
	w.resolve(w.approvalOf(piece), drover.AllowOnce)
	piece.awaitsApproval = false
}

func (w *world) approveAndFinish() {
	w.approve()
	w.finish()
}

func (w *world) deny() {
	piece := w.pickLive(func(piece *work) bool { return piece.awaitsApproval })
	if piece == nil {
		return
	}
	w.step("deny %v", piece)
	w.resolve(w.approvalOf(piece), drover.Deny)
	piece.ending = drover.TaskFailed
	piece.isDueNotice = true
	eventually(w.t, "the end of "+piece.name, func() bool { return w.taskOf(piece).Status.Ended() })
}

// pickStopper returns the owner of a piece of work, another session of the same agent, or the operator.
func (w *world) pickStopper(piece *work) (name string, client *drover.Client) {
	name = pick(w.random, []string{piece.owner, bystander, "the operator"})
	if name == "the operator" {
		return name, w.op
	}
	return name, w.as(name)
}

// kill uses `process kill` on a command, and chat.abort on a sub-agent.
func (w *world) kill() {
	piece := pick(w.random, w.live())
	if piece == nil {
		return
	}
	stopper, client := w.pickStopper(piece)
	w.step("kill %v, as %s", piece, stopper)
	var err error
	if piece.kind.isAgent {
		_, err = client.AbortRuns(w.ctx(), w.taskOf(piece).ChildSessionKey, piece.runID)
	} else {
		_, err = client.Kill(w.ctx(), w.rowOf(piece).ID)
	}
	must(w.t, err)
	piece.stopped(stopper != piece.owner)
}

func (w *world) cancelTask() {
	piece := pick(w.random, w.live())
	if piece == nil {
		return
	}
	stopper, client := w.pickStopper(piece)
	w.step("tasks.cancel %v, as %s", piece, stopper)
	answer, err := client.CancelTask(w.ctx(), piece.runID)
	must(w.t, err)
	equal(w.t, "whether it was cancelled", answer.Cancelled, true)
	piece.stopped(stopper != piece.owner)
}

// deleteSession deletes one owner, and puts a new one in its place.
func (w *world) deleteSession() {
	i := w.random.IntN(len(w.owners))
	w.step("delete %s", w.owners[i])
	w.deleteOwner(w.owners[i])
	w.owners[i] = w.newOwner()
}

func (w *world) deleteOwner(owner string) {
	must(w.t, w.op.DeleteSession(w.ctx(), owner))
	for _, piece := range w.work {
		if piece.owner != owner {
			continue
		}
		piece.hasLostOwner = true
		if piece.ending == "" {
			piece.stopped(false)
		}
	}
	schedules, err := w.op.Schedules(w.ctx(), drover.ScheduleFilter{})
	must(w.t, err)
	for _, schedule := range schedules {
		if schedule.SessionKey == owner {
			w.t.Errorf("the schedule %s has outlived its session", schedule.Name)
		}
	}
}

func (w *world) stopEverything() {
	w.step("stop --kill")
	stopped := w.cli("stop", "--kill")
	if stopped.code != 0 {
		w.t.Fatalf("it failed: %s", stopped.stderr)
	}
	for _, piece := range w.live() {
		piece.stopped(true)
		w.checkHasNoProcess(piece) // before another daemon could make up for it
	}
	w.requester.join()
}

func (w *world) restart() {
	target := pick(w.random, []*node{w.requester, w.requester, w.idleWorker, w.busyWorker})
	if w.random.IntN(2) == 0 {
		w.step("crash the daemon of %s", target.name)
		target.crash()
	} else {
		w.step("restart the daemon of %s", target.name)
		equal(w.t, "the errors of the restart", target.cli("restart").stderr, "")
	}
	target.join()
}

func (w *world) list() {
	w.step("list")
	for _, piece := range w.live() {
		if piece.kind.isAgent {
			contains(w.t, w.subagentsOf(piece.owner), piece.runID)
		} else {
			equal(w.t, "the owner of "+piece.name, w.rowOf(piece).Owner, piece.owner)
		}
		if piece.awaitsApproval {
			w.approvalOf(piece)
		}
	}
}

// poll reads a live command, which must not cost its owner the notice of its ending.
func (w *world) poll() {
	piece := w.pickLive(func(piece *work) bool { return !piece.kind.isAgent })
	if piece == nil {
		return
	}
	w.step("poll %v", piece)
	polled, err := w.as(piece.owner).Poll(w.ctx(), w.rowOf(piece).ID, 0)
	must(w.t, err)
	if !slices.Contains([]drover.Status{drover.Running, drover.Queued, drover.ApprovalPending}, polled.Status) {
		w.t.Fatalf("its status is %s", polled.Status)
	}
}

func (w *world) readInbox() {
	owner := pick(w.random, w.owners)
	w.step("read the inbox of %s", owner)
	w.hear(owner)
}
