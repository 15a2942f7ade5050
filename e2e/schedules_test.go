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
	"github.com/drover/drover/internal/sys/crashpoint"
	"github.com/drover/drover/internal/testing/fakemodel"
)

var (
	atOnce   = drover.Timing{At: "0s"}
	nextWeek = drover.Timing{At: "7d"}
	rapidly  = drover.Timing{EveryMs: 100}
)

// schedule adds one of testSession's.
func (b *ledgerBox) schedule(timing drover.Timing, payload drover.Payload) string {
	b.t.Helper()
	added, err := b.as(testSession).AddSchedule(b.ctx(), drover.ScheduleSpec{Name: "chore", Timing: timing, Payload: payload})
	must(b.t, err)
	return added.ID
}

// retime has a schedule fire now.
func (b *ledgerBox) retime(id string) {
	b.t.Helper()
	_, err := b.op.UpdateSchedule(b.ctx(), id, drover.ScheduleSpec{Timing: atOnce})
	must(b.t, err)
}

func (b *ledgerBox) scheduleRuns(id string) []drover.ScheduleRun {
	b.t.Helper()
	runs, err := b.op.ScheduleRuns(b.ctx(), id, 0)
	must(b.t, err)
	return runs
}

// nthRun waits for the end of a schedule's run, counted from 1.
func (b *ledgerBox) nthRun(id string, n int) drover.ScheduleRun {
	b.t.Helper()
	var runs []drover.ScheduleRun
	eventually(b.t, fmt.Sprint("the end of run ", n), func() bool {
		runs = b.scheduleRuns(id)
		return len(runs) >= n && runs[len(runs)-n].TaskStatus.Ended()
	})
	return runs[len(runs)-n]
}

func (b *ledgerBox) onlyNotice() drover.Notice {
	b.t.Helper()
	notices := b.inbox()
	if len(notices) != 1 {
		b.t.Fatalf("the notices are %+v, want one", notices)
	}
	equal(b.t, "its kind and session", notices[0].Kind+" "+notices[0].SessionKey, "cron "+testSession)
	return notices[0]
}

func TestAScheduledCommandIsATaskWithOnlyTheBaseEnvironment(t *testing.T) {
	b := newLedgerBox(t)
	b.env, b.prelude = append(b.env, "MY_TOKEN=made-up-secret-value", "LC_TIME=C"), "umask 027"
	m := b.mcp()
	var added drover.Schedule
	must(t, json.Unmarshal(m.tool("cron", obj{"action": "add", "name": "chore", "at": "7d", "command": `echo "[$MY_TOKEN] $LC_TIME $(umask) $PWD"`}).Details, &added))
	b.retime(added.ID)

	run := b.nthRun(added.ID, 1)
	task, err := b.op.Task(b.ctx(), run.ID)
	must(t, err)
	equal(t, "the task", spaced(task.Runtime, task.SourceID, task.OwnerKey, task.Label, string(task.Status), task.NotifyPolicy),
		spaced("cron", added.ID, testSession, "chore", "succeeded", "silent"))
	equal(t, "the tasks", b.tasksOf(b.op, drover.TaskFilter{}), added.ID)
	notice := b.onlyNotice()
	equal(t, "the notice's task", notice.TaskID, task.ID)
	contains(t, notice.Text, added.ID, "chore", "[] C 0027 "+b.work)

	polled := m.process("poll", notice.JobID)
	contains(t, polled.Output, "[] C 0027")
	equal(t, "the notices that ride on the ending itself", len(polled.Notices), 0)
	b.awaitEmptyInbox()
	b.stopDaemon()
	stored, err := os.ReadFile(b.dir().Database())
	must(t, err)
	contains(t, string(stored), "LC_TIME=C")
	omits(t, string(stored), "made-up-secret-value")
}

func TestSilentRunsLeaveNoNoticeAndNoSession(t *testing.T) {
	b := newLedgerBox(t)
	id := b.schedule(rapidly, drover.Payload{Command: "echo x >>runs"})
	b.nthRun(id, 3)
	must(t, b.op.RemoveSchedule(b.ctx(), id))
	b.nthRun(id, len(b.scheduleRuns(id)))
	eventually(t, "the folders to go", func() bool { return len(b.folders()) == 0 })
	equal(t, "the notices", len(b.inbox()), 0)
}

