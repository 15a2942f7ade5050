package fleet

import (
	"errors"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/command"
	"github.com/drover/drover/internal/keeper/jobdir"
)

func TestAnEndingGivesOneNoticeHoweverOftenItArrives(t *testing.T) {
	onFakeClock(t, requesterConfig, func(t *testing.T, r *rig) {
		big := r.worker("big")
		id := r.exec("big")
		r.expect(id, drover.TaskRunning, "")
		big.end(id, success, 0)
		big.publish(id)
		big.publish(id)
		r.restart()
		big.publish(id)
		r.expect(id, drover.TaskSucceeded, "On node big: It has ended.")
		equal(t, "the number of starts", big.starts(), 1)
		r.process(owner, "poll", id)
		r.expect(id, drover.TaskSucceeded, "")
	})
}

func TestAnEndingThatWasNeverPublishedIsAskedFor(t *testing.T) {
	onFakeClock(t, requesterConfig, func(_ *testing.T, r *rig) {
		big := r.worker("big")
		id := r.exec("big")
		big.end(id, success, 0)
		r.pass(recheck)
		r.expect(id, drover.TaskSucceeded, "It has ended.")
	})
}

func TestOnlyTheWorkerWithTheNonceCanEndAJob(t *testing.T) {
	onFakeClock(t, requesterConfig, func(_ *testing.T, r *rig) {
		big, other := r.worker("big"), r.worker("other")
		id := r.exec("big")
		ending := new(endedWith(big.status(id), success))
		big.publishReport(report{ID: id, Nonce: "guessed", Status: ending})
		other.publishReport(report{ID: id, Nonce: r.fleet.remoteJobs.get(id).load().Nonce, Status: ending})
		r.expect(id, drover.TaskRunning, "")
	})
}

func TestAJobWhoseAnswerWasLostGoesToNoOtherWorker(t *testing.T) {
	onFakeClock(t, requesterConfig, func(t *testing.T, r *rig) {
		first, second := r.worker("first"), r.worker("second")
		id := r.exec("*")
		first.set(func() { first.losesReplies = 1 })
		equal(t, "the first claim", first.claim(id), true)
		first.disconnect()
		r.pass(time.Minute)
		equal(t, "the second claim", second.claim(id), false)
		r.restart()
		equal(t, "the second claim after a restart", second.claim(id), false)
		first.connect()
		r.expect(id, drover.TaskRunning, "")
		equal(t, "the number of starts", first.starts()+second.starts(), 1)
	})
}

func TestCancellingAQueuedCommandLeavesTheOthersQueued(t *testing.T) {
	onFakeClock(t, requesterConfig, func(t *testing.T, r *rig) {
		big := r.worker("big")
		before, cancelled, after := r.exec("*"), r.exec("*"), r.exec("*")
		r.process(owner, "kill", cancelled)
		r.expect(cancelled, drover.TaskCancelled, "")
		for _, id := range r.network.ticketIDs() {
			equal(t, "whether a claim is granted", big.claim(id), id != cancelled)
		}
		r.expect(before, drover.TaskRunning, "")
		r.expect(after, drover.TaskRunning, "")
	})
}

func TestQueuedWorkWaitsOneDay(t *testing.T) {
	onFakeClock(t, requesterConfig, func(t *testing.T, r *rig) {
		big := r.worker("big")
		big.set(func() {
			big.isFull = true
			big.losesReplies = 1 // so the order is sent twice, which binds the job to this worker
		})
		bound, free := r.exec("big"), r.exec("*")
		r.pass(24*time.Hour - time.Minute)
		equal(t, "whether the job is bound", r.fleet.remoteJobs.get(bound).load().hasWorker(), true)
		r.expect(bound, drover.TaskQueued, "")
		r.expect(free, drover.TaskQueued, "")
		r.pass(2 * time.Minute)
		r.expect(bound, drover.TaskFailed, "had room for 24h")
		r.expect(free, drover.TaskFailed, "had room for 24h")
		big.set(func() { big.isFull = false })
		equal(t, "a late claim", big.claim(bound) || big.claim(free), false)
	})
}

