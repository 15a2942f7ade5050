package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/drover/drover"
	"github.com/drover/drover/internal/testing/testenv"
)

// The chaos run, beside schedules of every payload that fire all the while.
func TestChaosWithSchedules(t *testing.T) {
	testenv.Slow(t, "it is the chaos run again")
	hosted := newBox(t).hostFake("")
	c := &chaos{ledgerBox: hosted.ledgerBox}
	c.daemon()
	history := c.recordEvents()
	const exclusive = "mkdir lock-%d || echo overlap >>marks-%[1]d; echo x >>marks-%[1]d; sleep 0.0%d; rmdir lock-%[1]d; echo done"
	payloads := []drover.Payload{{Command: fmt.Sprintf(exclusive, 0, 0)}, {Command: fmt.Sprintf(exclusive, 1, 9)}, {Text: "tick"}, {Message: "@@say done"}}
	var ids []string
	for _, payload := range payloads {
		ids = append(ids, c.schedule(rapidly, payload))
	}
	c.wreak(rand.New(rand.NewPCG(*chaosSeed, 1)))
	for _, id := range ids {
		c.nthRun(id, 1)
		must(t, c.op.RemoveSchedule(c.ctx(), id))
		eventually(t, "the last run to end", func() bool { return c.scheduleRuns(id)[0].TaskStatus.Ended() })
	}
	if t.Failed() {
		return
	}

	var acknowledged []string
	for _, notice := range c.inbox() {
		if notice.Kind == "cron" {
			acknowledged = append(acknowledged, notice.ID)
		}
	}
	must(t, c.op.Acknowledge(c.ctx(), acknowledged...))
	events := history()
	for i, id := range ids {
		if runs := c.tallySchedule(id, events); payloads[i].Command != "" {
			equal(t, "the marks of "+id, c.read(fmt.Sprint("marks-", i)), strings.Repeat("x\n", runs))
		}
	}
	c.tallyRuns()
	c.tallyNotices(slices.DeleteFunc(events, func(event drover.Event) bool { return event.Task != nil && event.Task.Runtime == "cron" }))
	c.tallyDescriptors()
	c.tallyProcesses()
}

// tallySchedule checks that each run was queued once, after the last had succeeded and given its one notice. It counts them.
func (c *chaos) tallySchedule(id string, events []drover.Event) int {
	var steps strings.Builder
	tasks := map[string]bool{}
	for _, event := range events {
		switch task := event.Task; {
		case task != nil && task.SourceID == id && task.Status != drover.TaskRunning:
			tasks[task.ID] = true
			steps.WriteString(string(task.Status) + task.Error + " ")
		case event.Type == drover.EventNotice && tasks[event.Notice.TaskID]:
			steps.WriteString("notice\n")
		}
	}
	c.t.Logf("schedule %s ran %d times", id, len(tasks))
	const sound = "queued succeeded notice\n"
	equal(c.t, "what is amiss in the history of "+id, strings.ReplaceAll(steps.String(), sound, ""), "")
	equal(c.t, "its sound runs", strings.Count(steps.String(), sound), len(tasks))
	return len(tasks)
}