func TestAMissedScheduleFiresOnce(t *testing.T) {
	b := newLedgerBox(t)
	id := b.schedule(nextWeek, drover.Payload{Command: "echo x >>runs"})
	b.crash()
	b.alterDatabase(`UPDATE schedules SET next_at = 1000, body = json_set(body, '$.state.nextRunAtMs', 1000)`)
	equal(t, "the occurrence", b.nthRun(id, 1).DueAt, 1000)
	b.crash()
	equal(t, "the runs", len(b.scheduleRuns(id)), 1)
	equal(t, "their marks", b.read("runs"), "x\n")
}

func TestCrashAtEachStepOfAScheduledCommand(t *testing.T) {
	t.Parallel()
	for _, point := range []crashpoint.Point{
		crashpoint.RowWritten, crashpoint.StartSent, crashpoint.Backgrounded, crashpoint.ExitRecorded, crashpoint.NoticeWritten,
	} {
		t.Run(string(point), func(t *testing.T) {
			b := newLedgerBox(t)
			next, _ := b.follow(b.op, 0)
			crashed := b.crashAt(point)
			id := b.schedule(atOnce, drover.Payload{Command: "echo x >>runs; echo broken; exit 3"})
			crashed()

			run := b.nthRun(id, 1)
			equal(t, "the error", run.Error, "Command failed (exit code 3)")
			equal(t, "the runs", b.read("runs"), "x\n")
			contains(t, b.onlyNotice().Text, "exited with code 3", "broken", "not tried again")
			b.expectEvents(next, "task "+id+" queued", "task "+id+" running", "task "+id+" failed", "notice "+run.JobID)
		})
	}
}

func TestARunThatMayHaveBegunIsLostNotRepeated(t *testing.T) {
	t.Parallel()
	for how, statement := range map[string]string{
		"its folder is gone": `SELECT 1`,
		"a power cut came first": `UPDATE tasks SET status = 'queued', body = json_set(body, '$.status', 'queued');
			UPDATE schedules SET body = json_set(body, '$.live.boot', 'another')`,
	} {
		t.Run(how, func(t *testing.T) {
			b := newLedgerBox(t)
			hold, release := b.hold()
			id := b.schedule(atOnce, drover.Payload{Command: "echo $$ >>runs; " + hold})
			b.pidIn("runs")
			eventually(t, "its task to run", func() bool { return b.scheduleRuns(id)[0].TaskStatus == drover.TaskRunning })
			b.crash()
			release()
			b.awaitNoKeepers()
			must(t, os.RemoveAll(b.dir().Jobs()))
			b.alterDatabase(statement)

			equal(t, "the status", b.nthRun(id, 1).TaskStatus, drover.TaskLost)
			contains(t, b.onlyNotice().Text, "was lost")
			equal(t, "the runs", strings.Count(b.read("runs"), "\n"), 1)
		})
	}
}

func TestAScheduledCommandOutlivesTheDaemonAndCanBeCancelled(t *testing.T) {
	b := newLedgerBox(t)
	id := b.schedule(rapidly, drover.Payload{Command: "test -e pid || { echo $$ >pid; sleep 600; }"})
	shell := b.pidIn("pid")
	b.crash()
	b.nthRun(b.schedule(rapidly, drover.Payload{Command: "true"}), 3) // its own occurrences pass meanwhile
	runs := b.scheduleRuns(id)
	equal(t, "the runs", len(runs), 1)
	_, err := b.op.RunSchedule(b.ctx(), id)
	equal(t, "another is a conflict", errors.Is(err, drover.ErrConflict), true)
	contains(t, b.cli("call", "gateway.suspend.prepare", `{"requestId": "r"}`).stdout, "busy", "background-exec")

	cancellation, err := b.op.CancelTask(b.ctx(), runs[0].TaskID)
	must(t, err)
	equal(t, "the status", cancellation.Task.Status, drover.TaskCancelled)
	equal(t, "the shell lives", shell.Alive(), false)
	equal(t, "the next run", b.nthRun(id, 2).Status, drover.RunOK)
	contains(t, b.onlyNotice().Text, id, "killed on request")
}