func TestTheOwnerHearsOfAStopByAnybodyElse(t *testing.T) {
	onFakeClock(t, requesterConfig, func(t *testing.T, r *rig) {
		big := r.worker("big")
		for _, action := range []string{"kill", "remove"} {
			own, others := r.exec("big"), r.exec("big")
			r.process(owner, action, own)
			r.expect(own, drover.TaskCancelled, "")
			r.process(colleague, action, others)
			r.expect(others, drover.TaskCancelled, others)
		}

		byTask := r.exec("big")
		_, err := r.try(owner, "tasks.cancel", `'taskId': 'exec:`+byTask+`'`)
		must(t, err)
		r.expect(byTask, drover.TaskCancelled, "")

		onWorker := r.exec("big")
		big.end(onWorker, jobdir.Exit{Reason: jobdir.Cancelled}, 0)
		big.publish(onWorker)
		r.expect(onWorker, drover.TaskCancelled, "On node big")

		queued := r.exec("*")
		must(t, r.stopAll())
		r.expect(queued, drover.TaskCancelled, "cancelled before it started")
	})
}

func TestAStopReachesAWorkerThatReturns(t *testing.T) {
	onFakeClock(t, requesterConfig, func(t *testing.T, r *rig) {
		big := r.worker("big")
		runs, lingers := r.exec("big"), r.exec("big")
		big.end(lingers, success, 1)
		big.publish(lingers)
		equal(t, "the phase", r.commands.Get(lingers).Info().Phase, command.Lingering)
		big.disconnect()
		if err := r.stopAll(); !errors.Is(err, wire.Unreachable) {
			t.Errorf("a stop that no worker has heard of gives %v", err)
		}
		r.restart()
		big.connect()
		equal(t, "the phase on the worker", big.status(runs).Phase, ended)
		equal(t, "what lingers on the worker", len(big.status(lingers).Job.Lingering), 0)
		r.restart()
		equal(t, "the phase after the stop", r.commands.Get(lingers).Info().Phase, command.Done)
	})
}

func TestWorkOfAWorkerThatHasLostItsRecordsIsLost(t *testing.T) {
	onFakeClock(t, requesterConfig, func(t *testing.T, r *rig) {
		big := r.worker("big")
		id := r.exec("big")
		big.disconnect()
		big.install("second")
		big.connect()
		r.expect(id, drover.TaskLost, "has lost its records")
		equal(t, "the number of starts", big.starts(), 1)
	})
}

func TestWorkStaysReachableUnderABrokenConfiguration(t *testing.T) {
	onFakeClock(t, requesterConfig, func(t *testing.T, r *rig) {
		big := r.worker("big")
		id := r.exec("big")
		r.configure(`{fleet: {`)
		r.restart()
		r.expect(id, drover.TaskRunning, "")
		if _, err := r.try(owner, wire.ExecTool, `'command': 'make', 'node': 'big'`); err == nil {
			t.Error("a new command is accepted")
		}
		r.process(owner, "kill", id)
		equal(t, "the phase on the worker", big.status(id).Phase, ended)
	})
}

func TestWorkEndsHonestlyOnceTheFleetIsRemoved(t *testing.T) {
	onFakeClock(t, requesterConfig, func(t *testing.T, r *rig) {
		r.worker("big")
		runs, queued := r.exec("big"), r.exec("*")
		r.configure(`{}`)
		r.restart()
		r.expect(runs, drover.TaskLost, "may still run on node big")
		r.expect(queued, drover.TaskFailed, "was not started: fleet was removed")
		must(t, r.stopAll())
	})
}

func TestOnlyACommandThatWasSeenToBecomeReadyIsAService(t *testing.T) {
	onFakeClock(t, requesterConfig, func(t *testing.T, r *rig) {
		r.worker("big")
		id := r.exec("big") // the scripted worker gives it no deadline
		equal(t, "whether it is a service at first", r.task(id).Service, false)
		_, err := r.try(owner, wire.ProcessTool, `'action': 'wait', 'until': 'ready', 'sessionId': '`+id+`'`)
		must(t, err)
		r.restart()
		equal(t, "whether its task is a service", r.task(id).Service, true)
		equal(t, "whether it is a service", r.commands.Get(id).Info().Service, true)
	})
}
