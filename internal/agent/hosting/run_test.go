package hosting_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/agent/hosting"
	"github.com/drover/drover/internal/api/sessionkey"
	"github.com/drover/drover/internal/api/wire"
	"github.com/drover/drover/internal/ledger"
	"github.com/drover/drover/internal/ledger/store"
)

const chat sessionkey.Key = "agent:main:chat"

func TestASessionsRunsTakeTurnsInOrder(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.send("first")
		r.send("second")
		r.send("third")
		r.send("first") // a repeat starts nothing
		first := r.nextTurn("first")
		ask[wire.Aborted](r, wire.AbortChat, "'sessionKey': 'chat', 'runId': 'second'")
		r.hasStatus("first", drover.TaskRunning)
		r.hasStatus("second", drover.TaskCancelled)
		r.hasStatus("third", drover.TaskQueued)
		first.reply("one")
		r.nextTurn("third").fail("it broke")
		r.noTurn()
		equal(t, "the first reply", r.result("first").Reply, "one")
		equal(t, "the third error", r.result("third").Error, "it broke")
		equal(t, "the stopped processes", r.closed, 0)
	})
}

// afterCommit submits a run, and calls f when its row can be read but the run has not been started.
func (r *rig) afterCommit(id string, f func()) {
	must(r.t, r.store.Write(func(tx *store.Tx) error {
		tx.OnCommit(f)
		_, err := r.host.SubmitIn(tx, r.request(id, chat))
		return err
	}))
}

func TestAWaitBetweenARunsCommitAndItsStartWaits(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		results := make(chan drover.Run, 1)
		r.afterCommit("early", func() {
			go func() {
				result, _ := r.host.Wait(t.Context(), "early", time.Now().Add(time.Minute))
				results <- result
			}()
			synctest.Wait()
		})
		r.nextTurn("early").reply("done")
		equal(t, "the reply", (<-results).Reply, "done")
	})
}

func TestAStopBetweenARunsCommitAndItsStartStopsIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		stopped := make(chan string, 1)
		r.afterCommit("early", func() {
			go func() {
				stopped <- fmt.Sprint(r.host.Stop(t.Context(), hosting.Cancelled, hosting.WithID("early")))
			}()
			r.result("early") // this takes long enough for a Stop that does not wait for the writer to return
		})
		equal(t, "the result of Stop", <-stopped, "[early] <nil>")
		r.hasStatus("early", drover.TaskCancelled)
	})
}

func TestARunTimesOutFromItsStartAcrossARestart(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.send("before")
		ask[drover.Run](r, wire.SendMessage, "'sessionKey': 'chat', 'message': 'slow', 'idempotencyKey': 'slow', 'timeout': 60")
		r.pass(2 * time.Minute)
		r.nextTurn("before").reply("")
		r.nextTurn("slow").say("half way")
		r.pass(30 * time.Second)
		r.restart()
		r.pass(28 * time.Second)
		r.hasStatus("slow", drover.TaskRunning)
		r.pass(2 * time.Second)
		r.hasStatus("slow", drover.TaskTimedOut)
		equal(t, "its last words", r.result("slow").Reply, "half way")
		equal(t, "partial", r.result("slow").Partial, true)
	})
}

func TestARestartInEachPhaseSendsNoPromptTwice(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		child := r.spawn("'task': 'build'")
		r.nextTurn("build")
		build := r.startCommand(child.SessionKey, "make")

		r.restart() // in its turn
		turn := r.nextTurn("")
		equal(t, "the prompt of the turn that was taken over", turn.prompt, "")
		turn.reply("started")

		r.restart() // holding
		r.noTurn()
		r.hasStatus(child.RunID, drover.TaskRunning)
		must(t, r.endCommand(build, drover.TaskFailed))
		turn = r.nextTurn("make has failed")
		r.startCommand(child.SessionKey, "leftover")
		r.stopping = make(chan struct{})
		defer close(r.stopping)
		turn.fail("it gave up")
		r.hasStatus(child.RunID, drover.TaskRunning) // since its command still runs
		equal(t, "the error of a run that has not ended", r.result(child.RunID).Error, "")

		r.restart() // ending
		r.noTurn()
		r.hasStatus("leftover", drover.TaskCancelled)
		r.hasStatus(child.RunID, drover.TaskFailed)
		contains(t, r.announcement(), "failed", "it gave up", "Partial text", "started")
	})
}