func TestAScheduleMeetsItsOwnersPolicyWhenItFires(t *testing.T) {
	t.Parallel()
	for cause, config := range map[string]string{
		"tools.deny":          `{tools: {deny: ["exec"]}}`,
		"cron is turned off":  `{agents: {list: [{id: "main", tools: {deny: ["cron"]}}]}}`,
		"tools.exec.security": `{tools: {exec: {security: "deny"}}}`,
		"config.json5":        `{tools: `,
	} {
		t.Run(cause, func(t *testing.T) {
			b := newLedgerBox(t)
			payload := drover.Payload{Command: "echo x >>runs"}
			id := b.schedule(nextWeek, payload)
			b.stopDaemon()
			b.configure(config)
			b.alterDatabase(`UPDATE schedules SET next_at = 1000, body = json_set(body, '$.state.nextRunAtMs', 1000)`)

			equal(t, "the status", b.nthRun(id, 1).TaskStatus, drover.TaskFailed)
			contains(t, b.onlyNotice().Text, "was not run", cause)
			if added, err := b.as(testSession).AddSchedule(b.ctx(), drover.ScheduleSpec{Timing: nextWeek, Payload: payload}); strings.HasPrefix(cause, "tools.") {
				must(t, err)
				contains(t, added.Warning, cause)
			} else {
				contains(t, fmt.Sprint(err), cause)
			}
			_, err := b.op.RunSchedule(b.ctx(), id)
			contains(t, fmt.Sprint(err), cause)
			equal(t, "the runs", b.read("runs"), "")
			must(t, b.op.RemoveSchedule(b.ctx(), id))
		})
	}
}

func TestARunThatCannotStartOrFinishSaysWhy(t *testing.T) {
	b := newLedgerBox(t)
	slow := b.schedule(atOnce, drover.Payload{Command: "sleep 600", TimeoutSeconds: new(0.05)})
	equal(t, "a slow run", b.nthRun(slow, 1).TaskStatus, drover.TaskTimedOut)

	gone := filepath.Join(b.work, "gone")
	must(t, os.Mkdir(gone, 0o700))
	added, err := b.as(testSession).As(drover.Caller{Dir: gone}).AddSchedule(b.ctx(), drover.ScheduleSpec{Timing: nextWeek, Payload: drover.Payload{Command: "true"}})
	must(t, err)
	must(t, os.Remove(gone))
	b.stopDaemon()
	b.alterDatabase(`UPDATE schedules SET next_at = 1000, body = json_set(body, '$.state.nextRunAtMs', 1000) WHERE id = ?`, added.ID)
	contains(t, b.nthRun(added.ID, 1).Error, gone, "does not exist")

	b.spawn(testSession, "sleep 600")
	b.configure(`{tools: {exec: {maxRunning: 1}}}`)
	contains(t, b.nthRun(b.schedule(atOnce, drover.Payload{Command: "true"}), 1).Error, "maxRunning")
	equal(t, "the notices", len(b.inbox()), 3)
}

func TestTheCronToolIsSmallFlatAndOnlyForThoseWhoMayUseIt(t *testing.T) {
	b := newLedgerBox(t)
	listed := func(m *mcpClient) json.RawMessage {
		var list struct{ Tools []json.RawMessage }
		must(t, json.Unmarshal(m.reply(m.send("tools/list", obj{})).Result, &list))
		for _, tool := range list.Tools {
			if strings.Contains(string(tool), `"name":"cron"`) {
				return tool
			}
		}
		return nil
	}
	m := b.mcp()
	tool := listed(m)
	t.Logf("the tool has %d bytes", len(tool))
	equal(t, "it fits 1400 bytes", len(tool) <= 1400, true)
	equal(t, "its objects", strings.Count(string(tool), `"object"`), 1)

	child := b.mcp("--session", "agent:main:subagent:x")
	equal(t, "what a sub-agent is offered", string(listed(child)), "")
	equal(t, "its status", child.tool("cron", obj{"action": "list"}).Status, "forbidden")
	_, err := b.as("subagent:x").AddSchedule(b.ctx(), drover.ScheduleSpec{Timing: atOnce, Payload: drover.Payload{Text: "x"}})
	equal(t, "its operation is denied", errors.Is(err, drover.ErrDenied), true)

	b.configure(`{tools: {deny: ["cron"]}}`)
	equal(t, "what is offered once it is denied", string(listed(m)), "")
	m.tool("cron", obj{"action": "list"}).isRefusal(t, "tools.deny")
}

