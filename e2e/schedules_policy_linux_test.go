package e2e

import (
	"fmt"
	"testing"

	"github.com/drover/drover"
)

func TestAScheduledCommandMeetsTheAllowlist(t *testing.T) {
	b := newLedgerBox(t)
	miss := drover.Payload{Command: "touch ran"}
	early := b.schedule(nextWeek, miss)
	b.configure("{" + policyOf("") + "}")
	contains(t, b.mcp().tool("cron", obj{"action": "add", "at": "7d", "command": miss.Command}).Text, "each run will fail", "allowlist miss")
	contains(t, b.cli("cron", "add", "--at", "7d", "--command", miss.Command).stderr, "each run will fail")
	omits(t, b.cli("cron", "add", "--at", "7d", "--command", "ls").stderr, "will fail")
	listed := b.schedule(atOnce, drover.Payload{Command: "ls -d . "})
	equal(t, "a listed command", b.nthRun(listed, 1).Status, drover.RunOK)
	changed, err := b.op.UpdateSchedule(b.ctx(), listed, drover.ScheduleSpec{Payload: miss})
	must(t, err)
	contains(t, changed.Warning, "allowlist miss")

	b.retime(early)
	contains(t, b.nthRun(early, 1).Error, "allowlist")
	isEmpty(t, b.work)
}

func TestAScheduledCommandWaitsForAPersonAcrossACrash(t *testing.T) {
	b := newAskingBox(t, "")
	id := b.schedule(nextWeek, drover.Payload{Command: "echo x >>runs"})
	ask := func() (runID, approval string) {
		runID, err := b.op.RunSchedule(b.ctx(), id)
		must(t, err)
		return runID, b.asked().ID
	}
	_, approval := ask()
	b.crash()
	b.resolve(approval, drover.AllowOnce)
	equal(t, "an allowed run", b.nthRun(id, 1).Status, drover.RunOK)

	runID, approval := ask()
	eventually(t, "its task to name the approval", func() bool {
		task, err := b.op.Task(b.ctx(), runID)
		return err == nil && task.ProgressSummary == "Waiting for approval "+approval
	})
	cancellation, err := b.op.CancelTask(b.ctx(), runID)
	must(t, err)
	equal(t, "a cancelled run", cancellation.Task.Status, drover.TaskCancelled)
	contains(t, b.news(), "stopped on request")

	_, approval = ask()
	b.resolve(approval, drover.Deny)
	equal(t, "a denied run", b.nthRun(id, 3).TaskStatus, drover.TaskFailed)
	contains(t, b.onlyNotice().Text, "a person denied it")
	equal(t, "the runs", b.read("runs"), "x\n")
}

func TestSchedulesAreConfinedAndGainNoRights(t *testing.T) {
	b := newConfinedBox(t, confineDelegates).withLedger()
	where := drover.Payload{Command: whereAmI}
	free := b.schedule(atOnce, where)
	contains(t, b.nthRun(free, 1).Summary, "\nconfined")

	confined := b.as("cron:some:run")
	kept, err := confined.AddSchedule(b.ctx(), drover.ScheduleSpec{Timing: nextWeek, Payload: where})
	must(t, err)
	b.configure(`{}`)
	b.retime(free)
	b.retime(kept.ID)
	contains(t, b.nthRun(free, 2).Summary, "\nhost")
	contains(t, b.nthRun(kept.ID, 1).Summary, "\nconfined")

	m := b.mcp()
	for _, action := range []string{"update", "run"} {
		r := m.underCodex("workspace-write", "cron", obj{"action": action, "id": free, "command": "true"})
		r.isRefusal(t, fmt.Sprintf("schedule %s has rights", free))
	}
}
