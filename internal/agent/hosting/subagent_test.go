package hosting_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent/hosting"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
)

func TestABuildHoldsASubagentOpenAndAServiceDoesNot(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		child := r.spawn("'task': 'deploy', 'runTimeoutSeconds': 0")
		build := r.startCommand(child.SessionKey, "make")
		server := r.startCommand(child.SessionKey, "server")
		r.nextTurn("deploy").reply("started")
		r.pass(48 * time.Hour)
		must(t, r.endCommand(build, drover.TaskSucceeded))
		r.nextTurn("make has succeeded").reply("built")
		r.hasStatus(child.RunID, drover.TaskRunning)

		server.Service = true
		must(t, r.record(server, ""))
		r.hasStatus(child.RunID, drover.TaskSucceeded)
		r.hasStatus("server", drover.TaskRunning)
		contains(t, r.announcement(), "completed", "built")
		equal(t, "the stopped processes", r.closed, 1)
	})
}

func TestASubagentHearsOfACommandThatWasKilledDuringItsTurn(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		child := r.spawn("'task': 'build'")
		turn := r.nextTurn("build")
		must(t, r.endCommand(r.startCommand(child.SessionKey, "make"), drover.TaskCancelled))
		r.pass(time.Second)
		turn.say("it is building")
		turn.reply("it is building")
		equal(t, "the announcements", len(r.notices(requester)), 0)
		r.nextTurn("make has cancelled").reply("the build was killed")
		contains(t, r.announcement(), "the build was killed")
	})
}

func TestASubagentWithNothingToAddStandsByItsLastAnswer(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		child := r.spawn("'task': 'look'")
		must(t, r.endCommand(r.startCommand(child.SessionKey, "grep"), drover.TaskSucceeded))
		r.nextTurn("look").reply("found it")
		r.nextTurn("grep").reply("NO_REPLY")
		contains(t, r.announcement(), "found it")
	})
}

func TestAQueuedSubagentThatLostItsEnvironmentSaysSoInTheText(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.configure("maxConcurrent: 1")
		r.spawn("'task': 'first'")
		queued := r.spawn("'task': 'second'")
		equal(t, "the first's variable", r.nextTurn("first").setup.Env.Get("COLOUR"), "blue")
		r.restart()
		r.nextTurn("").reply("ANNOUNCE_SKIP")
		second := r.nextTurn("second")
		equal(t, "the second's variable", second.setup.Env.Get("COLOUR"), "")
		second.reply("done")

		const warning = "Warning: the daemon was restarted"
		contains(t, r.announcement(), warning)
		answer := ask[wire.Answer[any]](r, wire.SubagentsTool, "'action': 'wait', 'runIds': ['"+queued.RunID+"']")
		equal(t, "the warnings in "+answer.Text, strings.Count(answer.Text, warning), 1)
		equal(t, "the notices after the wait", len(r.notices(requester)), 0)
	})
}

func TestASpawnWhoseWaitEndsAbortsItsSubagent(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		began := time.Now()
		child := ask[wire.Answer[drover.Subagent]](r, wire.SpawnTool, "'task': 'slow', 'timeoutSeconds': 90").Details
		equal(t, "the wait", time.Since(began), 90*time.Second)
		equal(t, "the status", child.Status, drover.RunUnfinished)
		r.hasStatus(child.RunID, drover.TaskTimedOut)
		equal(t, "the notices", len(r.notices(requester)), 0)
	})
}

func TestCancellingASubagentStopsItsTree(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.configure("maxSpawnDepth: 2")
		child := r.spawn("'task': 'lead'")
		lead := r.nextTurn("lead")
		request := r.request("helper", "agent:main:subagent:helper")
		request.Child = &hosting.Child{Requester: sessionkey.Key(child.SessionKey)}
		_, err := r.host.Submit(request)
		must(t, err)
		r.nextTurn("helper")
		r.startCommand(string(request.Session), "make")
		lead.reply("waiting")

		answer := ask[wire.Answer[any]](r, wire.SubagentsTool, "'action': 'cancel'")
		for _, id := range []string{child.RunID, "helper", "make"} {
			r.hasStatus(id, drover.TaskCancelled)
		}
		equal(t, "the announcements in "+answer.Text, strings.Count(answer.Text, "Sub-agent was cancelled"), 1)
		r.noTurn()
	})
}

func TestATreeThatPassesItsCostIsStopped(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.configure("maxCostUsd: 1")
		spender := r.spawn("'task': 'spend'")
		turn := r.nextTurn("spend")
		sibling := r.spawn("'task': 'idle'")
		turn.outcome.Usage.CostUSD = 2
		turn.reply("spent")
		r.hasStatus(spender.RunID, drover.TaskSucceeded)
		r.hasStatus(sibling.RunID, drover.TaskCancelled)
		contains(t, r.result(sibling.RunID).Error, "maxCostUsd")
	})
}

func (r *rig) spawnOn(node string) {
	request := r.request("far", "agent:main:subagent:far")
	request.Child = &hosting.Child{Requester: requester, ReplyChars: 100}
	request.Origin.Remote = &hosting.Remote{Node: node}
	_, err := r.host.Submit(request)
	must(r.t, err)
}

func TestARunOnAnotherNodeIsFollowedThroughARestart(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.spawnOn("any")
		r.nextTurn("far")
		r.hasStatus("far", drover.TaskRunning)
		r.restart()
		turn := r.nextTurn("")
		turn.outcome.Warning = "its disk is full"
		turn.reply("done there")
		contains(t, r.announcement(), "completed", "its disk is full", "done there")
		task, err := r.host.Task("far")
		must(t, err)
		equal(t, "the node", task.Node, "worker")
		history := ask[wire.Transcript[drover.Message]](r, wire.ChatHistory, "'sessionKey': 'subagent:far'")
		equal(t, "the messages", len(history.Messages), 2)
	})
}

func TestARunThatNoNodeHasTakenCanBeCancelled(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.spawnOn("absent")
		r.hasStatus("far", drover.TaskQueued)
		ask[wire.Answer[any]](r, wire.SubagentsTool, "'action': 'cancel'")
		r.hasStatus("far", drover.TaskCancelled)
		equal(t, "its start", r.result("far").StartedAt, 0)
	})
}

func TestASubagentThatNeverStopsStartingWorkFails(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		child := r.spawn("'task': 'loop'")
		for i := range 100 {
			turn := r.nextTurn("")
			must(t, r.endCommand(r.startCommand(child.SessionKey, fmt.Sprint("step", i)), drover.TaskSucceeded))
			turn.reply("once more")
		}
		r.noTurn()
		contains(t, r.announcement(), "failed", "woken 99 times")
	})
}