func TestAScheduledTurnSurvivesTheDaemonAndReportsOnce(t *testing.T) {
	b := newBox(t).hostFake("")
	pause, reached, resume := b.pause()
	id := b.schedule(atOnce, drover.Payload{Message: pause + "@@model", Model: "claude-haiku-4-5"})
	reached()
	b.crash()
	b.daemon()
	resume()

	run := b.nthRun(id, 1)
	equal(t, "its session", run.SessionKey, "agent:main:"+run.ID)
	equal(t, "the cron tasks", b.tasksOf(b.op, drover.TaskFilter{Runtime: "cron"}), id)
	b.crash()
	contains(t, b.onlyNotice().Text, id, "its turn completed", "claude-haiku-4-5")
}

func TestScheduledTurnsShareTheirLaneAndCanBeCancelled(t *testing.T) {
	b := newBox(t).hostFake(`cron: {maxConcurrentRuns: 1}`)
	pause, reached, _ := b.pause()
	first := b.schedule(atOnce, drover.Payload{Message: pause})
	reached()
	second := b.schedule(atOnce, drover.Payload{Message: "@@http 401"})
	eventually(t, "the second to fire", func() bool { return len(b.scheduleRuns(second)) == 1 })
	equal(t, "a turn of the main lane", b.say("other", "@@say free"), "free")
	equal(t, "the second's status", b.scheduleRuns(second)[0].TaskStatus, drover.TaskQueued)

	_, err := b.op.CancelTask(b.ctx(), b.scheduleRuns(first)[0].ID)
	must(t, err)
	equal(t, "the first's status", b.nthRun(first, 1).TaskStatus, drover.TaskCancelled)
	equal(t, "the second's ending", b.nthRun(second, 1).TaskStatus, drover.TaskFailed)
	notices := b.inbox()
	equal(t, "the notices", len(notices), 2)
	contains(t, fmt.Sprint(notices), first, "its turn was stopped", second, "its turn failed")
}

func TestAHostedAgentsReminderWakesIt(t *testing.T) {
	b := newBox(t).hostFake("")
	b.say("main", fakemodel.Use("mcp__drover__cron", obj{"action": "add", "at": "7d", "text": "look at the deploy"}))
	schedules, err := b.op.Schedules(b.ctx(), drover.ScheduleFilter{})
	must(t, err)
	b.retime(schedules[0].ID)
	eventually(t, "a wake with the reminder", func() bool {
		messages, err := b.op.SessionHistory(b.ctx(), "main", 0)
		must(t, err)
		last := messages[len(messages)-2]
		return last.Role == drover.RoleUser && strings.Contains(last.Text, "\n\nlook at the deploy")
	})
	b.awaitEmptyInbox()
}

func TestTheCronCommand(t *testing.T) {
	b := newLedgerBox(t)
	b.env = append(b.env, "TZ=Asia/Tokyo")
	added := b.cli("cron", "add", "--name", "night\x1b[2J", "--cron", "0 3 29 2 *", "--command", "echo saved")
	id := strings.TrimSpace(added.stdout)
	contains(t, added.stderr, "-02-29 03:00:00 JST")
	contains(t, b.cli("cron").stdout, id, `night\x1b[2J`, "cron 0 3 29 2 * Asia/Tokyo", "command: echo saved")

	runID := strings.TrimSpace(b.cli("cron", "run", id).stdout)
	equal(t, "the run", b.nthRun(id, 1).ID, runID)
	contains(t, b.cli("cron", "runs", id).stdout, runID, "succeeded", "saved")
	contains(t, b.cli("cron", "update", id, "--every", "90m", "--timeout", "5", "--json").stdout, `"everyMs": 5400000`, `"timeoutSeconds": 5`)
	omits(t, b.cli("cron", "pause", id, "--json").stdout, "nextRunAtMs")
	contains(t, b.cli("cron", "resume", id, "--json").stdout, "nextRunAtMs")
	omits(t, b.cli("cron", "--agent", "other").stdout, id)

	equal(t, "the removal's code", b.cli("cron", "rm", id).code, 0)
	contains(t, b.cli("cron", "rm", id).stderr, "no schedule")
	contains(t, b.cli("cron", "add", "--cron", "0 0 30 2 *", "--text", "x").stderr, "can never fire")
	contains(t, b.cli("cron", "list", "--all", "--json").stdout, `"jobs": []`)
}