// The rows are in the form that database version 7 has.
func TestRunsThatTheLastReleaseStoredGoOn(t *testing.T) {
	for _, c := range []struct {
		name, fields, checkpoint, stop string
		// prompt is that of the turn that follows, or "none".
		prompt, reply string
		status        drover.TaskStatus
	}{
		{"due", `"result":{"runId":"old"},"phase":"due","prompt":"go"`, "", "", "go", "new", drover.TaskSucceeded},
		{"in a turn", `"result":{"runId":"old","startedAt":1},"phase":"turn","turns":1`, midTurn, "", "", "new", drover.TaskSucceeded},
		{"holding", `"result":{"runId":"old","startedAt":1,"reply":"old"},"phase":"holding","turns":1`, "", "", "none", "old", drover.TaskSucceeded},
		{"stopped", `"result":{"runId":"old"},"phase":"due","prompt":"go"`, "", `{"status":"cancelled","reason":"no"}`, "none", "", drover.TaskCancelled},
	} {
		t.Run(c.name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T, r *rig) {
				const key = "agent:main:subagent:old"
				session := fmt.Sprintf(`{"key":%q,"runtime":"claude","kind":"claude","cwd":%q,"umask":18,"baseEnv":[]}`, key, r.dir)
				run := fmt.Sprintf(`{"id":"old","session":%q,"lane":"subagent",%s}`, key, c.fields)
				must(t, r.record(ledger.NewTask(ledger.RuntimeSubagent, ledger.KindAgent, "old", requester, now()), ""))
				must(t, r.store.Write(func(tx *store.Tx) error {
					_, err := tx.Exec(`
						INSERT INTO sessions (key, agent, spawned_by, updated_at, checkpoint, body) VALUES (?1, 'main', '', 1, ?2, ?3);
						INSERT INTO runs (id, session, root, stop, body) VALUES ('old', ?1, '', nullif(?4, ''), ?5)`,
						key, c.checkpoint, session, c.stop, run)
					return err
				}))
				r.restart()
				if c.prompt != "none" {
					r.nextTurn(c.prompt).reply("new")
				}
				r.noTurn()
				r.hasStatus("old", c.status)
				equal(t, "the reply", r.result("old").Reply, c.reply)
			})
		})
	}
}

func TestABurstOfNoticesWakesAnIdleSessionOnce(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.send("hello")
		r.nextTurn("hello").reply("hi")
		must(t, r.endCommand(r.startCommand(string(chat), "lint"), drover.TaskFailed))
		r.pass(100 * time.Millisecond)
		must(t, r.endCommand(r.startCommand(string(chat), "make"), drover.TaskSucceeded))
		wake := r.nextTurn("lint has failed")
		contains(t, wake.prompt, "make has succeeded")
		equal(t, "the notices during the wake", len(r.notices(chat)), 2)
		wake.reply("NO_REPLY")
		equal(t, "the notices after it", len(r.notices(chat)), 0)
		r.noTurn()
	})
}

func TestASessionIsWokenTenTimesInARowAtMost(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		r.send("hello")
		for i := range 11 {
			turn := r.nextTurn("")
			must(t, r.endCommand(r.startCommand(string(chat), fmt.Sprint("step", i)), drover.TaskSucceeded))
			turn.reply("once more")
		}
		r.noTurn()
		equal(t, "the notices that wait", len(r.notices(chat)), 1)
	})
}

func TestDeletingASessionStopsAllItsWorkAndNoOthers(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		finished := r.spawn("'task': 'serve'")
		service := r.startCommand(finished.SessionKey, "server")
		service.Service = true
		must(t, r.record(service, ""))
		r.nextTurn("serve").reply("it is up")
		child := r.spawn("'task': 'build'")
		r.nextTurn("build")
		scheduled := r.request("nightly", "agent:main:cron:nightly")
		scheduled.Task = drover.Task{Runtime: ledger.RuntimeCron, OwnerKey: string(requester)}
		_, err := r.host.Submit(scheduled)
		must(t, err)
		r.startCommand(child.SessionKey, "make")
		r.startCommand(string(requester), "watch")
		r.startCommand(string(chat), "another's")
		r.scheduleOwners = []string{string(requester), finished.SessionKey, string(chat)}

		deleted := ask[wire.Deleted](r, wire.DeleteSession, "'key': 'requester'")
		equal(t, "deleted", deleted.Deleted, true)
		for _, id := range []string{child.RunID, "nightly", "make", "watch", "server"} {
			r.hasStatus(id, drover.TaskCancelled)
		}
		r.hasStatus("another's", drover.TaskRunning)
		equal(t, "the schedules", fmt.Sprint(r.scheduleOwners), "[agent:main:chat]")
		equal(t, "its notices", len(r.notices(requester)), 0)
		equal(t, "deleted again", ask[wire.Deleted](r, wire.DeleteSession, "'key': 'requester'").Deleted, false)
	})
}
